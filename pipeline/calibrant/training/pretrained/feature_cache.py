"""A frozen backbone's features, computed once for all runs and seeds.

Each piece of a set is a file, named by the digest of its samples, in a folder that is named by the
digest of all else that decides it. So an interrupt loses one piece, nothing stale can be found,
and jobs that run side by side share the work.
"""

import hashlib
import json
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from calibrant.errors import NOTE, CalibrantError, DamagedFileError
from calibrant.io.storage.atomic import write_bytes
from calibrant.io.storage.damage import is_cut_short
from calibrant.io.storage.files import read_arrays, write_arrays
from calibrant.io.storage.locks import SCRATCH
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.remembered import remembered, remembered_digest
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.training.pretrained.frozen import WEIGHTS, FrozenBackbone, as_features, fetch_weights
from calibrant.training.progress import show_progress

FEATURES = SCRATCH / "features"
SAMPLES_A_PIECE = 256
NO_WAIT, WAIT_FOREVER = 0, -1  # as filelock's timeouts


class FeatureCache:
    """The stored features of one backbone. Creating it fetches the weights if they are missing."""

    def __init__(
        self, plan: TrainingPlan, preprocessing: dict[str, Any], device: torch.device
    ) -> None:
        self._spec = plan.model
        self._preprocessing = preprocessing
        self._device = device
        self._loaded: FrozenBackbone | None = None
        self.folder = folder_of_features(plan, preprocessing)
        self.folder.mkdir(parents=True, exist_ok=True)
        weights = self.folder / WEIGHTS
        with FileLock(self.folder / "backbone.lock"):
            if not weights.is_file() or is_cut_short(weights):
                write_bytes(weights, fetch_weights(plan.model, preprocessing))
        self.digest = remembered_digest(weights)

    @classmethod
    def of_model(cls, record: ModelRecord, device: torch.device) -> Self:
        """The cache for a trained head, whose backbone must still have the same weights.

        A clone of the study fetches the backbone again, and its source may have changed.
        """
        assert record.frozen is not None
        cache = cls(record.plan, record.preprocessing, device)
        if cache.digest != record.frozen.backbone:
            raise CalibrantError(
                f"{record.plan.run} was trained on other weights of its frozen backbone than "
                f"{cache.folder} has. If model.pretrained has changed at its source, train again "
                "with `dvc repro --force train`. Otherwise delete that folder."
            )
        return cache

    def embed(self, samples: Samples, name: str) -> Samples:
        """The samples' features, computed where they are not stored. `name` is shown meanwhile."""
        files, rows = _pieces(self.folder, samples)
        for file in filter(is_cut_short, files):
            file.unlink(missing_ok=True)
        try:
            if not all(file.is_file() for file in files):
                self._complete(samples, list(zip(files, rows, strict=True)), name)
            features = np.empty((len(samples), _read(files[0]).shape[1]), dtype=np.float32)
            for file, each in zip(files, rows, strict=True):
                features[each] = _read(file)
        except DamagedFileError as error:
            raise CalibrantError(f"{error.cause}. Delete it, and it is made again.") from error
        return as_features(samples, features)

    def _backbone(self, modality: str) -> FrozenBackbone:
        """It is loaded at its first use, since the features are often all stored already."""
        if self._loaded is None:
            self._loaded = FrozenBackbone(
                self._spec, modality, self._preprocessing, self.folder, self._device
            )
        return self._loaded

    def _complete(self, samples: Samples, pieces: list[tuple[Path, Any]], name: str) -> None:
        """Compute the missing pieces. Each of `pieces` is a file and the rows that it holds."""
        total = len(samples)

        def show(done: int) -> None:
            progress.move_to(done)
            progress.report(f"{done:,} of {total:,}")

        def compute(file: Path, rows: Any) -> None:
            backbone = self._backbone(samples.modality)
            found = backbone.embed(samples.take(rows), lambda count: show(done + count))
            write_arrays(file, {"features": found.inputs})

        missing = [(file, rows) for file, rows in pieces if not file.is_file()]
        done = done_before = total - sum(len(rows) for _, rows in missing)
        if done_before:
            print(f"{NOTE}Resuming: {done_before:,} of {total:,} samples are embedded.", flush=True)
        with show_progress(f"Embedding {name} ({self._device})", total, done_before) as progress:
            show(done_before)
            # First the pieces that no other job holds. Then wait for the rest, or take them over.
            for timeout in (NO_WAIT, WAIT_FOREVER):
                held = []
                for file, rows in missing:
                    try:
                        with FileLock(file.with_suffix(".lock"), timeout=timeout):
                            if not file.is_file():
                                compute(file, rows)
                        done += len(rows)
                    except Timeout:
                        held.append((file, rows))
                missing = held
            progress.move_to(total)


def folder_of_features(plan: TrainingPlan, preprocessing: dict[str, Any]) -> Path:
    # Dropout comes after the features, so runs that differ in it share them.
    settings = {key: value for key, value in plan.model.settings.items() if key != "dropout"}
    identity = [plan.model.name, settings, preprocessing, plan.outside, plan.embedding]
    return FEATURES / _digest(json.dumps(identity, sort_keys=True).encode())


def stored_samples(folder: Path, samples: Samples) -> int:
    """How many of the samples have their features in the folder."""
    if not folder.is_dir():
        return 0
    return sum(
        len(rows) for file, rows in zip(*_pieces(folder, samples), strict=True) if file.is_file()
    )


def _pieces(folder: Path, samples: Samples) -> tuple[list[Path], list[NDArray[np.intp]]]:
    """Each piece's file, and the rows that it holds."""
    starts = range(0, len(samples), SAMPLES_A_PIECE)
    rows = [np.arange(start, min(start + SAMPLES_A_PIECE, len(samples))) for start in starts]
    digests = remembered(
        f"pieces for {folder.name}",
        samples.file,
        lambda: [_piece_digest(samples.take(each)) for each in rows],
    )
    return [folder / f"{digest}.npz" for digest in digests], rows


def _read(file: Path) -> NDArray[np.float32]:
    features: NDArray[np.float32] = read_arrays(file)["features"]
    return features


def _piece_digest(samples: Samples) -> str:
    if samples.modality == "text":
        return _digest(json.dumps(samples.inputs.tolist()).encode())
    return _digest(np.asarray(samples.inputs).tobytes())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
