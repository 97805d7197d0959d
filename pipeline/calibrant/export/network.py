"""The part of an export that needs torch: from samples to raw predictions."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from calibrant.export.folder import Description
from calibrant.inference.prediction import Predictor
from calibrant.posthoc.ensemble import pool
from calibrant.posthoc.mean_field import mean_field
from calibrant.pretrained.frozen import FrozenBackbone
from calibrant.runtime.devices import detect_device
from calibrant.storage.predictions import Predictions, seed_folder
from calibrant.storage.samples import Samples


class Network:
    """It leaves the caller's random state as it is."""

    def __init__(self, folder: Path, described: Description, device: str | None) -> None:
        self.device = detect_device(device)
        self.factors = [member["factor"] for member in described["members"]]
        with self._own_random_state():
            self.members = [
                Predictor(seed_folder(folder, member["seed"]), described["prediction"], self.device)
                for member in described["members"]
            ]
            self.record = self.members[0].record
            self.frozen = None
            if "frozen" in self.record:
                spec, preprocessing = self.record["plan"]["model"], self.record["preprocessing"]
                self.frozen = FrozenBackbone(spec, preprocessing, folder, self.device)

    def predictor(self, with_features: bool, draw: int = 0) -> Callable[[Samples], Predictions]:
        """For the pieces of one set, in turn. An ensemble's features are its first member's.

        A method that samples goes on from piece to piece, as over a whole set in the study.
        Another `draw` gives it other random numbers.
        """
        states: dict[int, list[Any]] = {}
        generators = [torch.default_generator]
        if self.device.type == "cuda":
            generators.append(torch.cuda.default_generators[self.device.index])

        def of_member(at: int, samples: Samples) -> Predictions:
            for index, generator in enumerate(generators):
                if at in states:
                    generator.set_state(states[at][index])
                else:
                    generator.manual_seed(self.members[at].record["seed"] + draw)
            found = self.members[at].unseeded(samples, with_features and at == 0)
            states[at] = [generator.get_state() for generator in generators]
            return mean_field(found, self.factors[at])

        def predict(samples: Samples) -> Predictions:
            if self.frozen and samples.modality != "features":
                samples = self.frozen.embed(samples)
            with self._own_random_state():
                first, *others = (of_member(at, samples) for at in range(len(self.members)))
            return replace(pool([first, *others]), features=first.features) if others else first

        return predict

    def _own_random_state(self) -> Any:
        return torch.random.fork_rng(devices=[self.device] * (self.device.type == "cuda"))
