"""The comparisons in plain words."""

from collections import defaultdict
from collections.abc import Sequence

from calibrant.analysis.results import Evaluation, Row
from calibrant.reporting.tables.table import metric_title

VERDICTS = ("better", "worse", "cannot tell")


def headlines(evaluation: Evaluation) -> list[str]:
    """For each baseline: what each calibrator does to it, and whether any row beats the first."""
    rows = {row.name: row for row in evaluation.rows}
    pairs = _by_pair(evaluation)
    lines = []
    for (name, against), found in pairs.items():
        if (row := rows[name]).plain_name == against:
            if not row.changes_class:
                del found["Accuracy"]
            title = evaluation.calibrators[str(row.calibrator)]
            lines.append(f"{title[0].upper()}{title[1:]} of {against}: {_describe(found)}.")
    if not evaluation.seeds:
        return [*map(_against_the_floor, rows.values()), *lines]
    title = evaluation.calibrators.get(evaluation.reference or "", "training").removeprefix("the ")
    for baseline in dict.fromkeys(
        b for _, b in pairs if rows[b].calibrator == evaluation.reference
    ):
        rivals = {name: found for (name, against), found in pairs.items() if against == baseline}
        # A uniform guess is perfectly calibrated, and must not be announced as a winner.
        collapsed = [name for name in rivals if rows[name].collapsed_seeds]
        sound = {name: found for name, found in rivals.items() if name not in collapsed}
        lines += _against_baseline(sound, f"plain {title} ({baseline})")
        if collapsed:
            lines.append(f"Left out of that, for having collapsed: {_listed(collapsed)}.")
    if not lines:
        return ["There is no verdict: no row has its baseline in this study."]
    if all(each.verdict == "cannot tell" for each in evaluation.comparisons):
        lines.append(
            "No difference here stands out from chance, which does not make the rows equal. More "
            "seeds, more test samples or fewer rows would show smaller ones."
        )
    if len(evaluation.seeds) == 1:
        lines.append("With one seed, this holds for these trained models, not for their methods.")
    elif alone := [n for n, row in rows.items() if len(row.seeds) == 1 and not row.calibrator]:
        lines.append(
            f"Only one seed of {_listed(alone)} finished, so this holds for those trained models, "
            "not for their methods."
        )
    return lines


def row_sentences(evaluation: Evaluation) -> dict[str, list[str]]:
    """For each plain row, a sentence for each comparison that found a difference."""
    rows = {row.name: row for row in evaluation.rows}
    sentences = defaultdict(list)
    for (name, against), found in _by_pair(evaluation).items():
        if not rows[name].calibrator and set(found.values()) != {"cannot tell"}:
            warning = " (but the model collapsed)" * bool(rows[name].collapsed_seeds)
            sentences[name].append(f"Against {against}: {_describe(found)}{warning}.")
    return dict(sentences)


def _against_the_floor(row: Row) -> str:
    ece, low, high = map(row.value, ("ece", "noise_floor.low", "noise_floor.high"))
    finding = "is miscalibrated" if ece > high else "is not shown to be miscalibrated"
    return (
        f"{row.name} {finding}: its ECE is {ece:.3f}, where a calibrated model would "
        f"score {low:.3f} to {high:.3f} on this many samples."
    )


def _against_baseline(rivals: dict[str, dict[str, str]], plain: str) -> list[str]:
    """A win is never told without the losses that come with it."""
    winners = defaultdict(list)
    for name, found in rivals.items():
        groups = _by_verdict(found)
        if groups["better"]:
            winners[tuple(groups["better"]), tuple(groups["worse"])].append(name)
    lines = []
    for (better, worse), names in winners.items():
        beat, be = ("beats", "is") if len(names) == 1 else ("beat", "are")
        but = f", but {be} worse on {_listed(worse)}" if worse else ""
        lines.append(f"{_listed(names)} {beat} {plain} on {_listed(better)}{but}.")
    return lines or [f"No row is shown to beat {plain}."]


def _by_verdict(found: dict[str, str]) -> dict[str, list[str]]:
    return {each: [name for name in found if found[name] == each] for each in VERDICTS}


def _by_pair(evaluation: Evaluation) -> dict[tuple[str, str], dict[str, str]]:
    pairs: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for each in evaluation.comparisons:
        pairs[each.row, each.against][metric_title(each.metric)] = each.verdict
    return pairs


def _describe(found: dict[str, str]) -> str:
    groups = _by_verdict(found)
    return "; ".join(f"{each} on {_listed(names)}" for each, names in groups.items() if names)


def _listed(names: Sequence[str]) -> str:
    *others, last = ("accuracy" if name == "Accuracy" else name for name in names)
    return f"{', '.join(others)} and {last}" if others else last
