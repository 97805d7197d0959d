"""Compares rows under each shift, each method's own OOD score with the detectors, and the
detectors with each other.

Each of these three families is corrected for multiple tests within itself. So adding a shift or a
detector changes no other finding.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from calibrant.analysis.comparison import SMALLEST_MARKED, Test, decisive_comparison, judge
from calibrant.analysis.evidence import Evidence
from calibrant.analysis.intervals import benjamini_hochberg
from calibrant.analysis.results import BY, Comparison, Identity, shift_metric

Score = tuple[Identity, str | None]  # a row's models with a detector, or with their default score
ScoreTest = tuple[Score, Score, str]  # two scores, and the OOD set


def shift_comparisons(evidence: Evidence, shifts: list[str], metric: str) -> list[Comparison]:
    """Repeats the primary comparisons under each shift, with intervals that hold all at once."""
    found = []
    for row, other in evidence.primary_pairs:
        for name in (shift_metric(shift, metric) for shift in shifts):
            if name == evidence.metric:
                found.append(replace(decisive_comparison(evidence, row, other), family="secondary"))
            elif name in evidence.spreads[row.name] and name in evidence.spreads[other.name]:
                gap = replace(evidence.gap(row, other, name), least_half_width=SMALLEST_MARKED)
                level = evidence.level_of(row, other) / len(shifts)
                adjusted = min(1.0, gap.p_value * evidence.level / level)
                low, high = gap.interval_at(level)
                found.append(
                    replace(judge(evidence, (row, other, name), adjusted), low=low, high=high)
                )
    return found


def detector_comparisons(evidence: Evidence, ood: list[str], names: list[str]) -> list[Comparison]:
    """Tests each plain row's default OOD score against each named detector on its baseline."""
    plain = {row.name: row for row in evidence.rows if not row.calibrator}
    tests = []
    for set_name in ood:
        for row in plain.values():
            if baseline := plain.get(evidence.baseline_of(row)):
                tests += [((row, None), (baseline, name), set_name) for name in names]
    return _compare_scores(evidence, tests)


def detector_pairs(evidence: Evidence, ood: list[str], names: list[str]) -> list[Comparison]:
    """Tests each two of the named detectors against each other, on the same models and samples."""
    tests: list[ScoreTest] = []
    for set_name in ood:
        for row in (each for each in evidence.rows if not each.calibrator):
            for earlier, later in combinations(names, 2):
                tests.append(((row, later), (row, earlier), set_name))
    return _compare_scores(evidence, tests)


def _compare_scores(evidence: Evidence, wanted: Sequence[ScoreTest]) -> list[Comparison]:
    """Compares the AUROCs of those scores that exist, as one family."""
    spreads = dict(evidence.spreads)

    def as_a_row(row: Identity, detector: str | None, set_name: str) -> Identity | None:
        metric = f"ood.{set_name}.auroc"
        measured = f"ood.{set_name}.scores.{detector}.auroc" if detector else metric
        if measured not in spreads[row.name]:
            return None
        if detector is None:
            return row
        # Evidence compares rows, so a detector poses as a calibrated row. The space keeps its name
        # apart from every real calibrator's.
        posing = replace(row, calibrator=f" {detector}")
        spreads[posing.name] = {**spreads.get(posing.name, {}), metric: spreads[row.name][measured]}
        return posing

    tests: list[Test] = []
    titles = []
    for first, second, set_name in wanted:
        row, other = as_a_row(*first, set_name), as_a_row(*second, set_name)
        if row and other:
            tests.append((row, other, f"ood.{set_name}.auroc"))
            titles.append((_title(*first), _title(*second)))
    with_detectors = replace(evidence, spreads=spreads)
    adjusted = benjamini_hochberg([with_detectors.gap(*test).p_value for test in tests])
    return [
        replace(judge(with_detectors, test, p), row=title, against=against)
        for test, p, (title, against) in zip(tests, adjusted, titles, strict=True)
    ]


def _title(row: Identity, detector: str | None) -> str:
    return f"{row.name}{BY}{detector}" if detector else row.name
