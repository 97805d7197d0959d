"""Compares rows under each shift, and each method's own OOD score with the detectors.

Each of these two families is corrected for multiple tests within itself. So adding a shift or a
detector changes no other finding.
"""

from dataclasses import replace

from calibrant.analysis.comparison import SMALLEST_MARKED, Test, decisive_comparison, judge
from calibrant.analysis.evidence import Evidence
from calibrant.analysis.intervals import benjamini_hochberg
from calibrant.analysis.results import BY, Comparison, shift_metric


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
    spreads = dict(evidence.spreads)
    tests: list[Test] = []
    titles = []
    for set_name in ood:
        metric = f"ood.{set_name}.auroc"
        for row in plain.values():
            baseline = plain.get(evidence.baseline_of(row))
            if baseline is None or metric not in spreads[row.name]:
                continue
            for name in names:
                spread = spreads[baseline.name].get(f"ood.{set_name}.scores.{name}.auroc")
                if spread is None:
                    continue
                # Evidence compares rows, so the detector poses as a calibrated row of the
                # baseline. The space keeps its name apart from every real calibrator's.
                detector = replace(baseline, calibrator=f" {name}")
                spreads[detector.name] = {**spreads.get(detector.name, {}), metric: spread}
                tests.append((row, detector, metric))
                titles.append(f"{baseline.name}{BY}{name}")
    with_detectors = replace(evidence, spreads=spreads)
    adjusted = benjamini_hochberg([with_detectors.gap(*test).p_value for test in tests])
    return [
        replace(judge(with_detectors, test, p), against=title)
        for test, p, title in zip(tests, adjusted, titles, strict=True)
    ]
