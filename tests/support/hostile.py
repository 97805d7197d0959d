"""A study whose class names mean something in HTML, LaTeX, Matplotlib or a spreadsheet."""

import numpy as np

from calibrant.io.storage.predictions import Predictions
from tests.support.saved import evaluate, save_study

NAMES = [
    "<b>",
    "a_b & 5%",
    "$x$",
    "=1+1",
    "<script>document.title='run'</script>",
    r"\input{missing}",
    "[1] #2 ~^",
    r"$\broken{$",
    '@SUM(A1), "x"',
    "Zoë",
]


def hostile_evaluation(folder, names=NAMES):
    random = np.random.default_rng(0)
    labels = np.arange(400) % len(names)

    def sets(scale):
        def predictions(signal):
            noise = random.normal(size=(len(labels), len(names)))
            logits = np.float32(scale * (signal * np.eye(len(names))[labels] + noise))
            return Predictions(logits, labels=labels if signal else None)

        return {"validation": predictions(2), "test": predictions(2), "ood-far_set": predictions(0)}

    scales = {"vanilla": 6, "label_smoothing=0.1": 2}
    runs = {name: [sets(scale) for _ in range(3)] for name, scale in scales.items()}
    return evaluate(save_study(folder, runs, ["far_set"], names), ensembles=["vanilla"])
