"""What is known of each metric by its name: its title, its scale, and which way is better.

A name is a column of results.csv, such as `nll`, `ood.svhn.auroc` or `shift.fog.ece`. Its last part
says what kind of metric it is. The files in `plugins` describe their own.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from calibrant.errors import CalibrantError
from calibrant.metrics.plugins import PLUGINS, find_metric
from calibrant.plugins import plugin_names

HIGHER, LOWER, NEITHER = 1, -1, 0


@dataclass(frozen=True)
class MetricKind:
    title: str
    better: int
    is_share: bool = True  # whether it lies between 0 and 1, and can be shown in percent
    highest: float = 1.0
    lowest: float = 0.0


KINDS = {
    "accuracy": MetricKind("Accuracy", HIGHER),
    "nll": MetricKind("NLL", LOWER, is_share=False, highest=math.inf),
    "brier": MetricKind("Brier score", LOWER, is_share=False, highest=2.0),
    "ece": MetricKind("ECE", LOWER),
    "mce": MetricKind("MCE", LOWER),
    "ecd": MetricKind("ECD", LOWER, is_share=False, highest=math.inf),
    "equal_mass_ece": MetricKind("Equal-mass ECE", LOWER),
    "classwise_ece": MetricKind("Class-wise ECE", LOWER),
    "smooth_ece": MetricKind("Smooth ECE", LOWER),
    "aurc": MetricKind("AURC", LOWER),
    **{str(n): MetricKind(f"Answered at {n}%", HIGHER) for n in (90, 95, 99)},
    "auroc": MetricKind("AUROC", HIGHER),
    "aupr": MetricKind("AUPR", HIGHER),
    "fpr95": MetricKind("FPR95", LOWER),
    "nbaucc": MetricKind("NBAUCC", HIGHER),
    "size": MetricKind("Set size", LOWER, is_share=False, highest=math.inf),
    "worst_class": MetricKind("Worst class's coverage", HIGHER),
    "coverage": MetricKind("Coverage", NEITHER),
    "aupr_chance": MetricKind("AUPR by chance", NEITHER),
    "recall": MetricKind("Recall", HIGHER),
    "precision": MetricKind("Precision", HIGHER),
    "logit_norm": MetricKind("‖f‖₂", NEITHER, is_share=False, highest=math.inf),
}
# What `select.metric` may be. Every labelled set gives these quickly.
BASIC_METRICS = ("accuracy", "nll", "brier", "ece")
DETECTION_METRICS = ("auroc", "aupr", "fpr95", "nbaucc")
SHIFT_METRICS = ("accuracy", "nll", "ece")
OTHER_COLUMNS = {"row", "run", "seed", "seeds", "coefficient", "baseline", "temperature", "factor"}
OTHER_COLUMNS |= {"ood", "shift", "sets", "misclassification", "answered_at", "noise_floor"}
OTHER_COLUMNS |= {"weight_norm", "diverged_seeds", "collapsed_seeds", "scaled", "calibrated"}
SET_KINDS = ("lac", "aps", "by_class")


def kind_of(metric: str) -> MetricKind:
    """A column that describes a model and does not judge it, such as `temperature`, is plain."""
    last = metric.rpartition(".")[2]
    if last in KINDS:
        return KINDS[last]
    if plugin := find_metric(metric):
        lowest, highest = (0.0, 1.0) if plugin.is_share else (-math.inf, math.inf)
        better = HIGHER if plugin.higher_is_better else LOWER
        return MetricKind(plugin.title or metric, better, plugin.is_share, highest, lowest)
    return MetricKind(last, NEITHER, is_share=False, highest=math.inf)


def plugin_metric_names() -> list[str]:
    """The metrics that have a file each. A name that a column of the results has is refused."""
    names = plugin_names(PLUGINS)
    for name in names:
        if name in KINDS or name in OTHER_COLUMNS or name.endswith(("_std", "_low", "_high")):
            raise CalibrantError(
                f"metrics/plugins/{name}.py: the results have such a column. Rename the file."
            )
    return names


def gain(metric: str, change: float) -> float:
    """A change of the metric, with its sign turned so that positive is better."""
    return -change if kind_of(metric).better == LOWER else change


def shortfall(metric: str, value: float) -> float:
    """How far a value lies from the best that the metric can be, or from 0 if it has no best."""
    kind = kind_of(metric)
    best = kind.highest if kind.better == HIGHER else kind.lowest
    return abs(value - best) if math.isfinite(best) else abs(value)


def metric_title(metric: str, name_of_set: Callable[[str], str] = str) -> str:
    """A title such as "AUROC svhn"."""
    title, (group, *rest) = kind_of(metric).title, metric.split(".")
    if group == "misclassification":
        return f"{title} of mistakes"
    if group == "sets":
        return f"{title} ({rest[0]})"
    if group == "shift" and len(rest) == 3:
        return f"{title} {name_of_set(rest[0])} at {rest[1]}"
    return f"{title} {name_of_set(rest[0])}" if group in ("ood", "shift") else title


def in_a_sentence(title: str) -> str:
    """A title as it stands after a word: "accuracy", but "NLL" and "Brier score"."""
    title = title.replace("Answered at", "Share answered at")
    return (
        title if title[:2].isupper() or title.startswith("Brier") else title[0].lower() + title[1:]
    )


def needs_other_sets(metric: str) -> bool:
    """Whether validation data cannot give the metric, since it is about OOD or shifted samples."""
    return metric.startswith(("ood.", "shift."))


def metrics_to_judge_by(
    ood: Iterable[str], shifts: Mapping[str, list[int]], has_sets: bool
) -> list[str]:
    """The columns of a study's results.csv on which one row can be better than another."""
    names = [*BASIC_METRICS, "mce", "ecd", "equal_mass_ece", "classwise_ece", "smooth_ece", "aurc"]
    names += [f"answered_at.{n}" for n in (90, 95, 99)]
    names += plugin_metric_names()
    for task in ("misclassification", *(f"ood.{name}" for name in ood)):
        names += [f"{task}.{each}" for each in DETECTION_METRICS]
    for name, severities in shifts.items():
        for place in (name, *(f"{name}.{severity}" for severity in severities)):
            names += [f"shift.{place}.{each}" for each in SHIFT_METRICS]
    if has_sets:
        names += [f"sets.{kind}.{each}" for kind in SET_KINDS for each in ("size", "worst_class")]
    return names
