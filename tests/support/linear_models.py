"""A linear head on made-up features, for what is fitted on features and the head."""

from dataclasses import replace

import numpy as np

from calibrant.io.storage.predictions import Head, Predictions

CLASSES, WIDTH, TRAINED_ON = 4, 12, 400
_RANDOM = np.random.default_rng(0)
CENTRES = _RANDOM.normal(size=(CLASSES, WIDTH)) * np.linspace(1, 0.05, WIDTH)
HEAD = Head(2 * CENTRES, _RANDOM.normal(size=CLASSES), TRAINED_ON)


def drawn(size, seed, is_far=False):
    """Familiar features vary little in the last directions, and far ones as much as in any."""
    random, labels = np.random.default_rng(seed), np.arange(size) % CLASSES
    spread = np.ones(WIDTH) if is_far else np.linspace(1, 0.05, WIDTH)
    noise = spread * random.normal(size=(size, WIDTH))
    return of_features(noise if is_far else CENTRES[labels] + noise, labels)


def of_features(features, labels, head=HEAD):
    features = np.float32(features)
    return Predictions(np.float32(head.logits(features)), labels=labels, features=features)


def saved_sets(seed):
    """One model's sets, for `save_study`."""
    return {
        "train": replace(drawn(TRAINED_ON, seed), head=HEAD),
        "validation": drawn(200, 10),
        "test": drawn(500, 11),
        "ood-far": replace(drawn(300, 12, is_far=True), labels=None),
    }


TRAIN, VALIDATION, TEST, FAR = saved_sets(1).values()
# Training features and a head that real models have now and then.
AWKWARD = {
    "dead features": lambda h, w: (h * (np.arange(WIDTH) < 3), w),
    "all alike": lambda h, w: (0 * h + 1, w),
    "all zero": lambda h, w: (0 * h, w),
    "fewer samples than features": lambda h, w: (h[:3], w),
    "an untrained head": lambda h, w: (h, 0 * w),
    "huge logits": lambda h, w: (h, 1e4 * w),
}


def awkward(case):
    features, weight = AWKWARD[case](TRAIN.features, HEAD.weight)
    head = Head(weight, HEAD.bias, len(features))
    return replace(of_features(features, TRAIN.labels[: len(features)], head), head=head)
