"""The record in an export's export.json: what the export is, how it decides, and how it fared.

`calibrant export` and `calibrant audit --save` both fill in this one record, and the model card and
the printed summary are made from it. The records of earlier releases become today's on loading.
"""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

from pydantic import TypeAdapter

from calibrant.analysis.results import Likeness
from calibrant.export.column_limits import Limit
from calibrant.installation import build
from calibrant.io.storage.prediction_form import PredictionForm
from calibrant.io.storage.top_labels import OUTCOMES
from calibrant.messages import summarize_names
from calibrant.posthoc.decisions import Answered, Certificate, ClassCounts, Promises, Rule, Usual

FORMAT = 4
# export.json leaves out the other fields where they are None.
STORED_AS_NULL = ("calibrator", "certificate", "detector", "limits")
# What formats 1 to 3 share with today's. Their other keys are figures that predicting never reads.
KEYS_OF_EARLIER_FORMATS = (
    *("calibrant", "row", "run", "classes", "modality", "members", "prediction", "predictions"),
    *("columns", "calibrator", "temperature", "detector", "statuses", "own_code"),
)


@dataclass(frozen=True)
class Member:
    """One trained network. `factor` is the mean-field factor of a Gaussian process."""

    seed: int
    factor: float | None


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The data and the method behind a model, for its card. It names no path."""

    data: str | None = None
    time_column: str | int | None = None
    independent: bool = False
    stored_values: list[str] = field(default_factory=list)  # columns whose categories are stored
    training_samples: int | None = None
    fitting_samples: int | None = None  # that an audit's calibrator was fitted on
    model: str | None = None
    backbone: str | None = None
    frozen: bool = False
    parts: list[str] = field(default_factory=list)  # none for a model that was trained elsewhere
    shape: list[int] | None = None  # that images are resized to
    reading: dict[str, Any] = field(default_factory=dict)  # keys of `data`, for a renewal's data
    renewed_on: str | None = None  # the name of that data
    is_refitted: bool = False  # whether that renewal fitted a new calibrator


@dataclass(frozen=True)
class Graph:
    """model.onnx: its inputs with their types, its outputs, and its largest error in a check."""

    inputs: dict[str, str]
    outputs: list[str]
    gap: float


@dataclass(frozen=True, kw_only=True)
class Description:
    """Each field is the key of that name in export.json."""

    # The model.
    calibrant: str = field(default_factory=build)
    row: str
    run: str | None = None
    classes: list[str]
    modality: str
    members: list[Member] = field(default_factory=list)
    prediction: dict[str, Any] = field(default_factory=dict)  # each method's `PredictSettings`
    predictions: PredictionForm | None = None
    columns: list[str] | None = None
    own_code: list[str] = field(default_factory=list)
    origin: Origin = field(default_factory=Origin)

    # Its calibrator.
    calibrator: str | None
    temperature: float
    warning: str | None = None
    calibrator_state: dict[str, float] | None = None  # where there is no calibrator.npz

    # How it decides.
    promises: Promises = field(default_factory=Promises)
    rule: Rule = field(default_factory=Rule)
    detector: str | None = None
    limits: dict[str, Limit] | None = None
    statuses: bool = False  # whether `predict` prints the column `status` unasked

    # How it fared. `by_class` counts the certifying samples, or without any the test set.
    certificate: Certificate | None = None
    by_class: list[ClassCounts] | None = None
    usual: Usual | None = None
    validation: Answered | None = None
    test: Answered | None = None
    ood: dict[str, Answered] = field(default_factory=dict)
    shift: dict[str, Answered] = field(default_factory=dict)
    likeness: Likeness | None = None
    notes: list[str] = field(default_factory=list)

    # What was found when it was loaded again.
    checked_on: int = 0  # samples
    is_random: bool = True  # whether predicting may draw random numbers
    onnx: Graph | None = None

    def with_rule(self, asked: Promises, rule: Rule, certificate: Certificate | None) -> Self:
        """Return a copy that decides by `rule`, which was fitted to keep the promises `asked`."""
        described = replace(self, promises=asked, rule=rule, certificate=certificate)
        if certificate is None:
            return described
        notes = _absent_classes(certificate, self.classes)
        return replace(described, by_class=certificate.by_class, notes=notes)

    def stored(self) -> dict[str, Any]:
        """The content of export.json. Inner records are left for the JSON writer to unfold."""
        content = {
            key: value
            for key, value in vars(self).items()
            if value is not None or key in STORED_AS_NULL
        }
        content["rule"], content["threshold"] = self.rule.stored(), self.rule.threshold
        if self.certificate:
            # The file has the counts by class once, at its top level.
            content["certificate"] = dict(vars(self.certificate))
            del content["certificate"]["by_class"]
        return content

    @staticmethod
    def load(stored: dict[str, Any]) -> "Description":
        """Read the content of an export.json of any format."""
        content = dict(stored) if is_todays_format(stored) else _migrated(stored)
        content["rule"] = Rule.load(content["rule"])
        if content.get("certificate"):
            content["certificate"] = content["certificate"] | {"by_class": content["by_class"]}
        return _validator().validate_python(content)


def is_todays_format(stored: dict[str, Any]) -> bool:
    return "rule" in stored


@cache
def _validator() -> TypeAdapter[Description]:
    return TypeAdapter(Description)


def _absent_classes(certificate: Certificate, classes: list[str]) -> list[str]:
    """A note on the classes that have no certifying sample, if there are any."""
    counts = zip(classes, certificate.by_class, strict=True)
    absent = [repr(name) for name, own in counts if not own.samples]
    if not absent or tuple(classes) == OUTCOMES:
        return []
    return [
        f"There is no sample of {summarize_names(absent)} in {certificate.on}, so the promises "
        "hold only while such inputs stay rare."
    ]


def _migrated(old: dict[str, Any]) -> dict[str, Any]:
    """Turn the content of formats 1 to 3 into today's, as far as predicting needs it."""
    content = {key: old[key] for key in KEYS_OF_EARLIER_FORMATS if key in old}
    if "calibrator" not in old:
        # Format 1 has a temperature, and no file of a calibrator's state.
        content["calibrator"] = "ts"
        content["calibrator_state"] = {"temperature": old["temperature"]}

    # These formats have up to three thresholds in place of a list of promises.
    asked, aim = old.get("promises") or {}, old.get("estimate") or {}
    if asked.get("guarantee"):
        answering = {"kind": "guarantee", "share": asked["guarantee"], "risk": asked["risk"]}
    elif aim.get("accuracy"):
        answering = {"kind": "abstention", "share": aim["accuracy"], "of_accuracy": True}
    else:
        answering = {"kind": "abstention", "share": aim.get("coverage") or 1.0}
    rule = [answering | {"threshold": old["threshold"]}]
    if old.get("unfamiliar_above") is not None:
        limit = old["unfamiliar_above"]
        rule.append({"kind": "unfamiliar", "share": asked["unfamiliar"], "threshold": limit})
    if old.get("set_threshold") is not None:
        count = len(old["classes"])
        shared = {"threshold": [old["set_threshold"]] * count, "pooled": list(range(count))}
        rule.append({"kind": "conformal", "share": asked["sets"], **shared})
    promises = {key: asked.get(key) for key in ("guarantee", "unfamiliar", "sets")}
    risk = asked["risk"] if asked.get("guarantee") else None
    return content | {"rule": rule, "promises": promises | {"risk": risk}}
