"""`--onnx`: the whole export as one graph, which needs ONNX Runtime alone."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.export.folder import PREDICTIONS
from calibrant.runtime.plugins import find_class
from calibrant.storage.samples import Samples

LIBRARIES = ("onnx", "onnxruntime", "onnxscript")
CALIBRATORS = ("ts", "svs", "sms", "platt", "isotonic")


def require_convertible(row: str, record: dict[str, Any], calibrator: str | None) -> None:
    # Not above: it needs torch.
    from calibrant.methods import Part

    names = (part["name"] for part in record["plan"].get("parts", ()))
    parts = {name: find_class(Part.__module__, name, Part) for name in names}
    causes = [
        f"{name}, which {part.not_for_onnx}" for name, part in parts.items() if part.not_for_onnx
    ]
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
