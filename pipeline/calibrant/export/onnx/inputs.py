"""From a graph's inputs to those of a model, on tensors, so that the steps can be traced."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calibrant.data.point_inputs import MOST_CATEGORIES, SOFT_LIMIT
from calibrant.export.column_limits import ColumnLimits
from calibrant.export.onnx.texts import MARKS_OF_A_CATEGORY


def constant(value: Any) -> Tensor:
    """Return a tensor for the graph. A plain number would be rounded to float32 on its way in."""
    array = np.array(value)
    return torch.from_numpy(array if array.dtype == np.float32 else array.astype(np.float64))


class ColumnChecks:
    """`ColumnLimits` on tensors, for a table's cells as `texts.take_columns` lays them out."""

    def __init__(self, limits: ColumnLimits) -> None:
        # For each cell: its least and its largest value, and 1 if it may not be NaN.
        cells: list[tuple[float, float, float]] = []
        for name, limit in limits.limits.items():
            if name not in limits.categories:
                cells.append((*limit.bounds, not limit.takes_gaps))
                continue
            cells += [(0, 1, 0)] * len(limits.categories[name])
            cells += [(0, limit.takes_gaps, 0), (0, limit.takes_new_categories, 0)]
        self._low, self._high, self._has_no_gaps = map(constant, zip(*cells, strict=True))

    def is_wild(self, cells: Tensor) -> Tensor:
        beyond = (cells < self._low) | (cells > self._high)
        return (beyond.double() + cells.isnan().double() * self._has_no_gaps).sum(1) > 0


class Preparation:
    """What the files of `batches/` do to a sample before the network reads it."""

    def __init__(self, modality: str, preprocessing: dict[str, Any]) -> None:
        self._modality, columns = modality, preprocessing.get("columns")
        self._table = _TablePreparation(columns) if columns else None
        if modality != "text":
            self._mean, self._std = (torch.tensor(preprocessing[key]) for key in ("mean", "std"))

    def __call__(self, *given: Tensor) -> Any:
        if self._modality == "text":
            return dict(zip(("input_ids", "attention_mask"), given, strict=True))
        (inputs,) = given
        if self._modality == "image":
            return ((inputs.float() / 255 - self._mean) / self._std).permute(0, 3, 1, 2)
        if self._table:
            inputs = self._table(inputs)
        return (inputs - self._mean) / self._std


class _TablePreparation:
    """From a table's cells to the network's inputs.

    A column of numbers arrives as one cell. A column of categories arrives as a 0 or 1 for each
    category, then one for a gap and one for a new value. Every cell gives two candidates, its
    scaled value and whether it is NaN, and the network's inputs are picked from those.
    """

    def __init__(self, columns: dict[str, Any]) -> None:
        unscaled = (0.0, 1.0, 0.0)
        cells: list[tuple[float, float, float]] = []  # the median, the spread, and 1 for a number
        picked = []
        for fitted in columns.values():
            has_categories = "categories" in fitted
            if has_categories:
                own = [unscaled] * len(fitted["categories"])
            else:
                own = [(fitted["median"], fitted["spread"], 1.0)]
            for at, cell in enumerate(own):
                if at < MOST_CATEGORIES:
                    picked.append(2 * len(cells))
                if fitted.get("gaps"):
                    picked.append(2 * len(cells) + 1)
                cells.append(cell)
            if has_categories:
                cells += [unscaled] * MARKS_OF_A_CATEGORY
        self._median, self._spread, self._is_number = map(constant, zip(*cells, strict=True))
        self._picked = torch.tensor(picked)

    def __call__(self, cells: Tensor) -> Tensor:
        gaps = cells.isnan()
        z = (torch.where(gaps, self._median, cells) - self._median) / self._spread
        z = z.clamp(-1e30, 1e30)
        z = z / (1 + self._is_number * z * z / SOFT_LIMIT**2).sqrt()
        return torch.stack([z.float(), gaps.float()], dim=2).flatten(1)[:, self._picked]


def as_codes_in_onnx(cells: Tensor, columns: dict[str, Any]) -> Tensor:
    """`data.point_inputs.as_codes`, from the cells that `_TablePreparation` describes."""
    values, start = [], 0
    for fitted in columns.values():
        if "categories" not in fitted:
            values.append(cells[:, start])
            start += 1
            continue
        new = start + len(fitted["categories"]) + 1  # the place of the mark for a new value
        code = cells[:, start:new].argmax(dim=1).double()
        values.append(code.masked_fill(cells[:, new] > 0, math.nan))
        start = new + 1
    return torch.stack(values, dim=1)
