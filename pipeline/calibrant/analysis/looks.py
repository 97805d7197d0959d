"""`calibrant run --until-decided`: where further seeds can change the verdict."""

from collections.abc import Mapping, Sequence

from calibrant.analysis.results import Identity, OpenRow

LOOKS = (3, 5, 8)  # the numbers of seeds at which a row is judged
# Three chances at this level keep false findings within 5%.
LEVEL_A_LOOK = 0.025
KEPT_OF_A_GRID = 2


def next_look(
    rows: Sequence[Identity],
    open_rows: list[OpenRow],
    margin: float | None,
    seeds: Mapping[str, int],
) -> dict[str, int]:
    """Each run's number of seeds, now and next. A row stops when it can gain nothing of worth."""
    runs, wanted = {row.name: row.run for row in rows}, dict(seeds)
    for each in open_rows:
        worth = each.findable_gain if margin is None else margin
        if each.findable_gain is None or each.largest_gain > (worth or 0):
            # An import has no further seeds.
            pair = [run for run in (runs[each.row], runs[each.against]) if run in seeds]
            look = next((n for n in LOOKS if any(n > seeds[run] for run in pair)), 0)
            wanted |= {run: max(wanted[run], look) for run in pair}
    return wanted
