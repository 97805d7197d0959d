"""The trial of one run: fit it briefly, save it, load it, and predict the same again."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.posthoc.detectors import with_ood_scores
from calibrant.training.prediction_files import enough
from calibrant.training.solving import SolvedPredictor, predict_with, solve_run

FEWEST_TO_SOLVE, FEWEST_TO_TRAIN, SAMPLES_A_CLASS, MOST_SAMPLES = 256, 32, 2, 2000
PREDICTED, WIDTH_OF_FEATURES = 4, 384


def try_run(
    plan: TrainingPlan, settings: dict[str, dict[str, Any]], train: Samples, folder: Path
) -> None:
    """`settings` are those of prediction, and `folder` is an empty one to save the model in."""
    fewest = FEWEST_TO_SOLVE if plan.solver else FEWEST_TO_TRAIN
    few = enough(train, min(max(fewest, SAMPLES_A_CLASS * len(train.classes)), MOST_SAMPLES))
    if plan.model.frozen:
        # The backbone is the first thing that the real run uses, so only the head needs a trial.
        noise = np.random.default_rng(0).normal(size=(len(few), WIDTH_OF_FEATURES))
        few = Samples(noise.astype(np.float32), few.labels, few.classes, "features")
    # Not as many as there are classes, or a tensor that lies the wrong way round would pass.
    count = PREDICTED + (len(few.classes) == PREDICTED)
    tried = few.take(np.arange(min(count, len(few))))
    if plan.solver:
        solver, record = solve_run(plan, 0, few, few)
        before: Predictions | None = predict_with(solver, record, tried)
        solver.save(folder)
        after = SolvedPredictor(folder, record)(tried)
    else:
        # Imported here, since it needs torch.
        from calibrant.run.trial.of_a_network import before_and_after_saving

        before, after = before_and_after_saving(plan, settings, few, tried, folder)
    if before is None:
        return
    if not np.allclose(before.logits, after.logits, rtol=1e-3, atol=1e-3, equal_nan=True):
        raise CalibrantError(
            "once saved and loaded, the model predicts otherwise. Keep all that it needs in the "
            "model's own parameters and buffers, or for a solved model in the files of `save`."
        )
    if np.isfinite(after.logits).all():
        with_ood_scores(replace(after, labels=None))
