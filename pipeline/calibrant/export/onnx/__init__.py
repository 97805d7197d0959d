"""`--onnx`: the whole export as one graph, which needs ONNX Runtime alone."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.export.folder import PREDICTIONS
from calibrant.storage.samples import Samples

LIBRARIES = ("onnx", "onnxruntime", "onnxscript")
CALIBRATORS = ("ts", "svs", "sms", "platt", "isotonic")
NOT_HELD = {
    "mc_dropout": "mc_dropout, which draws new masks for every prediction",
    "variational_gp": "variational_gp, the head of due, whose solvers ONNX lacks",
}


def require_convertible(row: str, record: dict[str, Any], calibrator: str | None) -> None:
    parts = [part["name"] for part in record["plan"].get("parts", ())]
    causes = [NOT_HELD[name] for name in parts if name in NOT_HELD]
    if calibrator not in (None, *CALIBRATORS):
        causes.append(f"the calibrator {calibrator}. It holds {', '.join(CALIBRATORS)}")
    if record["modality"] == PREDICTIONS:
        causes.append("saved predictions, which come without their network")
    if causes:
        raise CalibrantError(
            f"--onnx: a graph cannot hold {', or '.join(causes)}. Export {row} without --onnx, or "
            "another row with it."
        )
    if missing := [name for name in LIBRARIES if not find_spec(name)]:
        raise CalibrantError(f"--onnx needs more libraries. Run: pip install {' '.join(missing)}")


def write_graph(folder: Path, test: Samples) -> dict[str, Any]:
    """Returns its inputs and outputs, and how far it is from the export on some test samples."""
    # Not above: they take seconds to load, and may not be installed.
    from calibrant.export.onnx.converting import convert

    return convert(folder, test)
