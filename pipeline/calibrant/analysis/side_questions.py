"""Two further families of comparisons, each corrected within itself.

So adding a shift or a detector changes no other finding.
"""

from dataclasses import replace

from calibrant.analysis.comparison import Test, judge, p_value
from calibrant.analysis.evidence import Evidence
from calibrant.analysis.intervals import benjamini_hochberg, holm
from calibrant.analysis.results import Comparison, shift_metric


def shift_comparisons(evidence: Evidence, shifts: list[str]) -> list[Comparison]:
    """The primary comparisons again, under each shift."""
    metrics = [shift_metric(name, evidence.metric) for name in shifts]
    tests = [
        (*pair, metric)
        for pair in evidence.primary_pairs
        for metric in metrics
        if all(metric in evidence.spreads[row.name] for row in pair)
    ]
    adjusted = holm([p_value(evidence, test) for test in tests], evidence.tests * len(shifts))
    return [judge(evidence, *each, "secondary") for each in zip(tests, adjusted, strict=True)]


def detector_comparisons(evidence: Evidence, ood: list[str], names: list[str]) -> list[Comparison]:
    """Each plain row's default score against each of these detectors on its baseline."""
    plain = {row.name: row for row in evidence.rows if not row.calibrator}
    spreads, tests, found = dict(evidence.spreads), list[Test](), []
    for set_name in ood:
        metric = f"ood.{set_name}.auroc"
        for row in plain.values():
            baseline = plain.get(evidence.baseline_of(row))
            for name in names if baseline and metric in spreads[row.name] else ():
                assert baseline is not None
                if own := spreads[baseline.name].get(f"ood.{set_name}.scores.{name}.auroc"):
                    # It stands beside the rows as one more twin of the baseline.
                    twin = replace(baseline, calibrator=f" {name}")
                    spreads[twin.name] = {**spreads.get(twin.name, {}), metric: own}
                    tests.append((row, twin, metric))
                    found.append(f"{baseline.name} by {name}")
    wider = replace(evidence, spreads=spreads)
    adjusted = benjamini_hochberg([p_value(wider, test) for test in tests])
    return [
        replace(judge(wider, test, p, "secondary"), against=against)
        for test, p, against in zip(tests, adjusted, found, strict=True)
    ]
