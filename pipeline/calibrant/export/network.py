"""The part of an export that needs torch: from samples to raw predictions."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from calibrant.export.description import Description
from calibrant.io.storage.layout import seed_folder
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.machine.devices import detect_device
from calibrant.posthoc.ensemble import pool
from calibrant.posthoc.mean_field import mean_field
from calibrant.training.prediction import Predictor
from calibrant.training.pretrained.frozen import FrozenBackbone

# Random generators, hooks and the switches of precision are shared by all threads.
ONE_AT_A_TIME = threading.RLock()


class Network:
    """An export's trained networks. Loading and predicting leave the caller's random state alone.

    `has_drawn` says whether predicting has used random numbers so far.
    """

    def __init__(self, folder: Path, described: Description, device: str | None) -> None:
        self.device = detect_device(device)
        self.factors = [member.factor for member in described.members]
        self._is_random, self.has_drawn = described.is_random, False
        with ONE_AT_A_TIME, self._own_random_state():
            self.members = [
                Predictor(seed_folder(folder, member.seed), described.prediction, self.device)
                for member in described.members
            ]
            self.record = self.members[0].record
            self.frozen = None
            if self.record.frozen:
                spec, preprocessing = self.record.plan.model, self.record.preprocessing
                self.frozen = FrozenBackbone(
                    spec, self.record.modality, preprocessing, folder, self.device
                )

    def predictor(self, with_features: bool, draw: int = 0) -> Callable[[Samples], Predictions]:
        """Return a function that predicts the pieces of one set, in turn.

        A method that samples continues its random numbers from piece to piece, as it does over the
        entire set in the study. Another `draw` gives it other random numbers. An ensemble's
        features are those of its first member.
        """
        states: dict[int, list[Any]] = {}
        # The caller's other threads may use these generators, so only a random model touches them.
        generators = [torch.default_generator] if self._is_random else []
        if self._is_random and self.device.type == "cuda":
            generators.append(torch.cuda.default_generators[self.device.index])

        def of_member(at: int, samples: Samples) -> Predictions:
            for index, generator in enumerate(generators):
                if at in states:
                    generator.set_state(states[at][index])
                else:
                    generator.manual_seed(self.members[at].record.seed + draw)
            before = [generator.get_state() for generator in generators]
            found = self.members[at].unseeded(samples, with_features and at == 0)
            states[at] = [generator.get_state() for generator in generators]
            self.has_drawn |= not all(map(torch.equal, before, states[at]))
            return mean_field(found, self.factors[at])

        def predict(samples: Samples) -> Predictions:
            with ONE_AT_A_TIME, self._own_random_state() if self._is_random else nullcontext():
                if self.frozen and samples.modality != "features":
                    samples = self.frozen.embed(samples)
                first, *others = (of_member(at, samples) for at in range(len(self.members)))
            if not others:
                return first
            return replace(pool([first, *others]), features=first.features)

        return predict

    def _own_random_state(self) -> Any:
        gpus = [self.device] if self.device.type == "cuda" else []
        return torch.random.fork_rng(devices=gpus)
