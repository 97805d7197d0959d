"""Gradient-boosted trees (Friedman, 2001), grown by LightGBM, which takes gaps and categories.

Two sets of trees are grown, each until the validation loss stops falling. Small trees with random
cuts suit smooth and noisy problems, and large ones find interactions. The logits are the mean of
both, unless one set alone is clearly better on validation data.
"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import lightgbm
import numpy as np
from pydantic import Field, PositiveInt

from calibrant.config.base import BaseSettings
from calibrant.errors import DamagedFileError
from calibrant.io.storage.files import RESTORE, write_text
from calibrant.machine.cores import free_threads
from calibrant.messages import wording
from calibrant.solved import Floats, Labelled, Solver, validation_losses
from calibrant.solved._lightgbm_text import mean_of_models
from calibrant.solved._trees_in_onnx import tree_scores

if TYPE_CHECKING:
    from torch import Tensor

IS_RANDOM = True
FILE = "trees.txt"
PATIENCE = 40  # rounds without a better validation loss
LARGEST = 1e200  # stands for infinity, which LightGBM's own largest threshold would not exceed
ROWS_BEFORE_HASTE, MOST_HASTE = 3000, 3
RANDOM_CUTS = {"extra_trees": True, "min_data_in_leaf": 5}
# Each tree sees some of the rows, and each split some of the columns.
SUBSAMPLING = {"bagging_fraction": 0.8, "bagging_freq": 1, "feature_fraction_bynode": 0.5}
# LightGBM's defaults would never split off a category with under 100 rows.
CATEGORIES = {"max_cat_to_onehot": 8, "min_data_per_group": 20}
# With these, the number of threads does not change the trees.
REPEATABLE = {"deterministic": True, "force_col_wise": True}
Leaves = Annotated[int, Field(ge=2, le=4096)]


class Settings(BaseSettings):
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.06
    most_rounds: PositiveInt = 2000
    small_leaves: Leaves = 6
    large_leaves: Leaves = 48


class Trees(Solver):
    _booster: lightgbm.Booster

    def fit(self, train: Labelled, validation: Labelled, seed: int) -> dict[str, float]:
        rate = self.settings.learning_rate
        # On many rows, small trees would need thousands of rounds, and predicting would be slow.
        haste = float(np.clip(math.sqrt(len(train.labels) / ROWS_BEFORE_HASTE), 1, MOST_HASTE))
        small = {"num_leaves": self.settings.small_leaves, "learning_rate": min(haste * rate, 1)}
        large = {"num_leaves": self.settings.large_leaves, "learning_rate": rate}
        shapes = {"small": small | RANDOM_CUTS, "large": large}
        grown = {name: self._grow(train, validation, seed, shape) for name, shape in shapes.items()}
        logits = {name: self._logits(each, validation.values) for name, each in grown.items()}
        kept = _worth_keeping(logits, validation)
        text = mean_of_models([grown[name].model_to_string() for name in kept])
        self._booster = lightgbm.Booster(model_str=text)
        return {f"{name}_rounds": grown[name].best_iteration for name in kept}

    def _grow(
        self, train: Labelled, validation: Labelled, seed: int, shape: dict[str, Any]
    ) -> lightgbm.Booster:
        parameters = shape | SUBSAMPLING | CATEGORIES | REPEATABLE
        parameters |= {"seed": seed % 2**31, "num_threads": free_threads(), "verbosity": -1}
        parameters["objective"] = "binary"
        if self.classes > 2:
            parameters |= {"objective": "multiclass", "num_class": self.classes}
        categories = [at for at, count in enumerate(self.levels) if count]
        rows = lightgbm.Dataset(_finite(train.values), train.labels, categorical_feature=categories)
        return lightgbm.train(
            parameters,
            rows,
            self.settings.most_rounds,
            valid_sets=[rows.create_valid(_finite(validation.values), validation.labels)],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )

    def logits(self, values: Floats) -> Floats:
        return self._logits(self._booster, values)

    def _logits(self, booster: lightgbm.Booster, values: Floats) -> Floats:
        scores = booster.predict(_finite(values), raw_score=True, num_threads=free_threads())
        # For two classes there is one score, the log-odds of the second.
        return (
            np.outer(np.asarray(scores), [-0.5, 0.5]) if self.classes == 2 else np.asarray(scores)
        )

    def logits_in_onnx(self, values: "Tensor") -> "Tensor":
        import torch

        largest = torch.tensor(LARGEST, dtype=torch.float64)
        finite = torch.where(values.abs() > largest, values.sign() * largest, values)
        scores = tree_scores(self._booster.dump_model(), finite)
        return torch.cat([-scores / 2, scores / 2], dim=1) if self.classes == 2 else scores

    def save(self, folder: Path) -> None:
        write_text(folder / FILE, self._booster.model_to_string())

    def load(self, folder: Path) -> None:
        try:
            text = (folder / FILE).read_text(encoding="utf-8")
            # LightGBM trusts the file, and would read past the end of one that was cut short.
            if "\nend of trees\n" not in text:
                raise ValueError(wording("it is cut short"))
            self._booster = lightgbm.Booster(model_str=text)
        except (OSError, ValueError, lightgbm.basic.LightGBMError) as error:
            cause = wording(f"{folder / FILE} cannot be loaded ({error})")
            raise DamagedFileError(cause, RESTORE) from error

    def parameters(self) -> int:
        """A threshold for each split, and a value for each leaf."""
        splits = int(self._booster.feature_importance("split").sum())
        return 2 * splits + self._booster.num_trees()


def _finite(values: Floats) -> Floats:
    return values.clip(-LARGEST, LARGEST) if values.dtype == np.float64 else values


def _worth_keeping(logits: dict[str, Floats], validation: Labelled) -> list[str]:
    """Both sets of trees, or one whose loss is a standard error below that of their mean."""
    of_the_mean = validation_losses(np.mean([*logits.values()], axis=0), validation.labels)
    for name, own in logits.items():
        gains = of_the_mean - validation_losses(own, validation.labels)
        if gains.mean() > gains.std() / math.sqrt(len(gains)):
            return [name]
    return list(logits)
