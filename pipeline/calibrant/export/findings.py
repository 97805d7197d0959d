"""What an export promises and how it fared, in sentences. The command and the card share them."""

from typing import Any

from scipy.special import betaincinv

from calibrant.analysis.likeness import likeness_sentence
from calibrant.analysis.results import Likeness
from calibrant.export.folder import GRAPH, Description
from calibrant.posthoc.decisions import percent
from calibrant.posthoc.decisions._rule import Answered, Promises
from calibrant.posthoc.decisions.abstention import Estimate

TAIL = 0.025
HOLDS_FEATURES = ("knn", "combined")


def promises(made: Description) -> list[str]:
    estimate = [Estimate(**made["estimate"])] if made["estimate"] else []
    return [each.promise for each in (*estimate, *Promises(**made["promises"]).decisions)]


def certificate(made: Description) -> list[str]:
    if not (found := made["certificate"]):
        return []
    figures, each = Answered(**found["figures"]), ", one from each group" * found["by_group"]
    return [
        f"Certified on {figures.samples:,} samples of {found['on']}{each}: {_figures(figures)}. "
        "These figures are part of the certificate, and no fresh estimate."
    ]


def measurements(made: Description) -> list[str]:
    """On the sets that the certificate does not speak for."""
    found, sets = (
        made["certificate"],
        {name.title(): made.get(name) for name in ("validation", "test")},
    )
    if found and found["is_test"]:
        del sets["Test"]
    sets |= {f"Shift {name}": each for name, each in made.get("shift", {}).items()}
    sets |= {f"OOD set {name}": each for name, each in made.get("ood", {}).items()}
    return [
        f"{name} ({each['samples']:,} samples): {_figures(Answered(**each))}."
        for name, each in sets.items()
        if each
    ]


def checks(made: Description) -> list[str]:
    lines = []
    if "likeness" in made and not (likeness := Likeness(**made["likeness"])).is_unlike:
        lines.append(likeness_sentence(likeness))
    if count := made["checked_on"]:
        lines.append(f"It was loaded again, and repeats the saved predictions on {count} samples.")
    if "onnx" in made:
        lines.append(
            f"{GRAPH} gives the same probabilities there, within {made['onnx']['gap']:.0e}."
        )
    if made.get("detector") in HOLDS_FEATURES:
        lines.append(
            f"The detector {made['detector']} stores features of the training samples. Where those "
            "are private, use `--detector rmds`."
        )
    return lines


def warnings(made: Description) -> list[str]:
    lines = [*_missed(made), *made["notes"]]
    if "likeness" in made and (likeness := Likeness(**made["likeness"])).is_unlike:
        is_safe = made["promises"]["guarantee"]
        lines.append(
            likeness_sentence(likeness) + " The guarantee does not rest on it." * bool(is_safe)
        )
    if made["set_threshold"] == 0:
        lines.append("The sets hold every class: the certifying samples support no smaller ones.")
    if "warning" in made:
        lines.append(f"{made['warning']}.")
    if not made["checked_on"]:
        lines.append(
            "The export loads, but its answers are unchecked, since the study had no "
            "data/split/test.npz. `dvc checkout` or `dvc pull` brings it."
        )
    return lines


def _missed(made: Description) -> list[str]:
    if not (aim := made["estimate"]):
        return []
    test, mend = Answered(**made["test"]), "For a promise that holds, use `--guarantee`."
    if (target := aim["accuracy"]) is not None and (test.accuracy or 0) < target:
        found = "none is answered" if test.accuracy is None else f"{test.accuracy:.1%} are right"
        return [f"The test set misses the target accuracy of {percent(target)}: {found}. {mend}"]
    # Of the default, a miss by chance is worth no word.
    reached = test.coverage if aim["is_asked"] else _interval(test.coverage, test.samples)[1]
    if target is None and reached < aim["coverage"]:
        return [
            f"The test set misses the target coverage of {percent(aim['coverage'])}: "
            f"{test.coverage:.1%} are answered."
        ]
    return []


def _figures(found: Answered) -> str:
    text, shares = f"{found.coverage:.1%} answered", [(found.coverage, found.samples)]
    if found.accuracy is not None:
        text += f", with an accuracy of {found.accuracy:.1%}"
        shares.append((found.accuracy, round(found.coverage * found.samples)))
    ranges = ("{:.1%} to {:.1%}".format(*_interval(*each)) for each in shares)
    text += f" (95% interval{'s' * (len(shares) > 1)}: {', and '.join(ranges)})"
    if found.accuracy_of_all is not None:
        text += f"; {found.accuracy_of_all:.1%} of all are right"
    if found.unfamiliar is not None:
        text += f"; {found.unfamiliar:.1%} unfamiliar"
    if found.set_coverage is not None:
        text += (
            f"; sets of {found.set_size:.2f} classes hold the true one for {found.set_coverage:.1%}"
        )
    return text


def _interval(share: float, count: int) -> tuple[Any, Any]:
    """Clopper and Pearson's."""
    hits = round(share * count)
    low = betaincinv(hits, count - hits + 1, TAIL) if hits else 0.0
    return low, betaincinv(hits + 1, count - hits, 1 - TAIL) if hits < count else 1.0
