"""Compares rows under each shift, and each method's own OOD score with the detectors.

Each of these two families is corrected for multiple tests within itself. So adding a shift or a
detector changes no other finding.
"""

from dataclasses import replace

from calibrant.analysis.comparison import Test, judge, p_value
from calibrant.analysis.evidence import Evidence
from calibrant.analysis.intervals import benjamini_hochberg, holm
from calibrant.analysis.results import Comparison, shift_metric


def shift_comparisons(evidence: Evidence, shifts: list[str]) -> list[Comparison]:
    """Repeats the primary comparisons under each shift."""
    tests = []
    for row, other in evidence.primary_pairs:
        for name in shifts:
            metric = shift_metric(name, evidence.metric)
            if metric in evidence.spreads[row.name] and metric in evidence.spreads[other.name]:
                tests.append((row, other, metric))
    adjusted = holm([p_value(evidence, test) for test in tests], evidence.tests * len(shifts))
    return [judge(evidence, test, p, "secondary") for test, p in zip(tests, adjusted, strict=True)]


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
                titles.append(f"{baseline.name} by {name}")
    with_detectors = replace(evidence, spreads=spreads)
    adjusted = benjamini_hochberg([p_value(with_detectors, test) for test in tests])
    return [
        replace(judge(with_detectors, test, p, "secondary"), against=title)
        for test, p, title in zip(tests, adjusted, titles, strict=True)
    ]
