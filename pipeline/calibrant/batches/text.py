"""Texts, tokenised once and held on the device. A batch is padded to its own longest text."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from calibrant.batches import Batch, BatchSource
from calibrant.config.recipe import Recipe
from calibrant.io.storage.samples import CHARACTERS_A_TOKEN, Samples

TEXTS_AT_A_TIME = 1024


class TextBatches(BatchSource):
    """Yields `input_ids` and `attention_mask`, each (m, T). A long text keeps its beginning."""

    def __init__(
        self, samples: Samples, preprocessing: dict[str, Any], device: torch.device
    ) -> None:
        super().__init__(samples, preprocessing, device)
        limit = preprocessing["max_tokens"]
        tokenizer = Tokenizer.from_str(preprocessing["tokenizer"])
        tokenizer.no_padding()
        tokenizer.enable_truncation(limit)
        ids = np.full((self.size, limit), preprocessing["pad_id"], dtype=np.int32)
        lengths = np.empty(self.size, dtype=np.int64)
        for start in range(0, self.size, TEXTS_AT_A_TIME):
            uncut = samples.inputs[start : start + TEXTS_AT_A_TIME]
            # The tokenizer would work through all of a very long text before it truncates.
            texts = [text[: CHARACTERS_A_TOKEN * limit] for text in uncut]
            for row, encoding in enumerate(tokenizer.encode_batch_fast(texts), start):
                ids[row, : len(encoding)] = encoding.ids
                # Attention needs one position to attend to, also for an empty text.
                lengths[row] = max(1, len(encoding))
        self.ids = torch.from_numpy(ids).to(device)
        self.lengths = torch.from_numpy(lengths).to(device)
        # A batch's width is looked up on the host, so that the device is not waited for.
        self._host_lengths = lengths

    @staticmethod
    def fit_preprocessing(train: Samples) -> dict[str, Any]:
        """There is nothing to fit, since the tokenizer comes with the model."""
        return {}

    def in_order(self, batch_size: int) -> Iterator[Batch]:
        return self._batches(torch.arange(self.size), batch_size)

    def shuffled(self, recipe: Recipe, generator: torch.Generator) -> Iterator[Batch]:
        order = torch.randperm(self.size, generator=generator)
        used = self.steps(recipe.batch_size) * recipe.batch_size
        return self._batches(order[:used], recipe.batch_size)

    def _batches(self, order: Tensor, batch_size: int) -> Iterator[Batch]:
        lengths = self._host_lengths[order.numpy()]
        widths = np.maximum.reduceat(lengths, np.arange(0, len(order), batch_size)).tolist()
        for rows, width in zip(order.to(self.device).split(batch_size), widths, strict=True):
            mask = torch.arange(width, device=self.device) < self.lengths[rows, None]
            inputs = {"input_ids": self.ids[rows, :width].long(), "attention_mask": mask.long()}
            yield Batch(inputs, self.labels[rows])
