"""The models of an export that need torch, for themselves or for their frozen backbone."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from calibrant.export.description import Description
from calibrant.export.network import Network, pooled
from calibrant.io.storage.layout import seed_folder
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.machine.devices import detect_device
from calibrant.posthoc.mean_field import mean_field
from calibrant.training.prediction import open_predictor
from calibrant.training.pretrained.frozen import FrozenBackbone

# Random generators, hooks and the switches of precision are shared by all threads.
ONE_AT_A_TIME = threading.RLock()


class TorchNetwork(Network):
    """Loading and predicting leave the caller's random state alone."""

    def __init__(self, folder: Path, described: Description, device: str | None) -> None:
        self.device = detect_device(device)
        self._is_random = described.is_random
        with ONE_AT_A_TIME, self._own_random_state():
            folders = [seed_folder(folder, member.seed) for member in described.members]
            members = [open_predictor(each, described.prediction, self.device) for each in folders]
            super().__init__(members, described)
            if self.record.frozen:
                spec, preprocessing = self.record.plan.model, self.record.preprocessing
                self.frozen = FrozenBackbone(
                    spec, self.record.modality, preprocessing, folder, self.device
                )

    def predictor(self, with_features: bool, draw: int = 0) -> Callable[[Samples], Predictions]:
        """A method that samples continues its random numbers from piece to piece.

        So it does over the entire set in the study.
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
                return pooled([of_member(at, samples) for at in range(len(self.members))])

        return predict

    def _own_random_state(self) -> Any:
        gpus = [self.device] if self.device.type == "cuda" else []
        return torch.random.fork_rng(devices=gpus)
