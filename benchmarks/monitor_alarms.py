"""How often `calibrant monitor` gives a false alarm, and how soon a true one, beside MAPIE's.

    python -m benchmarks.monitor_alarms [--streams 2000]

Each stream goes through the code of `monitor`, which judges it after every label.
"""

import argparse
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from benchmarks.timing import print_table
from calibrant.export.description import Description
from calibrant.export.monitoring.judging import Monitored, Watching
from calibrant.export.monitoring.rows import PLACE, Rows
from calibrant.posthoc.decisions import ANSWER, STATUSES, UNSURE, Promises, Rule, Usual

RISK, LABELS = 0.05, 5000
CLASSES = ["fine", "fraud"]
# The kinds of input, each with its label, its predicted class and its status.
LABEL, PREDICTED = np.array([1, 1, 0, 0, 0]), np.array([1, 0, 1, 0, 0])
STATUS = np.array([STATUSES.index(each) for each in (ANSWER, ANSWER, ANSWER, ANSWER, UNSURE)])
# With these shares of them, all three promises are only just kept.
JUST_KEPT = [0.18, 0.02, 0.02, 0.58, 0.2]
THREE = Promises(guarantee=0.95, recall={"fraud": 0.9}, precision={"fraud": 0.9})
ONE = Promises(guarantee=0.95)
RIGHT, WRONG = 3, 2  # two of the kinds


def export(asked: Promises, certified_on: NDArray[np.int64] | None = None) -> Description:
    usual = None
    if certified_on is not None:
        shares = np.bincount(STATUS[certified_on], minlength=len(STATUSES)) / len(certified_on)
        fraud, statuses = PREDICTED[certified_on].mean(), dict(zip(STATUSES, shares, strict=True))
        del statuses["unreadable"]
        usual = Usual(len(certified_on), statuses, [1 - fraud, fraud], [0.8, 0.2], [1, 1])
    rule = Rule(tuple(asked.listed(CLASSES)))
    return Description(
        row="", classes=CLASSES, modality="", calibrator=None, temperature=1, rule=rule, usual=usual
    )


def judged(made: Description, kinds: NDArray[np.int64], labelled: int | None = None) -> Monitored:
    """Only the first `labelled` inputs have labels, if that is given."""
    places, labels = np.zeros(len(kinds), PLACE), LABEL[kinds]
    places["position"], places["row"] = np.arange(len(kinds)), np.arange(len(kinds)) + 1
    labels[len(kinds) if labelled is None else labelled :] = -1
    watching = Watching(made, RISK)
    watching.add(Rows(PREDICTED[kinds], STATUS[kinds], labels, places))
    return watching.finish()


def false_alarms(streams: int, asked: Promises, certifying: int) -> tuple[float, float]:
    """The shares of unchanged streams in which a promise is called broken, and drift is found."""
    random, found = np.random.default_rng(certifying), []
    for _ in range(streams):
        made = export(asked, random.choice(5, certifying, p=JUST_KEPT))
        result = judged(made, random.choice(5, LABELS, p=JUST_KEPT))
        found.append((result.broken, result.drifted))
    broken, drifted = np.mean(found, axis=0)
    return float(broken), float(drifted)


def false_alarms_with_late_labels(streams: int, looks: int = 25) -> float:
    """Each label arrives up to 2,000 inputs late, so that later looks fill in earlier rows."""
    random, made, alarms = np.random.default_rng(0), export(ONE), 0
    for _ in range(streams):
        kinds = random.choice(5, LABELS, p=JUST_KEPT)
        arrivals = np.arange(LABELS) + random.integers(0, 2000, LABELS)
        times = np.linspace(0, LABELS + 2000, looks + 1)[1:]
        alarms += any(judged(made, kinds[arrivals < now]).broken for now in times)
    return alarms / streams


def error_streams(streams: int, error: float, start: int) -> NDArray[np.bool_]:
    """Whether each answer is wrong: 5% of them up to `start`, and then the share `error`."""
    rates = np.where(np.arange(start + 2000) < start, 0.05, error)
    return np.asarray(np.random.default_rng(start).random((streams, len(rates))) < rates)


def our_alarm(is_wrong: NDArray[np.bool_]) -> float:
    noticed = judged(export(ONE), np.where(is_wrong, WRONG, RIGHT)).promises[0].noticed
    return noticed.row if noticed else np.inf


def mapies_alarm(is_wrong: NDArray[np.bool_]) -> float:
    from mapie.exchangeability_testing import RiskMonitoring

    # It keeps half of its level for a reference set, which a known threshold does not need.
    monitor = RiskMonitoring("accuracy", test_level=2 * RISK, threshold=0.05, warn=False)
    monitor.update(np.zeros(len(is_wrong), int), is_wrong.astype(int))
    above = np.flatnonzero(monitor.online_risk_lower_bound_sequence_history > 0.05)
    return float(above[0] + 1) if len(above) else np.inf


def median_delay(alarms: Sequence[float], start: int) -> float:
    """In labels after the rise, over the streams that had no false alarm before it."""
    return float(np.median([each - start for each in alarms if each > start]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--streams", type=int, default=2000)
    parser.add_argument("--streams-for-mapie", type=int, default=200)
    arguments = parser.parse_args()
    streams = arguments.streams
    lines = [
        [name, f"{size:,}", *(f"{each:.1%}" for each in false_alarms(streams, asked, size))]
        for name, asked, size in (("One", ONE, 300), ("Three", THREE, 20_000))
    ]
    print_table(["Promises", "Certifying samples", "Called broken", "Drift found"], lines)
    print(f"\nWith late labels: {false_alarms_with_late_labels(streams // 4):.1%}\n", flush=True)
    lines = []
    for error, start in ((0.15, 0), (0.15, 1000), (0.08, 0)):
        wrong = error_streams(streams, error, start)
        ours = median_delay([*map(our_alarm, wrong)], start)
        theirs = median_delay([*map(mapies_alarm, wrong[: arguments.streams_for_mapie])], start)
        lines.append([f"{error:.0%}", f"{start:,}", f"{ours:.0f}", f"{theirs:.0f}"])
    print_table(["Error", "Starts after", "Calibrant", "MAPIE"], lines)


if __name__ == "__main__":
    main()
