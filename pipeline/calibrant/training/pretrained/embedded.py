"""The training and validation sets of a run on a frozen backbone, as that backbone's features."""

from dataclasses import replace

import torch

from calibrant.errors import WARNING
from calibrant.io.storage.model_record import FrozenRecord, ModelRecord
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.machine.libraries import installed_version, libraries_used_by
from calibrant.training.pretrained.feature_cache import FeatureCache
from calibrant.training.pretrained.frozen import size_warning
from calibrant.training.pretrained.starting_weights import fit_preprocessing


class Embedded:
    """Making it computes the features that are not stored yet in `folder`."""

    def __init__(
        self,
        plan: TrainingPlan,
        train: Samples,
        validation: Samples,
        device: torch.device,
        warns: bool = True,
    ) -> None:
        self.plan, self._modality = plan, train.modality
        self._preprocessing = fit_preprocessing(plan, train)
        self._warning = size_warning(self._preprocessing)
        if self._warning and warns:
            print(f"{WARNING}{self._warning}", flush=True)
        self._cache = FeatureCache(plan, self._preprocessing, device)
        self.folder = self._cache.folder
        self.train = self._cache.embed(train, "train")
        self.validation = self._cache.embed(validation, "validation")
        self.width: int = self.train.inputs.shape[1]

    def record_of(self, head: ModelRecord) -> ModelRecord:
        """The record of backbone and head together, from that of a head on these features."""
        modules = [
            f"calibrant.models.{self.plan.model.name}",
            f"calibrant.batches.{self._modality}",
        ]
        names = sorted({*libraries_used_by(modules), *(head.libraries or {})})
        return replace(
            head,
            plan=self.plan,
            modality=self._modality,
            preprocessing=self._preprocessing,
            libraries={name: installed_version(name) for name in names},
            frozen=FrozenRecord(head.preprocessing, self._cache.digest, self._warning),
        )
