"""The results as typed records. Tables, figures and the report are made from these alone.

An `Evaluation` holds them all, and is stored as out/evaluation.json. A *row* is one line of the
results: a method at its selected coefficient, either plain or after one calibrator.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from calibrant.io.storage.top_labels import OUTCOMES

# By dotted names, as the columns of results.csv: `nll`, `ood.svhn.auroc`. None is undefined.
Metrics = dict[str, float | None]
Setting = bool | int | float | str | list[float] | None
Finding = Literal["better", "worse", "cannot tell"]
Family = Literal["primary", "secondary"]
Standing = Literal[
    "recommended",
    "too close to call",
    "behind an ensemble",
    "ruled out",
    "no better than a constant",
    "collapsed",
]
# Not "ts", so that a row whose temperature saw test data can never pass for one that did not.
ON_TEST = "ts_test"
MOST_SEEDS_ADVISED = 30
BY = " by "  # joins a row and a detector, in the `against` of a comparison


def metric_against_constant(metric: str) -> str:
    """The metric on which a row must beat the constant, which is hard to beat on calibration."""
    return metric if metric in ("accuracy", "brier") else "nll"


def shift_metric(shift: str, metric: str, severity: int | None = None) -> str:
    """The name of a metric under a shift.

    Without a severity it is the mean over all severities. At 0 it is measured on clean test
    samples.
    """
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
    """The run that was selected for a row. There is no `winner` if every candidate diverged.

    `validation` has the winner's figures that it competes with other rows by.
    """

    winner: str | None
    candidates: list[Candidate]
    warning: str | None
    validation: Metrics = field(default_factory=dict)


@dataclass(frozen=True)
class Selection:
    metric: str
    rows: dict[str, Choice]


@dataclass(frozen=True)
class Cost:
    """The cost of a row. The first three fields are for one model, and the others for all its
    tuning.
    """

    parameters: int
    passes: int
    seconds: float
    coefficients_tried: int
    models_trained: int
    total_seconds: float
    hardware: list[str]


@dataclass(frozen=True)
class Curve:
    """A training statistic by epoch: its mean and its range over seeds."""

    mean: list[float]
    low: list[float]
    high: list[float]


@dataclass(frozen=True)
class Reliability:
    """A reliability diagram. `counts` has every bin, and the other lists skip empty bins."""

    counts: list[int]
    samples: list[int]
    confidence: list[float]
    accuracy: list[float]
    low: list[float]
    high: list[float]


@dataclass(frozen=True)
class Entropies:
    """Histograms of predictive entropy, in equal bins from 0 to log K."""

    correct: list[int]
    wrong: list[int]
    ood: dict[str, list[int]]


@dataclass(frozen=True)
class ByClass:
    """Means over the samples predicted as each class, or None for a class that never is.

    `recall` is over the samples that are of the class.
    """

    predicted: list[float]
    confidence: list[float | None]
    accuracy: list[float | None]
    gap: list[float | None]
    recall: list[float | None] = field(default_factory=list)


@dataclass(frozen=True)
class ClassResult:
    """One class against the others, as a mean over a row's models. `aupr` is average precision.

    The curves are sampled at `metrics.by_class.GRID`, and are empty where they are undefined.
    """

    samples: int
    recall: float | None
    precision: float | None
    auroc: float | None
    aupr: float | None
    roc: list[float]
    precision_by_recall: list[float]


@dataclass(frozen=True)
class Confusion:
    """An average model takes so many `samples` of the class `label` for the class `predicted`."""

    label: int
    predicted: int
    samples: float


@dataclass(frozen=True)
class Mistake:
    """A test sample that a model gets wrong. `sample` is its position in the test set."""

    sample: int
    label: int
    predicted: int
    confidence: float


@dataclass(frozen=True, kw_only=True)
class Identity:
    """What a row is, before it is measured.

    An imported one has no training, and maybe no seeds. Nor has one that `is_fitted_once`.
    """

    plain_name: str
    method: str
    baseline: str
    run: str
    title: str
    calibrator: str | None = None
    changes_class: bool = False
    is_ensemble: bool = False
    is_fitted_once: bool = False  # its method has no randomness, so one model stands for it
    validation: Metrics = field(default_factory=dict)
    coefficient: float | None = None
    coefficients_tried: int = 1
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
    """A row with its measurements. `by_seed` has an entry for each model, and an ensemble is one
    model.
    """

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
    # Of the further metrics that a paper reports for this row.
    published_intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    heat_map: list[list[float]] | None = None
    class_results: list[ClassResult] = field(default_factory=list)  # none for many classes

    def value(self, metric: str) -> float:
        """The mean of a metric that is defined."""
        mean = self.mean[metric]
        assert mean is not None, metric
        return mean


@dataclass(frozen=True)
class Comparison:
    """One test of a row against another. `difference` is the row minus the other.

    A primary comparison's interval, from `low` to `high`, holds together with those of all the
    others, and excludes 0 exactly if there is a finding. A secondary one's is a plain 95% interval.
    """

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
    There is no such advice unless the row `matters`: it is not ruled out, and may gain enough.
    """

    row: str
    against: str
    largest_gain: float
    seeds_needed: int | None = None
    test_set_factor: float | None = None
    findable_gain: float | None = None
    matters: bool = True
    is_futile: bool = False  # whether `findable_gain` lies beyond its own 95% interval


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Which row to use, and why. Each candidate is in exactly one of the five lists of names.

    `best` has those that no other beats, and among them the recommended one. If that is an
    ensemble, `best_single` is the best row that is not. `lead` sets it against its nearest rival.
    """

    metric: str
    level: float
    margin: float | None
    recommended: str | None
    reason: str
    best_single: str | None
    best: list[str]
    behind_an_ensemble: list[str] = field(default_factory=list)  # and behind no single model
    ruled_out: list[str]
    no_better_than_constant: list[str] = field(default_factory=list)
    collapsed: list[str]
    lead: Comparison | None = None
    open: list[OpenRow]

    def standings(self) -> dict[str, Standing]:
        """Each candidate's standing, by its name. Every sentence, table and mark follows this."""
        groups: dict[Standing, list[str]] = {
            "recommended": [name for name in self.best if name == self.recommended],
            "too close to call": [name for name in self.best if name != self.recommended],
            "behind an ensemble": self.behind_an_ensemble,
            "ruled out": self.ruled_out,
            "no better than a constant": self.no_better_than_constant,
            "collapsed": self.collapsed,
        }
        return {name: standing for standing, names in groups.items() for name in names}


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
    """The numbers that a paper reports, by row, to show beside the study's own."""

    source: str
    rows: dict[str, Metrics]
    setting: dict[str, Any] = field(default_factory=dict)  # `published.setting` of params.yaml


@dataclass(frozen=True)
class Likeness:
    """How alike validation and test data are for one run.

    `nearness` is the chance that a test sample lies further from the training set than a validation
    sample.
    """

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
    """All the results of a study, or of an audit.

    `calibrators` has each calibrator's title, beginning with the one that methods are to beat.
    `shifts` has each shift's severities, and `trained_with` the runs by library and version.
    `notes` are what a reader must know before relying on the results, and `asides` merely explain
    them. `data_notes` may quote the user's text, so they must be escaped.
    """

    data: str
    ece_bins: int
    class_names: list[str]
    ood: list[str]
    calibrators: dict[str, str]
    rows: list[Row]
    comparisons: list[Comparison]
    verdict: Verdict | None = None
    constant: Row | None = None  # the yardstick, in a study of own data
    shifts: dict[str, list[int]] = field(default_factory=dict)
    shift_comparisons: list[Comparison] = field(default_factory=list)
    detector_comparisons: list[Comparison] = field(default_factory=list)
    train_samples: int | None = None
    plugin_metrics: list[str] = field(default_factory=list)  # those that have a file each
    detector_pairs: list[Comparison] = field(default_factory=list)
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
    asides: list[str] = field(default_factory=list)
    data_notes: list[str] = field(default_factory=list)
    percentages: bool = False  # whether tables and figures show shares in percent
    exported_as_best: str | None = None  # the row that `calibrant export best` takes

    @property
    def plain_rows(self) -> list[Row]:
        return [row for row in self.rows if not row.calibrator]

    @property
    def rows_and_constant(self) -> list[Row]:
        return [*self.rows, self.constant] if self.constant else self.rows

    @property
    def has_classes(self) -> bool:
        """False without rows, and for files that say only whether each answer is right."""
        return bool(self.rows) and tuple(self.class_names) != OUTCOMES

    def row(self, name: str) -> Row:
        return next(row for row in self.rows if row.name == name)

    @property
    def reference(self) -> str | None:
        """The calibrator that methods are to beat, if the study has any."""
        return next(iter(self.calibrators), None)
