"""The trial of the user's calibrators, detectors and metrics, on made-up predictions."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibrant.analysis.plans import CalibratePlan
from calibrant.io.storage.files import read_arrays, write_arrays
from calibrant.io.storage.predictions import Head, Predictions
from calibrant.metrics.catalogue import plugin_metric_names
from calibrant.metrics.plugins import find_metric, measured
from calibrant.metrics.scored_set import ScoredSet
from calibrant.posthoc.calibrators import Fitted, State, find_calibrator, require_arrays
from calibrant.posthoc.detectors import find_detector, with_ood_scores

WIDTH, FEWEST_SAMPLES, SAMPLES_A_CLASS = 256, 1000, 5


def try_analysis(plan: CalibratePlan, files: Collection[str], classes: int, folder: Path) -> None:
    """Try the members among `files`. Each state is saved in `folder` and read again."""

    def own(kind: str, names: list[str]) -> list[str]:
        return [name for name in names if any(f.endswith(f"/{kind}/{name}.py") for f in files)]

    def saved(state: State) -> State:
        write_arrays(folder / "state.npz", state)
        return {key: np.asarray(each) for key, each in read_arrays(folder / "state.npz").items()}

    train, validation, test = _made_up(classes)
    unlabelled = replace(test, labels=None)  # as an OOD set is
    for name in own("calibrators", plan.calibrators):
        calibrator = find_calibrator(name)
        if classes <= (calibrator.most_classes or classes):
            sets = [validation, unlabelled]
            if not calibrator.reads_features:
                sets = [replace(each, features=None) for each in sets]
            Fitted(name, calibrator, saved(Fitted.on(sets[0], name, train).state))(sets[1])
    for name in own("detectors", plan.detectors):
        detector = find_detector(name)
        if detector.needs_features:
            state = detector.fit(train, validation)
            require_arrays(detector.fit, state)
            # A new instance, since an export has only the state.
            find_detector(name).checked_score(saved(state), ScoredSet(unlabelled))
    with_ood_scores(replace(unlabelled, features=None))
    for metric in filter(None, map(find_metric, own("plugins", plugin_metric_names()))):
        measured(metric, ScoredSet(test))


def _made_up(classes: int) -> tuple[Predictions, Predictions, Predictions]:
    """Three sets, from a linear head on features that lie around a centre for each class."""
    random, size = np.random.default_rng(0), max(FEWEST_SAMPLES, SAMPLES_A_CLASS * classes)
    centres = random.normal(size=(classes, WIDTH)) * 2 / np.sqrt(WIDTH)
    head, labels = Head(centres, np.zeros(classes), size), np.arange(size) % classes

    def made_up() -> Predictions:
        features = (centres[labels] + random.normal(size=(size, WIDTH))).astype(np.float32)
        logits = head.logits(features).astype(np.float32)
        return Predictions(logits, labels=labels, features=features)

    return replace(made_up(), head=head), made_up(), made_up()
