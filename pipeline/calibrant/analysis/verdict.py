"""Decides which row to recommend, which may be the best, and what would settle the open ones.

`report/tables/verdict.py` puts the result into words.
"""

from calibrant.analysis.evidence import Evidence, has_one_seed
from calibrant.analysis.intervals import Estimate
from calibrant.analysis.looks import LOOKS
from calibrant.analysis.results import (
    METRIC_NAMES,
    MOST_SEEDS_ADVISED,
    Comparison,
    Identity,
    OpenRow,
    Verdict,
    gain,
)


def decide(evidence: Evidence, primary: list[Comparison]) -> Verdict:
    # A uniform guess is perfectly calibrated, and must neither win nor rule others out.
    everyone = list(evidence.candidates.values())
    learned = [row for row in everyone if not row.collapsed_seeds] or everyone
    sound = [row for row in learned if evidence.beats_the_constant(row)]
    best = best_set(evidence, sound)
    recommended, single = None, None
    reason = "no model is shown to beat a constant prediction"
    if sound:
        recommended, reason = _recommend(evidence, best, len(sound))
        if len(sound) == 1 < len(learned):
            reason = "no other model is shown to beat a constant prediction"
        singles = [row for row in sound if not row.is_ensemble]
        if recommended.is_ensemble and singles:
            single = _recommend(evidence, best_set(evidence, singles), len(singles))[0].name
    return Verdict(
        metric=evidence.metric,
        level=evidence.level,
        margin=evidence.margin,
        recommended=recommended.name if recommended else None,
        reason=reason,
        best_single=single,
        best=[row.name for row in best],
        ruled_out=[row.name for row in sound if row not in best],
        collapsed=[row.name for row in everyone if row not in learned],
        open=open_rows(evidence, primary),
        no_better_than_constant=[row.name for row in learned if row not in sound],
    )


def best_set(evidence: Evidence, rows: list[Identity]) -> list[Identity]:
    """The rows that no other row beats, in one-sided tests with Bonferroni's correction."""
    two_sided = 2 * evidence.level / max(len(rows) - 1, 1)

    def beats(row: Identity, other: Identity) -> bool:
        if row is other or has_one_seed(row, other):
            return False
        gap = evidence.gap(row, other, evidence.metric)
        return gain(evidence.metric, gap.value) > 0 and gap.is_significant(two_sided)

    # Rows that share different seeds can beat each other in a circle.
    return [row for row in rows if not any(beats(other, row) for other in rows)] or rows


def open_rows(evidence: Evidence, primary: list[Comparison]) -> list[OpenRow]:
    """For each primary comparison that is undecided, what it would take to decide it."""
    found = []
    for (row, other), comparison in zip(evidence.primary_pairs, primary, strict=True):
        if comparison.verdict != "cannot tell":
            continue
        gap, level = evidence.gap(row, other, evidence.metric), evidence.level / evidence.tests
        largest = max(0.0, *(gain(evidence.metric, end) for end in gap.interval))
        if has_one_seed(row, other):
            found.append(OpenRow(row.name, other.name, largest, LOOKS[0], None, None))
            continue
        seeds = _seeds_needed(gap, level)
        factor = 0.0 if seeds or not gap.value else gap.test_set_factor(level)
        findable = gap.findable(LOOKS[-1], level)
        found.append(
            OpenRow(row.name, other.name, largest, seeds, factor if factor > 1 else None, findable)
        )
    return found


def _seeds_needed(gap: Estimate, level: float) -> int | None:
    """The fewest seeds that would find a gap of this size, or None if it would take too many."""
    if gap.seeds == 1:
        return None  # An imported model has no further seeds.
    for seeds in range(gap.seeds + 1, MOST_SEEDS_ADVISED + 1):
        if 0 < gap.findable(seeds, level) <= abs(gap.value):
            return seeds
    return None


def _recommend(evidence: Evidence, best: list[Identity], candidates: int) -> tuple[Identity, str]:
    """Picks the best row on validation data, or a cheaper one within the margin, and says why."""
    metric = METRIC_NAMES.get(evidence.metric, evidence.metric)
    validated = all(row.validation for row in best)

    def rank(row: Identity) -> tuple[float, ...]:
        on_test = float(evidence.spreads[row.name][evidence.metric].by_seed.mean())
        return evidence.rank(row) if validated else (-gain(evidence.metric, on_test),)

    first = min(best, key=rank)
    if candidates == 1:
        return first, "no other method competes with it"
    if len(best) == 1:
        return first, f"every other candidate is shown to be worse on {metric}"
    near = []
    if evidence.margin is not None:
        for row in best:
            if rank(row)[0] - rank(first)[0] <= evidence.margin and _costs_no_more(row, first):
                near.append(row)
    cheapest = min([first, *near], key=lambda row: (_cost(row), rank(row)))
    if cheapest is not first:
        return cheapest, (
            f"it costs less than {first.name}, whose validation {metric} is better by no more "
            f"than the margin of {evidence.margin:g}"
        )
    data = "validation" if validated else "test"
    return first, f"of the {len(best)} rows that may be the best, it has the best {data} {metric}"


def _costs_no_more(row: Identity, other: Identity) -> bool:
    """Whether both costs are known, and no part of the row's exceeds the other's."""
    if row.cost is None or other.cost is None:
        return False
    return all(ours <= theirs for ours, theirs in zip(_cost(row), _cost(other), strict=True))


def _cost(row: Identity) -> tuple[float, ...]:
    """Members, passes, parameters and steps. Seconds would depend on the machine's other work."""
    if row.cost is None:
        return ()
    # A solved model has no recipe, and takes no steps.
    epochs, batch_size = row.recipe.get("epochs", 0), row.recipe.get("batch_size", 1)
    assert isinstance(epochs, int) and isinstance(batch_size, int)  # noqa: PT018
    members = len(row.seeds) if row.is_ensemble else 1
    return members, row.cost.passes, row.cost.parameters, members * epochs / batch_size
