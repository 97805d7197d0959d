"""Tests each row against its baseline, and finds it better, worse or "cannot tell".

The primary tests ask whether each method beats its baseline on one metric. Their intervals hold all
at once, so the chance of any false finding is within the level. All other tests are secondary. They
have the Benjamini-Hochberg correction, which allows a small share of false findings.
"""

from collections.abc import Iterator, Mapping

from calibrant.analysis.evidence import Evidence
from calibrant.analysis.intervals import Spread, benjamini_hochberg, estimate
from calibrant.analysis.results import Comparison, Finding, Identity
from calibrant.metrics.catalogue import gain, kind_of

# Two means that differ by less may be printed alike, and such a gap gets no secondary mark.
SMALLEST_MARKED = 0.001
Test = tuple[Identity, Identity, str]  # a row, the row that it is tested against, and the metric


def is_headline(metric: str) -> bool:
    """False for a metric under a shift, and for the AUROC of a named detector."""
    return not metric.startswith("shift.") and metric.split(".")[2:3] != ["scores"]


def row_intervals(spreads: Mapping[str, Spread]) -> dict[str, tuple[float, float]]:
    """Each metric's 95% interval, cut to the values that the metric can take."""
    intervals = {}
    for metric, spread in spreads.items():
        low, high = estimate(spread).interval
        intervals[metric] = max(low, kind_of(metric).lowest), min(high, kind_of(metric).highest)
    return intervals


def primary_comparisons(evidence: Evidence) -> list[Comparison]:
    return [decisive_comparison(evidence, row, other) for row, other in evidence.primary_pairs]


def decisive_comparison(evidence: Evidence, row: Identity, other: Identity) -> Comparison:
    """Two candidates on the primary metric, by the same test that ranks them."""
    gap, half = evidence.decisive_gap(row, other), evidence.decisive_half_width(row, other)
    adjusted = min(1.0, gap.p_value * evidence.level / evidence.level_of(row, other))
    finding = finding_of(evidence.metric, gap.value, is_shown=abs(gap.value) > half)
    if finding != "cannot tell":
        # With two seeds or a wild loser, the interval may be narrower than Student's.
        adjusted = min(adjusted, evidence.level * half / abs(gap.value))
    largest = max(kind_of(evidence.metric).highest, abs(gap.value))  # that a difference can be
    ends = max(gap.value - half, -largest), min(gap.value + half, largest)
    p = min(gap.p_value, adjusted)
    return Comparison(
        row.name, other.name, evidence.metric, gap.value, *ends, p, adjusted, finding, "primary"
    )


def finding_of(metric: str, difference: float, is_shown: bool) -> Finding:
    if not is_shown:
        return "cannot tell"
    return "better" if gain(metric, difference) > 0 else "worse"


def secondary_comparisons(evidence: Evidence) -> list[Comparison]:
    primary = {(row.name, other.name): (row, other) for row, other in evidence.primary_pairs}
    pairs = {(row.name, other.name): (row, other) for row, other in _pairs(evidence)} | primary
    tests: list[Test] = []
    for names, (row, other) in pairs.items():
        for metric in evidence.spreads[row.name]:
            is_primary = names in primary and metric == evidence.metric
            if metric in evidence.spreads[other.name] and is_headline(metric) and not is_primary:
                tests.append((row, other, metric))
    # A temperature leaves accuracy as it is, so some tests are repeats and some cannot fail.
    # Neither kind counts in the correction.
    p_values = {}
    for row, other, metric in tests:
        gap = evidence.gap(row, other, metric)
        if not gap.is_exactly_zero:
            p_values[_question(row, other, metric)] = gap.p_value
    adjusted = dict(zip(p_values, benjamini_hochberg(list(p_values.values())), strict=True))
    return [judge(evidence, test, adjusted.get(_question(*test), 1.0)) for test in tests]


def judge(evidence: Evidence, test: Test, adjusted: float) -> Comparison:
    """The result of a secondary test, given its `adjusted` p-value."""
    row, other, metric = test
    gap = evidence.gap(row, other, metric)
    is_shown = adjusted < evidence.level and abs(gap.value) >= SMALLEST_MARKED
    return Comparison(
        row.name,
        other.name,
        metric,
        gap.value,
        *gap.interval,
        gap.p_value,
        adjusted,
        finding_of(metric, gap.value, is_shown),
        "secondary",
    )


def _pairs(evidence: Evidence) -> Iterator[tuple[Identity, Identity]]:
    """Yields each row with the rows of its baseline that it is fair to compare it with."""
    by_name = {(row.plain_name, row.calibrator): row for row in evidence.rows}
    for row in evidence.rows:
        baseline = evidence.baseline_of(row)
        is_baseline = baseline == row.plain_name
        if is_baseline and not row.calibrator:
            continue
        calibrators = [None, evidence.reference]
        if row.calibrator and not is_baseline:
            # Against the plain baseline, a method would get credit for its calibrator's work.
            calibrators = [evidence.reference]
        for calibrator in dict.fromkeys(calibrators):
            other = by_name.get((baseline, calibrator))
            if other and other is not row:
                yield row, other


def _question(row: Identity, other: Identity, metric: str) -> tuple[str, str, str]:
    """A key that two tests share if they compare the very same numbers."""
    if metric != "accuracy":
        return row.name, other.name, metric

    def classifier(each: Identity) -> str:
        return f"{each.name if each.changes_class else each.plain_name} {each.run}"

    return classifier(row), classifier(other), metric
