"""Batches of images, augmented on the device a whole batch at a time.

The set stays uint8, and is held on the device if it fits in memory. A larger one is read from disk.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, pad

from calibrant.batches import Batch, BatchSource
from calibrant.batches._host import host_batches
from calibrant.config.recipe import Recipe
from calibrant.io.storage.lazy_rows import LazyRows, in_pieces
from calibrant.io.storage.samples import Samples


class ImageBatches(BatchSource):
    """Yields standardised float32 inputs of shape (m, C, H, W), channels-last in memory."""

    def __init__(
        self, samples: Samples, preprocessing: dict[str, Any], device: torch.device
    ) -> None:
        super().__init__(samples, preprocessing, device)
        self._host_images = samples.inputs
        on_disk = isinstance(samples.inputs, LazyRows)
        self.images = None if on_disk else torch.from_numpy(samples.inputs).to(device)
        # Laid out as one image row, (W, C): arithmetic along 3 channels alone is not vectorised.
        width = samples.inputs.shape[2]
        mean, std = (torch.tensor(preprocessing[key]).repeat(width, 1) for key in ("mean", "std"))
        self._scale = (1 / (255 * std)).to(device)
        self._shift = (-mean / std).to(device)

    @staticmethod
    def fit_preprocessing(train: Samples) -> dict[str, Any]:
        """Each channel's mean and standard deviation, on a scale of 0 to 1."""
        levels = np.arange(256) / 255
        means, stds = [], []
        histograms = np.zeros((train.inputs.shape[3], 256), dtype=np.int64)
        for piece in in_pieces(train.inputs):
            channels = torch.from_numpy(piece).unbind(dim=3)
            for counts, channel in zip(histograms, channels, strict=True):
                counts += torch.bincount(channel.flatten(), minlength=256).numpy()
        for counts in histograms:
            mean = np.average(levels, weights=counts)
            means.append(float(mean))
            # A constant channel is centred and left at its scale.
            varies = np.count_nonzero(counts) > 1
            variance = np.average((levels - mean) ** 2, weights=counts) if varies else 1
            stds.append(float(np.sqrt(variance)))
        return {"shape": list(train.inputs.shape[1:]), "mean": means, "std": stds}

    def in_order(self, batch_size: int) -> Iterator[Batch]:
        for start in range(0, self.size, batch_size):
            rows = slice(start, start + batch_size)
            if self.images is None:
                images = torch.from_numpy(np.asarray(self._host_images[rows])).to(self.device)
            else:
                images = self.images[rows]
            yield Batch(self._standardise(images), self.labels[rows])

    def shuffled(self, recipe: Recipe, generator: torch.Generator) -> Iterator[Batch]:
        # The epoch's draws are made on the host and sent once: every device sees the same batches.
        order = torch.randperm(self.size, generator=generator)
        offsets = torch.randint(2 * recipe.crop_padding + 1, (self.size, 2), generator=generator)
        flips = torch.randint(2 if recipe.flip else 1, (self.size,), generator=generator).bool()
        if recipe.flip == "alternating":
            # Two epochs in a row show each image both ways (Jordan, 2024).
            first = torch.randint(2, (self.size,), generator=torch.Generator().manual_seed(0))
            flips = (first[order] + self.epoch) % 2 == 1
        seeds = torch.randint(2**32, (self.steps(recipe.batch_size),), generator=generator).tolist()
        boxes = None
        if recipe.crop_scale:
            boxes = random_boxes(self.size, recipe.crop_scale, generator).to(self.device)
        distort, mix = self._a3_augmentations(recipe)
        from_host = None
        if distort or self.images is None:
            rows = [each.numpy() for each in order.split(recipe.batch_size)]
            from_host = host_batches(
                self._host_images, rows, seeds, distort, self.group, self.device
            )
        order, offsets, flips = (draws.to(self.device) for draws in (order, offsets, flips))
        for step, seed in enumerate(seeds):
            span = slice(step * recipe.batch_size, (step + 1) * recipe.batch_size)
            if from_host is None:
                assert self.images is not None
                images = self.images.index_select(0, order[span])
            else:
                images = next(from_host)
            if recipe.crop_padding or recipe.flip:
                images = crop_and_flip(images, recipe.crop_padding, offsets[span], flips[span])
            inputs = self._standardise(images)
            if boxes is not None:
                inputs = zoom(inputs, boxes[span])
            batch = Batch(inputs, self.labels[order[span]])
            yield mix(batch, seed) if mix else batch

    def _a3_augmentations(self, recipe: Recipe) -> tuple[Any, Any]:
        """RandAugment and the mixer, each None if the recipe leaves it out."""
        if not (recipe.randaugment or recipe.mixup or recipe.cutmix):
            return None, None
        # Imported here: timm and torchvision take longer to load than a small run trains for.
        from calibrant.batches._augmentation import Mixer, RandAugment

        mean, grey = self.preprocessing["mean"], self._host_images.shape[3] == 1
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


def random_boxes(count: int, least_area: float, generator: torch.Generator) -> Tensor:
    """Inception's random crops, with sides from 3:4 to 4:3, as affine maps (count, 2, 3)."""
    area, ratio, *place = torch.rand(4, count, generator=generator)
    area, ratio = least_area + (1 - least_area) * area, (4 / 3) ** (2 * ratio - 1)
    sides = torch.stack([area * ratio, area / ratio], dim=1).sqrt().clamp(max=1)
    centres = (2 * torch.stack(place, dim=1) - 1) * (1 - sides)
    return torch.cat([torch.diag_embed(sides), centres[:, :, None]], dim=2)


def zoom(inputs: Tensor, boxes: Tensor) -> Tensor:
    """Enlarge each image's box to the size of the image. inputs: (m, C, H, W)."""
    grid = affine_grid(boxes, list(inputs.shape), align_corners=False)
    zoomed = grid_sample(inputs, grid, padding_mode="border", align_corners=False)
    return zoomed.contiguous(memory_format=torch.channels_last)
