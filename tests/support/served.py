"""A fraud model that is known by its scores, its export, and logs of its answers."""

import numpy as np
import pandas as pd
from scipy.special import softmax


def transactions(count, seed, fraud=0.1, signal=2.5):
    """Probabilities that are calibrated for 10% of fraud and a `signal` of 2.5."""
    random = np.random.default_rng(seed)
    is_fraud = random.random(count) < fraud
    odds = np.exp(2.5 * (random.normal(size=count) + signal * is_fraud) - 2.5**2 / 2) / 9
    return pd.DataFrame(
        {
            "id": [f"t{seed}-{at}" for at in range(count)],
            "label": np.where(is_fraud, "fraud", "fine"),
            "p_fine": 1 / (1 + odds),
            "p_fraud": odds / (1 + odds),
        }
    )


def saved(frame, path, **options):
    frame.to_csv(path, index=False, **options)
    return path


def log_of(model, frame):
    """What `predict` writes, with the labels and a time for each row."""
    answers = model.predict(frame[["p_fine", "p_fraud"]])
    log = {"input": frame.id, "predicted": answers.labels, "confidence": answers.confidence}
    log |= {"abstain": answers.abstain, "status": answers.status, "label": frame.label}
    if model.has_sets:
        log["set"] = ["|".join(each) for each in answers.sets]
    times = pd.date_range("2024-01-13", periods=len(frame), freq="h")
    return pd.DataFrame(log).reset_index(drop=True).assign(date=times.strftime("%Y-%m-%d %H:%M"))


def overconfident(count, seed):
    random = np.random.default_rng(seed)
    logits = 3 * random.normal(size=(count, 3))
    labels = (softmax(logits, 1).cumsum(1) < random.random((count, 1))).sum(1)
    return 2 * logits, labels
