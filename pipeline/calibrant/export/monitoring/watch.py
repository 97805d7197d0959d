"""A test that a share has risen above its limit, which stays valid however often it is looked at.

For a limit α, a higher share q and a starting time, the likelihood ratio of the e events among the
n trials since then is (q/α)^e · ((1 − q)/(1 − α))^(n − e). The evidence is the mean of those ratios
over a few q, and over all starting times with weights that sum to 1. While the share stays within
α it is a supermartingale, so by Ville's inequality it ever reaches 1/δ with a chance of at most δ.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.export.monitoring.rows import PLACE, Moment
from calibrant.metrics.softmax import Floats

ODDS_RATIOS = np.array([1.3, 2.0, 3.0, 5.0, 10.0])  # of each q to the limit
WEIGHT_OF_THE_FIRST_START = 0.15
TRIALS_OF_EARLY_STARTS = 500  # The later starts' weights fall off slowly, on this scale.
START = np.dtype([("place", PLACE), ("events", np.int64), ("trials", np.int64)])


@dataclass(frozen=True)
class Alarm:
    """The limit was shown to be passed `at` one row, and the rise likeliest began at `since`."""

    at: Moment
    since: Moment
    position: int  # of `at`, among all rows
    events_before: int  # `since`
    trials_before: int


class Watch:
    """Watches several shares, each with a chance of `level` of a false alarm, however long.

    They are counted in steps of `step` trials, of which only the very last may have fewer.
    """

    def __init__(self, limits: ArrayLike, level: float, step: int = 1) -> None:
        limit = np.asarray(limits, float)[:, None]
        self._level, self._step = level, step
        # Both are (shares, ODDS_RATIOS): the logarithm of the ratio that a trial adds.
        self._for_any_trial = -np.log1p(limit * (ODDS_RATIOS - 1))
        self._for_an_event = np.log(ODDS_RATIOS)
        self._log_evidence = np.full(self._for_any_trial.shape, -np.inf)
        # Page's CUSUM: how much the trials since the likeliest start speak for q.
        self._since_start = np.zeros(self._for_any_trial.shape)
        self._starts = np.zeros(self._for_any_trial.shape, START)
        self.events, self.trials = np.zeros(len(limit), np.int64), 0
        self.alarms: dict[int, Alarm] = {}

    def add(self, events: NDArray[Any], trials: NDArray[Any], places: NDArray[Any]) -> None:
        """`events` is (steps, shares). `places` has each step's first and last row."""
        if not len(events):
            return
        trials_before = self.trials + np.cumsum(trials) - trials
        events_before = self.events + np.cumsum(events, axis=0) - events
        # From here on, arrays are (steps, shares, ODDS_RATIOS).
        gains = events[..., None] * self._for_an_event + trials[:, None, None] * self._for_any_trial
        after = np.cumsum(gains, axis=0)
        before = after - gains
        later = _weight_from(trials_before + self._step)
        terms = np.log(_weight_from(trials_before) - later)[:, None, None] - before
        terms[0] = np.logaddexp(terms[0], self._log_evidence)
        log_evidence = np.logaddexp.accumulate(terms, axis=0) + after

        def likeliest_starts(steps: int, share: Any) -> tuple[Floats, NDArray[Any]]:
            """After so many steps: the CUSUM of each q, and the start that it is counted from."""
            lowest, found = before[:steps, share].argmin(axis=0), self._starts[share].copy()
            carried, fresh = self._since_start[share], -before[:steps, share].min(axis=0)
            is_new = fresh >= carried
            found["place"][is_new] = places[lowest[is_new], 0]
            found["trials"][is_new] = trials_before[lowest[is_new]]
            own = np.take_along_axis(events_before[:, share].T, lowest, axis=-1)
            found["events"][is_new] = own[is_new]
            return np.maximum(carried, fresh) + after[steps - 1, share], found

        # The starts that are still to come each count with a ratio of 1.
        evidence = np.exp(np.minimum(log_evidence, 100)).mean(axis=2) + later[:, None]
        is_shown = evidence >= 1 / self._level
        for share in set(np.flatnonzero(is_shown.any(axis=0)).tolist()) - self.alarms.keys():
            at = int(is_shown[:, share].argmax())
            start = likeliest_starts(at + 1, share)[1][log_evidence[at, share].argmax()]
            self.alarms[share] = Alarm(
                Moment.of(places[at, 1]),
                Moment.of(start["place"]),
                int(places[at, 1]["position"]),
                int(start["events"]),
                int(start["trials"]),
            )
        self._since_start, self._starts = likeliest_starts(len(events), slice(None))
        self._log_evidence = log_evidence[-1]
        self.events, self.trials = events_before[-1] + events[-1], self.trials + int(trials.sum())

    def share_since(self, share: int) -> float:
        """The share from the start of its alarm to the end, or over all trials if it has none."""
        alarm = self.alarms.get(share)
        events, trials = (alarm.events_before, alarm.trials_before) if alarm else (0, 0)
        return float((self.events[share] - events) / (self.trials - trials))


def trials_to_notice(limit: float, share: float, level: float) -> int:
    """About how many trials it takes to notice this `share`, if it is so from the start."""
    a_trial = share * math.log(share / limit) + (1 - share) * math.log((1 - share) / (1 - limit))
    # Only about half of the q are near enough to the share to help.
    return math.ceil(math.log(2 / level / WEIGHT_OF_THE_FIRST_START) / a_trial)


def _weight_from(trials: NDArray[Any]) -> Floats:
    """The weight of all starts that have at least so many trials before them."""
    later = (1 - WEIGHT_OF_THE_FIRST_START) / np.sqrt(1 + trials / TRIALS_OF_EARLY_STARTS)
    return np.where(trials == 0, 1.0, later)
