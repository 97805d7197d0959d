"""What an export promises and how it fared, in sentences and tables.

The printed summary and the model card share them. They may hold the user's text, so whoever shows
them must escape it.
"""

from itertools import chain

from scipy.special import betaincinv

from calibrant.analysis.likeness import likeness_sentence
from calibrant.export.description import Description
from calibrant.export.folder import GRAPH
from calibrant.io.storage.top_labels import OUTCOMES
from calibrant.messages import summarize_names
from calibrant.posthoc.decisions import (
    Answered,
    BoundedErrors,
    ClassCounts,
    Promise,
    mostly_wrong,
    percent,
)
from calibrant.posthoc.decisions.abstention import Estimate
from calibrant.posthoc.decisions.conformal import Sets
from calibrant.posthoc.decisions.guarantee import Guarantee
from calibrant.posthoc.decisions.precision import Precision
from calibrant.posthoc.decisions.recall import Recall
from calibrant.report.tables.table import Table

TAIL = 0.025
HOLDS_FEATURES = ("knn", "combined")
MOST_SENTENCES_OF_A_KIND = 3


def promises(made: Description) -> list[str]:
    """Each promise in a sentence. The same promise about many classes is stated once."""
    rule, classes = made.rule, made.classes
    alike: dict[tuple[type, float], list[Promise]] = {}
    for each in sorted(rule.promises, key=_prominence):
        alike.setdefault((type(each), each.share), []).append(each)
    lines = []
    for same in alike.values():
        if len(same) <= MOST_SENTENCES_OF_A_KIND:
            lines += [each.sentence(classes) for each in same]
        else:
            which = "every other class" if len(same) == len(classes) else f"{len(same) - 1} more"
            lines.append(f"{same[0].sentence(classes)} The same holds for {which}.")
    if risk := made.promises.risk:
        lines.append(
            "Labelled samples can flatter a model by luck. The chance that they did, so that it "
            f"promises too much, is at most {percent(risk)}."
        )
    return lines


def outcome(made: Description) -> str:
    """Say how the export fared on its certifying samples, or without any on the test set."""
    figures = _main_figures(made)
    if certificate := made.certificate:
        text = f"Certified on {figures.samples:,} samples of {certificate.on}"
        text += ", one from each group." if certificate.by_group else "."
    else:
        text = f"Tested on {figures.samples:,} samples."
    if figures.accuracy is None:
        return f"{text} It answered none of them."
    return (
        f"{text} It answered {figures.coverage:.1%} of them, and {figures.accuracy:.1%} of those "
        "answers were right."
    )


def class_table(made: Description, most: int) -> Table:
    """Tabulate `outcome` by class.

    If there are more classes than `most`, it lists those with a promise and those that are missed
    most, and sums up the others.
    """
    rule, classes = made.rule, made.classes
    counts = made.by_class or []
    promised = {each.label for each in rule.promises if isinstance(each, Recall | Precision)}
    order = sorted(range(len(classes)), key=lambda at: (at not in promised, -counts[at].missed))
    shown = sorted(order) if len(order) <= most + 1 else order[:most]
    lines = [(classes[at], counts[at]) for at in shown]
    if others := [counts[at] for at in order[len(shown) :]]:
        lines.append((f"The other {len(others):,}", _total(others)))
    if tuple(classes) == OUTCOMES:
        lines = []
    header = ["Class", "Samples", "Answered", "Right (of the answered)", "Missed"]
    cells = []
    for name, own in [*lines, ("All", _total(counts))]:
        shares = (own.answered, own.samples), (own.right, own.answered), (own.missed, own.samples)
        cells.append([name, f"{own.samples:,}", *(_count(*each) for each in shares)])
        if rule.first(Precision):
            cells[-1].append(f"{own.right:,} of {own.named:,}")
    if rule.first(Precision):
        header.append("Right when it names the class")
    note = "Missed is the share of all the samples that were answered as another class."
    return Table("classes", "By class", header, cells, note)


def set_table(made: Description, with_ranges: bool = False) -> Table:
    """Tabulate the sets that `outcome` leaves out. `with_ranges` adds that set, and intervals."""
    sets = {"Validation": made.validation}
    if made.certificate and not made.certificate.is_test:
        sets["Test"] = made.test
    if with_ranges and made.by_class:
        sets["Certifying" if made.certificate else "Test"] = _main_figures(made)
    sets |= {f"Shift {name}": each for name, each in made.shift.items()}
    sets |= {f"OOD set {name}": each for name, each in made.ood.items()}
    columns = {name: _figures(each, with_ranges) for name, each in sets.items() if each}
    titles = list(dict.fromkeys(chain.from_iterable(columns.values())))
    lines = [[name, *(own.get(title, "") for title in titles)] for name, own in columns.items()]
    note = "In brackets is the range that the true share lies in, with 95% confidence."
    return Table("sets", "On each set", ["Set", *titles], lines, note if with_ranges else "")


def assumption(made: Description) -> str:
    samples = "certifying" if made.certificate else "validation"
    return (
        f"This holds for inputs that are like the {samples} samples: from the same source, and "
        "labelled in the same way."
    )


def stored_values(made: Description) -> str | None:
    """Say which columns' categories the export stores, since those may be private."""
    columns = made.origin.stored_values
    if not columns:
        return None
    return f"The export holds the names of the categories in {summarize_names(columns, 50)}."


def renewal(made: Description) -> str | None:
    origin = made.origin
    if not origin.renewed_on:
        return None
    calibrator = "It kept its calibrator, since no new one was shown to do better."
    if origin.is_refitted:
        samples = f"{origin.fitting_samples:,} of those samples"
        calibrator = f"Its calibrator is now {made.calibrator}, fitted on {samples}."
    return f"It was renewed on {origin.renewed_on}. {calibrator}"


def checks(made: Description) -> list[str]:
    lines = []
    if made.likeness and not made.likeness.is_unlike:
        lines.append(likeness_sentence(made.likeness))
    if (count := made.checked_on) and not made.origin.renewed_on:
        lines.append(f"It was loaded again, and repeats the saved predictions on {count} samples.")
    if made.onnx:
        lines.append(f"{GRAPH} gives the same probabilities there, within {made.onnx.gap:.0e}.")
    return lines


def warnings(made: Description) -> list[str]:
    rule, lines = made.rule, list(made.notes)
    estimate, sets = rule.first(Estimate), rule.first(Sets)
    if estimate and made.test:
        lines = _missed(estimate, made.test) + lines
    if made.promises.guarantee and (lost := mostly_wrong(made.by_class or [])):
        names = summarize_names([repr(made.classes[at]) for at in lost])
        lines.append(
            f"Most answers to samples of {names} are wrong. The guarantee is about all answers "
            "together, and `--recall` protects a class."
        )
    if made.likeness and made.likeness.is_unlike:
        aside = " The promises do not rest on it." if made.promises.risk else ""
        lines.append(likeness_sentence(made.likeness) + aside)
    if sets and not any(sets.threshold):
        lines.append("The sets hold every class: the certifying samples support no smaller ones.")
    if made.detector in HOLDS_FEATURES:
        lines.append(
            f"The detector {made.detector} stores features of the training samples. Where those "
            "are private, leave out `--detector`."
        )
    if made.warning:
        lines.append(f"{made.warning}.")
    if not made.checked_on:
        lines.append(
            "The export loads, but its answers are unchecked, since the study had no "
            "data/split/test.npz. `dvc checkout` or `dvc pull` brings it."
        )
    return lines


def _prominence(promise: Promise) -> tuple[bool, bool]:
    """A sort key: first the guarantee over all answers, then the other promises at a risk."""
    return not isinstance(promise, BoundedErrors), not isinstance(promise, Guarantee)


def _main_figures(made: Description) -> Answered:
    figures = made.certificate.figures if made.certificate else made.test
    assert figures is not None, "an audit without promises has no figures"
    return figures


def _total(counts: list[ClassCounts]) -> ClassCounts:
    return ClassCounts(
        samples=sum(each.samples for each in counts),
        answered=sum(each.answered for each in counts),
        right=sum(each.right for each in counts),
        named=sum(each.named for each in counts),
    )


def _count(count: int, samples: int) -> str:
    return f"{count:,} ({count / samples:.1%})" if samples else "0"


def _missed(aim: Estimate, test: Answered) -> list[str]:
    """A warning if the test set falls short of what the threshold aimed at."""
    if aim.of_accuracy:
        if (test.accuracy or 0) >= aim.share:
            return []
        found = "none is answered" if test.accuracy is None else f"{test.accuracy:.1%} are right"
        return [
            f"The test set misses the target accuracy of {percent(aim.share)}: {found}. For a "
            "promise that holds, use `--guarantee`."
        ]
    # The user did not ask for the default coverage, so missing it by chance gets no warning.
    reached = test.coverage if aim.is_asked else _interval(test.coverage, test.samples)[1]
    if reached >= aim.share:
        return []
    return [
        f"The test set misses the target coverage of {percent(aim.share)}: {test.coverage:.1%} "
        "are answered."
    ]


def _figures(found: Answered, with_ranges: bool) -> dict[str, str]:
    """The cells of one line of `set_table`, by the title of their column."""

    def share(value: float, count: int) -> str:
        low, high = _interval(value, count)
        return f"{value:.1%} ({low:.1%} to {high:.1%})" if with_ranges else f"{value:.1%}"

    cells = {"Samples": f"{found.samples:,}", "Answered": share(found.coverage, found.samples)}
    if found.accuracy is not None:
        cells["Right answers"] = share(found.accuracy, round(found.coverage * found.samples))
    if found.unfamiliar is not None:
        cells["Unfamiliar"] = f"{found.unfamiliar:.1%}"
    if with_ranges and found.accuracy_of_all is not None:
        cells["Right if all were answered"] = f"{found.accuracy_of_all:.1%}"
    if found.set_coverage is not None:
        cells["Right sets"] = f"{found.set_coverage:.1%}"
        cells["Classes in a set"] = f"{found.set_size:.2f}"
    return cells


def _interval(share: float, count: int) -> tuple[float, float]:
    """The 95% Clopper-Pearson interval of a share of `count` samples."""
    hits = round(share * count)
    low = betaincinv(hits, count - hits + 1, TAIL) if hits else 0.0
    return low, betaincinv(hits + 1, count - hits, 1 - TAIL) if hits < count else 1.0
