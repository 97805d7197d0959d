"""Decides which runs get further seeds under `calibrant run --until-decided`.

The study is analysed at a few numbers of seeds. Each such interim analysis is called a look, as in
sequential trials, and is made at a stricter level than a single analysis would be.
"""

from collections.abc import Mapping, Sequence

from calibrant.analysis.results import Identity, OpenRow

LOOKS = (3, 5, 8)  # the numbers of seeds at which a row is judged
# Three chances at this level keep false findings within 5%.
LEVEL_A_LOOK = 0.025
KEPT_OF_A_GRID = 2  # the best coefficients of a grid, which alone get further seeds


def next_look(
    rows: Sequence[Identity],
    open_rows: list[OpenRow],
    margin: float | None,
    seeds: Mapping[str, int],
) -> dict[str, int]:
    """Takes each run's present number of `seeds`, and returns the number for the next analysis.

    An open row gets no more once it is ruled out, or its largest plausible gain is within the
    `margin`. Without a margin, it stops when that gain is too small for the last analysis to find.
    """
    run_of = {row.name: row.run for row in rows}
    wanted = dict(seeds)
    for row in open_rows:
        if not row.matters or (margin is None and row.is_futile):
            continue
        # An imported model is not among `seeds`, since no more of it can be trained.
        pair = [run for run in (run_of[row.row], run_of[row.against]) if run in seeds]
        later = [count for count in LOOKS if any(count > seeds[run] for run in pair)]
        if later:
            for run in pair:
                wanted[run] = max(wanted[run], later[0])
    return wanted
