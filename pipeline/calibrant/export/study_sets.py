"""One model's raw predictions on a study's sets, with features where a detector needs them."""

from contextlib import chdir
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.analysis.calibration import Calibration, Model
from calibrant.analysis.plans import EvaluatePlan
from calibrant.data.plans import DownloadPlan, SplitPlan
from calibrant.errors import CalibrantError
from calibrant.export.description import Description
from calibrant.export.folder import read_preprocessing
from calibrant.export.loading import load_network
from calibrant.export.network import Network
from calibrant.io.storage.layout import ood_set, shift_sets
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.study.guard import plan_path
from calibrant.training.prediction_files import enough, linear_head

STALE = "is newer than the study's results. Run `dvc repro`."


@dataclass
class StudySets:
    """The study at `root`, as its exported `model` sees it.

    The weights must already be in the export's `folder`, and `described` must be able to load them.
    """

    root: Path
    calibration: Calibration
    model: Model
    folder: Path
    described: Description

    @property
    def ood(self) -> dict[str, str]:
        """The file stem of each OOD set, by the set's name."""
        return {name: ood_set(name) for name in self.calibration.study.ood_of(self.model.run)}

    @property
    def shifts(self) -> dict[str, str]:
        """The file stem of each shifted test set that the model was run on, by its title."""
        found = {}
        for name, severities in EvaluatePlan.read(self.root / plan_path("evaluate")).shift.items():
            for severity, stem in shift_sets(name, severities).items():
                title = f"{name} at severity {severity}" if severity else name
                found[title] = stem
        study = self.calibration.study
        return {name: stem for name, stem in found.items() if study.has_set(self.model.run, stem)}

    def has_samples(self, stem: str) -> bool:
        return self._file(stem).is_file()

    def size(self, stem: str) -> int | None:
        if not self.has_samples(stem):
            return None
        with np.load(self._file(stem)) as arrays:
            return len(arrays["labels"])

    def samples(self, stem: str, size: int | None = None) -> Samples:
        """Load a set. If it has not the `size` of its saved predictions, it is refused as stale."""
        samples = Samples.load(_present(self._file(stem)))
        if size not in (None, len(samples)):
            raise CalibrantError(f"{self._file(stem)} {STALE}")
        return samples

    def raw_file(self, split: str) -> Path:
        """The data as it was read, before the validation set was cut."""
        return _present(self.root / f"data/raw/{split}.npz")

    def training_groups(self) -> NDArray[np.int64]:
        """The group of each training and validation sample."""
        with np.load(self.raw_file("train")) as arrays:
            return np.asarray(arrays.get("groups", []), dtype=np.int64)

    @cached_property
    def download(self) -> DownloadPlan:
        """How the study's data was read."""
        return DownloadPlan.read(self.root / plan_path("download"))

    @property
    def held_out_classes(self) -> list[int | str]:
        return SplitPlan.read(self.root / plan_path("split")).held_out_classes

    @property
    def marks_file(self) -> Path:
        return self.calibration.study.marks_file(self.model.run, self.model.seeds[0])

    @cached_property
    def columns(self) -> dict[str, Any] | None:
        """What the network learned of a table's columns."""
        return read_preprocessing(self.folder, self.described).get("columns")

    def raw(self, stem: str, with_features: bool = False) -> Predictions:
        """The uncalibrated predictions. Features that the study did not save are computed."""
        study, run, seed = self.calibration.study, self.model.run, self.model.seeds[0]
        saved = replace(self.calibration.raw(self.model, stem), feature_scores=None)
        if not with_features:
            return saved
        if study.has_features(run, seed, stem):
            return replace(saved, features=study.with_features(run, seed, stem).features)
        samples = self.samples(stem)
        if len(samples) != len(saved.logits) or not np.array_equal(samples.labels, saved.labels):  # type: ignore[arg-type]
            raise CalibrantError(f"{self._file(stem)} {STALE}")
        features = self._network.members[0].features(self._embedded(samples, stem))
        return replace(saved, features=features)

    def train(self) -> Predictions:
        """The training set's features, labels and head. Only a linear head gives it logits."""
        study, run, seed = self.calibration.study, self.model.run, self.model.seeds[0]
        if study.has_features(run, seed, "train"):
            return study.with_features(run, seed, "train")
        member, whole = self._network.members[0], self._embedded(self.samples("train"), "train")
        head, samples = linear_head(member, whole), enough(whole)
        features = member.features(samples)
        logits = head.logits(features).astype(np.float32) if head else features[:, :0]
        return Predictions(logits, labels=samples.labels, features=features, head=head)

    def predicted(self, samples: Samples, name: str, with_features: bool) -> Predictions:
        return self._network.predictor(with_features)(self._embedded(samples, name))

    @cached_property
    def _network(self) -> Network:
        return load_network(self.folder, self.described, None)

    def _embedded(self, samples: Samples, name: str) -> Samples:
        """Replace samples by a frozen backbone's features, if there is one, through their cache."""
        if not self._network.frozen:
            return samples
        # Imported here, since it needs torch.
        from calibrant.training.pretrained.feature_cache import FeatureCache

        with chdir(self.root):
            cache = FeatureCache.of_model(self._network.record, self._network.frozen.device)
            return cache.embed(samples, name)

    def _file(self, stem: str) -> Path:
        return self.root / f"data/split/{stem}.npz"


def _present(file: Path) -> Path:
    if not file.is_file():
        raise CalibrantError(f"{file} is missing. Get it with `dvc checkout`, or `dvc pull`.")
    return file
