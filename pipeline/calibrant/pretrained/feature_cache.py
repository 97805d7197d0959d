"""A frozen backbone's features, computed once for all runs and seeds.

Each piece of a set is a file, named by the digest of its samples, in a folder that is named by the
digest of all else that decides it. So an interrupt loses one piece, nothing stale can be found,
and jobs that run side by side share the work.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from filelock import FileLock, Timeout

from calibrant.errors import CalibrantError, DamagedFileError
from calibrant.pretrained.frozen import WEIGHTS, FrozenBackbone, as_features, fetch_weights
from calibrant.pretrained.progress import counting
from calibrant.runtime.remembered import remembered, remembered_digest
from calibrant.runtime.scratch import FOLDER
from calibrant.storage.damage import is_cut_short
from calibrant.storage.files import read_arrays, write_arrays
from calibrant.storage.samples import Samples
from calibrant.storage.whole import write_bytes

FEATURES = FOLDER / "features"
SAMPLES_A_PIECE = 256


class FeatureCache:
    """`plan` is a run's."""

    def __init__(
        self, plan: dict[str, Any], preprocessing: dict[str, Any], device: torch.device
    ) -> None:
        self._spec, self._preprocessing, self._device = plan["model"], preprocessing, device
        # Dropout comes after the features.
        settings = {k: v for k, v in self._spec["settings"].items() if k != "dropout"}
        identity = [self._spec["name"], settings, preprocessing, plan["outside"], plan["embedding"]]
        self.folder = FEATURES / _digest(json.dumps(identity, sort_keys=True).encode())
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "backbone.lock"):
            if not (file := self.folder / WEIGHTS).is_file() or is_cut_short(file):
                write_bytes(file, fetch_weights(self._spec, preprocessing))
        self.digest = remembered_digest(file)

    @classmethod
    def of_model(cls, record: dict[str, Any], device: torch.device) -> Self:
        """That of a trained head. A clone fetches the backbone again, and must get the same."""
        cache = cls(record["plan"], record["preprocessing"], device)
        if cache.digest != record["frozen"]["backbone"]:
            raise CalibrantError(
                f"{record['plan']['run']} was trained on other weights of its frozen backbone than "
                f"{cache.folder} has. If model.pretrained has changed at its source, train again "
                "with `dvc repro --force train`. Otherwise delete that folder."
            )
        return cache

    def embed(self, samples: Samples, name: str) -> Samples:
        """`name` is the set's, for the progress shown."""
        starts = range(0, len(samples), SAMPLES_A_PIECE)
        rows = [np.arange(start, min(start + SAMPLES_A_PIECE, len(samples))) for start in starts]
        digests = remembered(
            f"pieces for {self.folder.name}",
            samples.file,
            lambda: [_piece_digest(samples.take(each)) for each in rows],
        )
        files = [self.folder / f"{digest}.npz" for digest in digests]
        for file in filter(is_cut_short, files):
            file.unlink(missing_ok=True)
        try:
            if not all(file.is_file() for file in files):
                self._complete(samples, list(zip(files, rows, strict=True)), name)
            features = np.empty((len(samples), _read(files[0]).shape[1]), dtype=np.float32)
            for file, each in zip(files, rows, strict=True):
                features[each] = _read(file)
        except DamagedFileError as error:
            raise CalibrantError(f"{error.fault}. Delete it, and it is made again.") from error
        return as_features(samples, features)

    @cached_property
    def _backbone(self) -> FrozenBackbone:
        return FrozenBackbone(self._spec, self._preprocessing, self.folder, self._device)

    def _complete(self, samples: Samples, pieces: list[tuple[Path, Any]], name: str) -> None:
        def stored() -> int:
            return sum(len(rows) for file, rows in pieces if file.is_file())

        with counting(f"Embedding {name} ({self._device})", len(samples), stored()) as show:
            # First what no other job is working on. Then wait for the rest, or take it over.
            for patience in (0, -1):
                for file, rows in pieces:
                    with suppress(Timeout), FileLock(file.with_suffix(".lock"), timeout=patience):
                        if not file.is_file():
                            self._make(file, samples.take(rows), stored(), show)

    def _make(self, file: Path, samples: Samples, done: int, show: Callable[[int], None]) -> None:
        batches = []
        for batch in self._backbone.batches(samples):
            batches.append(batch)
            show(done := done + len(batch))
        write_arrays(file, {"features": np.concatenate(batches)})


def _read(file: Path) -> Any:
    return read_arrays(file)["features"]


def _piece_digest(samples: Samples) -> str:
    if samples.modality == "text":
        return _digest(json.dumps(samples.inputs.tolist()).encode())
    return _digest(np.asarray(samples.inputs).tobytes())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
