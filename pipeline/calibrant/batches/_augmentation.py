"""The augmentations of the A3 recipe (Wightman et al., 2021), from timm and torchvision.

Both libraries draw from global generators. Each call gets a seed, and leaves those as they were.
"""

import random

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from timm.data.auto_augment import rand_augment_transform
from torchvision.transforms import v2

from calibrant.batches import Batch
from calibrant.config.recipe import Recipe


class RandAugment:
    """timm's RandAugment. It works on one PIL image at a time, so it runs on the host."""

    def __init__(self, recipe: Recipe, mean: list[float], grey: bool) -> None:
        fill = tuple(round(255 * each) for each in mean)
        self._transform = rand_augment_transform(
            f"rand-m{recipe.randaugment}-n{recipe.randaugment_ops}"
            f"-mstd{recipe.randaugment_std:f}-inc1",
            {"img_mean": fill[0] if grey else fill},
        )

    def __call__(self, images: NDArray[np.uint8], seed: int) -> NDArray[np.uint8]:
        """Distort images (m, H, W, C). Image i uses `seed` + i, so processes can share a batch."""
        python_state = random.getstate()
        numpy_state = np.random.get_state()  # noqa: NPY002
        planes = images[..., 0] if images.shape[3] == 1 else images
        changed = []
        for own_seed, each in enumerate(planes, start=seed):
            random.seed(own_seed)
            np.random.seed(own_seed % 2**32)  # noqa: NPY002
            changed.append(np.asarray(self._transform(Image.fromarray(each))))
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        return np.stack(changed).reshape(images.shape)


class Mixer:
    """Mixup or CutMix; with both, one of them for each batch at even odds."""

    def __init__(self, recipe: Recipe, classes: int) -> None:
        alphas = {v2.MixUp: recipe.mixup, v2.CutMix: recipe.cutmix}
        self._transforms = [kind(alpha=alpha) for kind, alpha in alphas.items() if alpha]
        self._classes = classes

    def __call__(self, batch: Batch, seed: int) -> Batch:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            transform = self._transforms[seed % len(self._transforms)]
            inputs, targets = transform(batch.inputs, batch.probabilities(self._classes))
        # The training statistics count the label that has the larger share.
        return Batch(inputs, targets.argmax(dim=1), targets)
