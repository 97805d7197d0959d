"""`--onnx`: the entire export as one graph, which needs ONNX Runtime alone.

`module.py` joins the network and the ONNX forms of its calibrator, detector and promises into one
torch module. `converting.py` traces and checks it, and `texts.py` adds what torch cannot trace.
"""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.export.description import Description, Graph
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.top_labels import TopLabels
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.plugins import find_class
from calibrant.posthoc.calibrators import find_calibrator
from calibrant.posthoc.detectors import find_detector
from calibrant.solved import Solver, solver_class

LIBRARIES = ("onnx", "onnxruntime", "onnxscript", "torch")


def require_convertible(
    plan: TrainingPlan | None, calibrator: str | None, detector: str | None = None
) -> None:
    """Refuse, before any long work, a model with a part that has no ONNX form.

    `plan` is None for saved predictions.
    """
    causes = list(_parts_without_a_form(plan)) if plan else []
    if calibrator and not find_calibrator(calibrator).has_onnx_form:
        causes.append(f"the calibrator {calibrator}, which has no method `apply_in_onnx`")
    if detector and not find_detector(detector).has_onnx_form:
        causes.append(
            f"the detector {detector}, which has no ONNX form (`score_in_onnx`), or builds on a "
            "file of yours that has none"
        )
    if causes:
        raise CalibrantError(
            f"--onnx: a graph cannot hold {', or '.join(causes)}. Export it without --onnx, or "
            "another model with it."
        )
    if missing := [name for name in LIBRARIES if not find_spec(name)]:
        raise CalibrantError(f"--onnx needs more libraries. Run: pip install {' '.join(missing)}")


def _parts_without_a_form(plan: TrainingPlan) -> Iterator[str]:
    if plan.solver:
        if solver_class(plan.solver.name).logits_in_onnx is Solver.logits_in_onnx:
            yield f"{plan.solver.name}, which has no method `logits_in_onnx`"
        return
    # Imported here, since it needs torch.
    from calibrant.methods import Part

    for part in plan.parts:
        if reason := find_class(Part.__module__, part.name, Part).not_for_onnx:
            yield f"{part.name}, which {reason}"


def write_graph(
    folder: Path, described: Description, test: Samples | Predictions | TopLabels
) -> Graph:
    """Write model.onnx, and check it against the export on some of the `test` samples."""
    # Imported here, since its libraries take seconds to load and may not be installed.
    from calibrant.export.onnx.converting import convert

    return convert(folder, described, test)
