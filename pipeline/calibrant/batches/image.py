"""Images held on the device as uint8, and augmented there a batch at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from calibrant.batches import Batch, BatchSource
from calibrant.config.recipe import Recipe
from calibrant.storage.samples import Samples


class ImageBatches(BatchSource):
    """Yields standardised float32 inputs of shape (m, C, H, W), channels-last in memory."""

    def __init__(
        self, samples: Samples, preprocessing: dict[str, Any], device: torch.device
    ) -> None:
        super().__init__(samples, preprocessing, device)
        self._host_images = samples.inputs
        self.images = torch.from_numpy(samples.inputs).to(device)
        # Laid out as one image row, (W, C): arithmetic along 3 channels alone is not vectorised.
        width = self.images.shape[2]
        mean, std = (torch.tensor(preprocessing[key]).repeat(width, 1) for key in ("mean", "std"))
        self._scale = (1 / (255 * std)).to(device)
        self._shift = (-mean / std).to(device)

    @staticmethod
    def fit_preprocessing(train: Samples) -> dict[str, Any]:
        """Each channel's mean and standard deviation, on a scale of 0 to 1."""
        levels = np.arange(256) / 255
        means, stds = [], []
        for channel in torch.from_numpy(train.inputs).unbind(dim=3):
            counts = torch.bincount(channel.flatten(), minlength=256).numpy()
            mean = np.average(levels, weights=counts)
            means.append(float(mean))
            # A constant channel is centred and left at its scale.
            varies = np.count_nonzero(counts) > 1
            variance = np.average((levels - mean) ** 2, weights=counts) if varies else 1
            stds.append(float(np.sqrt(variance)))
        return {"shape": list(train.inputs.shape[1:]), "mean": means, "std": stds}

    def in_order(self, batch_size: int) -> Iterator[Batch]:
        for images, labels in zip(
            self.images.split(batch_size), self.labels.split(batch_size), strict=True
        ):
            yield Batch(self._standardise(images), labels)

    def shuffled(self, recipe: Recipe, generator: torch.Generator) -> Iterator[Batch]:
        # The epoch's draws are made on the host and sent once: every device sees the same batches.
        order = torch.randperm(self.size, generator=generator)
        offsets = torch.randint(2 * recipe.crop_padding + 1, (self.size, 2), generator=generator)
        flips = torch.randint(2 if recipe.flip else 1, (self.size,), generator=generator).bool()
        seeds = torch.randint(2**32, (self.steps(recipe.batch_size),), generator=generator).tolist()
        host_order = order.numpy()
        order, offsets, flips = (draws.to(self.device) for draws in (order, offsets, flips))
        distort, mix = self._a3_augmentations(recipe)
        for step, seed in enumerate(seeds):
            span = slice(step * recipe.batch_size, (step + 1) * recipe.batch_size)
            if distort:
                images = torch.from_numpy(distort(self._host_images[host_order[span]], seed))
                images = images.to(self.device, non_blocking=True)
            else:
                images = self.images.index_select(0, order[span])
            if recipe.crop_padding or recipe.flip:
                images = crop_and_flip(images, recipe.crop_padding, offsets[span], flips[span])
            batch = Batch(self._standardise(images), self.labels[order[span]])
            yield mix(batch, seed) if mix else batch

    def _a3_augmentations(self, recipe: Recipe) -> tuple[Any, Any]:
        """RandAugment and the mixer, each None if the recipe leaves it out."""
        if not (recipe.randaugment or recipe.mixup or recipe.cutmix):
            return None, None
        # Not above: timm and torchvision take longer to import than a small run trains for.
        from calibrant.batches._augmentation import Mixer, RandAugment

        mean, grey = self.preprocessing["mean"], self.images.shape[3] == 1
        return (
            RandAugment(recipe, mean, grey) if recipe.randaugment else None,
            Mixer(recipe, self.classes) if recipe.mixup or recipe.cutmix else None,
        )

    def _standardise(self, images: Tensor) -> Tensor:
        # A grey image gets three equal channels if pretrained weights expect them.
        channels = images.expand(-1, -1, -1, self._scale.shape[1]).float().contiguous()
        return channels.mul_(self._scale).add_(self._shift).permute(0, 3, 1, 2)


def crop_and_flip(images: Tensor, padding: int, offsets: Tensor, flips: Tensor) -> Tensor:
    """Pad with black, crop back to size at `offsets`, and mirror where `flips`.

    images: (m, H, W, C); offsets: (m, 2), top and left, in [0, 2·padding]; flips: (m,), bool.
    """
    count, height, width, _ = images.shape
    padded = pad(images, (0, 0, padding, padding, padding, padding))
    # Every possible crop, as a view of shape (m, top, left, H, W, C).
    windows = padded.unfold(1, height, 1).unfold(2, width, 1).permute(0, 1, 2, 4, 5, 3)
    crops = windows[torch.arange(count, device=images.device), offsets[:, 0], offsets[:, 1]]
    return torch.where(flips[:, None, None, None], crops.flip(2), crops)
