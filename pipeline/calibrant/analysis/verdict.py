"""Gives each candidate its one standing, picks the recommendation, and says what is still open.

Every two candidates get one test, `Evidence.beats`, so no two findings can disagree.
`report/first_screen.py` and `report/findings.py` put the result into words.
"""

from calibrant.analysis.comparison import decisive_comparison
from calibrant.analysis.evidence import Evidence, has_one_seed
from calibrant.analysis.intervals import Estimate
from calibrant.analysis.looks import LOOKS
from calibrant.analysis.results import MOST_SEEDS_ADVISED, Comparison, Identity, OpenRow, Verdict
from calibrant.metrics.catalogue import gain, in_a_sentence, metric_title

# A network costs clearly more than another from this multiple of its size or its training on.
CLEARLY_MORE = 2


def decide(evidence: Evidence, primary: list[Comparison]) -> Verdict:
    # A uniform guess is perfectly calibrated, and must neither win nor rule others out.
    everyone = list(evidence.candidates.values())
    learned = [row for row in everyone if not row.collapsed_seeds] or everyone
    sound = [row for row in learned if evidence.beats_the_constant(row)]
    best = best_set(evidence, sound)
    # An ensemble beats nearly any single model, which says nothing about that model's method.
    singles = best_set(evidence, [row for row in sound if not row.is_ensemble])
    standing = [row for row in sound if row in best or row in singles]

    recommended, single, lead = None, None, None
    reason = "no model is shown to beat a constant prediction"
    if sound:
        recommended, reason = _recommend(evidence, best, standing)
        if len(sound) == 1:
            reason = "no other method competes with it"
        if len(sound) == 1 < len(learned):
            reason = "no other model is shown to beat a constant prediction"
        if recommended.is_ensemble and singles:
            single = min(singles, key=lambda row: _rank(evidence, row))
        lead = _lead(evidence, recommended, best, sound)
    return Verdict(
        metric=evidence.metric,
        level=evidence.level,
        margin=evidence.margin,
        recommended=recommended.name if recommended else None,
        reason=reason,
        best_single=single.name if single else None,
        best=[row.name for row in best],
        behind_an_ensemble=[row.name for row in standing if row not in best],
        ruled_out=[row.name for row in sound if row not in standing],
        no_better_than_constant=[row.name for row in learned if row not in sound],
        collapsed=[row.name for row in everyone if row not in learned],
        lead=lead,
        open=open_rows(evidence, primary, standing),
    )


def best_set(evidence: Evidence, rows: list[Identity]) -> list[Identity]:
    """The rows that no other of them beats."""
    unbeaten = [row for row in rows if not any(evidence.beats(other, row) for other in rows)]
    # Rows that share different seeds can beat each other in a circle.
    return unbeaten or rows


def open_rows(
    evidence: Evidence, primary: list[Comparison], standing: list[Identity]
) -> list[OpenRow]:
    """For each primary comparison that is undecided, what it would take to decide it.

    There is no advice on a row that is no longer `standing`, since it cannot change the verdict.
    """
    found = []
    for (row, other), comparison in zip(evidence.primary_pairs, primary, strict=True):
        if comparison.verdict != "cannot tell":
            continue
        gap, level = evidence.decisive_gap(row, other), evidence.level_of(row, other)
        largest = max(gain(evidence.metric, end) for end in (comparison.low, comparison.high))
        # A gain that the floor of the interval hides cannot be found, and does not matter.
        matters = largest > max(evidence.margin or 0, 2 * gap.least_half_width)
        if row not in standing or not matters:
            found.append(OpenRow(row.name, other.name, largest, matters=False))
        elif has_one_seed(row, other):
            found.append(OpenRow(row.name, other.name, largest, seeds_needed=LOOKS[0]))
        else:
            seeds = _seeds_needed(gap, level)
            factor = 0.0 if seeds or not gap.value else gap.test_set_factor(level)
            findable = gap.findable(LOOKS[-1], level)
            more_samples = factor if factor > 1 else None
            # Giving up on a row makes no false finding, so its own interval is enough for that.
            plausible = max(gain(evidence.metric, end) for end in gap.interval)
            advice = seeds, more_samples, findable
            found.append(
                OpenRow(row.name, other.name, largest, *advice, is_futile=plausible <= findable)
            )
    return found


def _seeds_needed(gap: Estimate, level: float) -> int | None:
    """The fewest seeds that would find a gap of this size, or None if it would take too many."""
    if gap.seeds == 1:
        return None  # Imported models and those without randomness have no further seeds.
    for seeds in range(gap.seeds + 1, MOST_SEEDS_ADVISED + 1):
        if 0 < gap.findable(seeds, level) <= abs(gap.value):
            return seeds
    return None


def _recommend(
    evidence: Evidence, best: list[Identity], standing: list[Identity]
) -> tuple[Identity, str]:
    """Picks the best row on validation data, or a cheaper one that it does not beat. Says why."""
    metric = in_a_sentence(metric_title(evidence.metric))

    def rank(row: Identity) -> tuple[float, ...]:
        return _rank(evidence, row)

    first = min(best, key=rank)
    if len(best) == 1:
        return first, f"every other model is shown to be worse on {metric}"
    chosen = first
    while cheaper := [row for row in standing if _costs_clearly_less(row, chosen)]:
        challenger = min(cheaper, key=rank)
        if challenger not in best:
            break
        chosen = challenger
    if chosen is not first:
        return chosen, "no costlier model is shown to be better"
    if evidence.margin is not None and evidence.choosing_metric == evidence.metric:
        near = [row for row in best if rank(row)[0] - rank(first)[0] <= evidence.margin]
        no_dearer = [row for row in near if _costs_no_more(row, first)]
        cheapest = min([first, *no_dearer], key=lambda row: (_cost(row), rank(row)))
        if cheapest is not first:
            return cheapest, (
                f"it costs less than the best on validation data, whose {metric} there is better "
                f"by no more than the margin of {evidence.margin:g}"
            )
    data = "validation" if evidence.has_validation else "test"
    return (
        first,
        f"of the {len(best)} models that are too close to call, it does best on {data} data",
    )


def _rank(evidence: Evidence, row: Identity) -> tuple[float, ...]:
    """Sorts the better row first: on validation data, or on test data if there is none."""
    if evidence.has_validation:
        return evidence.rank(row)
    return (-gain(evidence.metric, evidence.mean(row)),)


def _lead(
    evidence: Evidence, recommended: Identity, best: list[Identity], sound: list[Identity]
) -> Comparison | None:
    """The recommended row against its nearest rival, which is one still standing if possible."""
    rivals = [row for row in best if row is not recommended]
    rivals = rivals or [row for row in sound if evidence.beats(recommended, row)]
    if not rivals:
        return None
    nearest = max(rivals, key=lambda row: gain(evidence.metric, evidence.mean(row)))
    return decisive_comparison(evidence, recommended, nearest)


def _costs_clearly_less(row: Identity, other: Identity) -> bool:
    """Whether the row takes fewer passes to predict, or is a far smaller or shorter network."""
    if row.cost is None or other.cost is None:
        return False
    if row.cost.passes != other.cost.passes:
        return row.cost.passes < other.cost.passes
    # Trees and linear models cost next to nothing, and their sizes do not compare with weights.
    if not (row.recipe and other.recipe and _costs_no_more(row, other)):
        return False
    pairs = zip(_cost(row), _cost(other), strict=True)
    return any(0 < CLEARLY_MORE * ours <= theirs for ours, theirs in pairs)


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
