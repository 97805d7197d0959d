"""What `calibrant export` is asked for, beyond the row. It is checked before any work."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.export.inputs import require_paths
from calibrant.io.storage.prediction_form import PredictionForm
from calibrant.io.storage.predictions import Predictions
from calibrant.posthoc.decisions import Marks, Promises

DEFAULT_DETECTOR = "combined_centres"  # of a model with features
PredictionReader = Callable[
    [Path, PredictionForm, tuple[str, ...]], tuple[Predictions, Marks, list[str]]
]


@dataclass(frozen=True)
class Request:
    """`read_predictions` reads `certify_on` for a row of saved predictions, and gives its notes."""

    promises: Promises = field(default_factory=Promises)
    certify_on: Path | None = None
    detector: str | None = None
    onnx: bool = False
    read_predictions: PredictionReader | None = None
    # These are for a renewal, which by default makes the export's own promises again.
    renews: bool = False
    label_column: str | None = None
    trusts_code: bool = False

    def __post_init__(self) -> None:
        if self.certify_on and not (self.promises or self.renews):
            raise CalibrantError(
                "--certify-on needs --guarantee, --recall, --precision, --unfamiliar or --sets."
            )
        if self.renews and not self.certify_on:
            raise CalibrantError("to renew an export, name new labelled data with --certify-on.")
        if not self.renews and (self.label_column or self.trusts_code):
            raise CalibrantError("--label-column and --trust-code are for renewing an export.")
        require_paths([self.certify_on] if self.certify_on else [])
        if self.detector is not None and not self.promises.unfamiliar:
            raise CalibrantError("--detector needs --unfamiliar, as in --unfamiliar 0.05.")
