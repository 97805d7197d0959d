"""The results as typed records: all that tables, figures and the report are made from."""

from dataclasses import dataclass, field
from typing import Literal

# By dotted names, as the columns of results.csv: `nll`, `ood.svhn.auroc`. None is undefined.
Metrics = dict[str, float | None]
Setting = bool | int | float | str | list[float] | None
Finding = Literal["better", "worse", "cannot tell"]
Family = Literal["primary", "secondary"]
# Not "ts", so that a row whose temperature saw test data can never pass for one that did not.
ON_TEST = "ts_test"
LOWER_IS_BETTER = ("nll", "ece", "brier")
METRIC_NAMES = {"nll": "NLL", "ece": "ECE", "brier": "Brier score"}
SHIFT_METRICS = ("accuracy", "nll", "ece")
MOST_SEEDS_ADVISED = 30


def gain(metric: str, change: float) -> float:
    """Positive for a change for the better."""
    return -change if metric.rpartition(".")[2] in LOWER_IS_BETTER else change


def shift_metric(shift: str, metric: str, severity: int | None = None) -> str:
    """Without a severity it is the mean over them. At 0 it is that of clean test samples."""
    return f"shift.{shift}.{metric}" if severity is None else f"shift.{shift}.{severity}.{metric}"


def row_name(plain: str, calibrator: str | None) -> str:
    return f"{plain}+{calibrator}" if calibrator else plain


@dataclass(frozen=True)
class Candidate:
    """A run that competes for a row. `value` is the selection metric on validation data."""

    name: str
    coefficient: float | None
    seeds: list[int]
    value: float | None
    nll: float | None


@dataclass(frozen=True)
class Choice:
    winner: str | None
    candidates: list[Candidate]
    warning: str | None


@dataclass(frozen=True)
class Selection:
    metric: str
    rows: dict[str, Choice]


@dataclass(frozen=True)
class Cost:
    parameters: int
    passes: int
    seconds: float
    coefficients_tried: int
    models_trained: int
    total_seconds: float
    hardware: list[str]


@dataclass(frozen=True)
class Curve:
    """By epoch: the mean and the range over seeds."""

    mean: list[float]
    low: list[float]
    high: list[float]


@dataclass(frozen=True)
class Reliability:
    """`counts` has every bin; the other lists have the bins that hold a sample."""

    counts: list[int]
    samples: list[int]
    confidence: list[float]
    accuracy: list[float]
    low: list[float]
    high: list[float]


@dataclass(frozen=True)
class Entropies:
    """Counts in equal bins from 0 to log K."""

    correct: list[int]
    wrong: list[int]
    ood: dict[str, list[int]]


@dataclass(frozen=True)
class ByClass:
    """Of the samples predicted as each class. The means are None for a class that never is."""

    predicted: list[float]
    confidence: list[float | None]
    accuracy: list[float | None]
    gap: list[float | None]


@dataclass(frozen=True)
class Confusion:
    """`samples` of the class `label` are taken for `predicted`, by an average model."""

    label: int
    predicted: int
    samples: float


@dataclass(frozen=True)
class Mistake:
    """`sample` is its position in the test set."""

    sample: int
    label: int
    predicted: int
    confidence: float


@dataclass(frozen=True, kw_only=True)
class Identity:
    """What a row is. One of saved predictions has no training, and may have no seeds."""

    plain_name: str
    method: str
    baseline: str
    run: str
    title: str
    calibrator: str | None = None
    changes_class: bool = False
    is_ensemble: bool = False
    validation: Metrics = field(default_factory=dict)
    coefficient: float | None = None
    overrides: dict[str, Setting] = field(default_factory=dict)
    recipe: dict[str, Setting] = field(default_factory=dict)
    seeds: list[int] = field(default_factory=list)
    diverged_seeds: int = 0
    collapsed_seeds: int = 0
    training: dict[str, Curve] | None = None
    cost: Cost | None = None

    @property
    def name(self) -> str:
        return row_name(self.plain_name, self.calibrator)


@dataclass(frozen=True, kw_only=True)
class Row(Identity):
    """`by_seed` has an entry for each model, and an ensemble is one model."""

    ood_score: str
    test_samples: int
    by_seed: dict[str, Metrics]
    mean: Metrics
    std: Metrics
    intervals: dict[str, tuple[float, float]]
    detector_intervals: dict[str, tuple[float, float]]
    reliability: Reliability
    entropy: Entropies | None
    risk_by_coverage: list[tuple[float, float]]
    by_class: ByClass
    confusions: list[Confusion]
    mistakes: list[Mistake]
    heat_map: list[list[float]] | None = None

    def value(self, metric: str) -> float:
        """The mean of a metric that is defined."""
        mean = self.mean[metric]
        assert mean is not None, metric
        return mean


@dataclass(frozen=True)
class Comparison:
    """`difference` is the row minus the other, within `low` to `high`."""

    row: str
    against: str
    metric: str
    difference: float
    low: float
    high: float
    p: float
    p_adjusted: float
    verdict: Finding
    family: Family


@dataclass(frozen=True)
class OpenRow:
    """A candidate that is neither better nor worse than its baseline's, so far.

    `seeds_needed` would find the gap seen. Where none would, a test set `test_set_factor` times as
    large is needed first. `findable_gain` is what the last look could find; one seed cannot say.
    """

    row: str
    against: str
    largest_gain: float
    seeds_needed: int | None
    test_set_factor: float | None
    findable_gain: float | None


@dataclass(frozen=True)
class Verdict:
    """`best` are the candidates that may be the best. `best_single` stands beside an ensemble."""

    metric: str
    level: float
    margin: float | None
    recommended: str
    reason: str
    best_single: str | None
    best: list[str]
    ruled_out: list[str]
    collapsed: list[str]
    open: list[OpenRow]


@dataclass(frozen=True)
class Series:
    """Rows of one method, with their values of a swept setting."""

    label: str
    method: str
    values: list[Setting]
    rows: list[str]


@dataclass(frozen=True)
class Plane:
    """For a study of 2-D points: where the heat maps lie, and some points to draw on them."""

    extent: list[float]
    points: list[list[float]]
    labels: list[int]
    ood: dict[str, list[list[float]]]


@dataclass(frozen=True)
class PaperFigures:
    source: str
    rows: dict[str, Metrics]


@dataclass(frozen=True)
class Likeness:
    """`nearness` is the AUROC of the distance to the training set, test against validation."""

    run: str
    validation_accuracy: float
    test_accuracy: float
    nearness: float | None
    differs_in_accuracy: bool
    differs_in_nearness: bool

    @property
    def is_unlike(self) -> bool:
        return self.differs_in_accuracy or self.differs_in_nearness


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """`calibrators` has each one's title, and first the one that methods are to beat.

    `shifts` has each one's severities, if any, and `trained_with` the runs by each library and
    version. `data_notes` may quote users' text.
    """

    data: str
    ece_bins: int
    class_names: list[str]
    ood: list[str]
    calibrators: dict[str, str]
    rows: list[Row]
    comparisons: list[Comparison]
    verdict: Verdict | None = None
    shifts: dict[str, list[int]] = field(default_factory=dict)
    shift_comparisons: list[Comparison] = field(default_factory=list)
    detector_comparisons: list[Comparison] = field(default_factory=list)
    set_coverage: float | None = None
    display_names: dict[str, str] = field(default_factory=dict)
    seeds: list[int] = field(default_factory=list)
    selection: Selection | None = None
    published: PaperFigures | None = None
    sweeps: dict[str, list[Series]] = field(default_factory=dict)
    plane: Plane | None = None
    likeness: Likeness | None = None
    trained_with: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    data_notes: list[str] = field(default_factory=list)

    @property
    def plain_rows(self) -> list[Row]:
        return [row for row in self.rows if not row.calibrator]

    def row(self, name: str) -> Row:
        return next(row for row in self.rows if row.name == name)

    @property
    def reference(self) -> str | None:
        return next(iter(self.calibrators), None)
