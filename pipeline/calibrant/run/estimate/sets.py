"""A study's sets as the forecast needs them: their sizes, and training samples to take steps on.

Nothing is downloaded, and no image is decoded. What an image shows does not change its cost.
"""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from calibrant.data.preparation import prepare_sets
from calibrant.data.reading import needs_download, read_data
from calibrant.data.splits import sample_count
from calibrant.io.storage.layout import GRID, ood_set, shift_sets
from calibrant.io.storage.samples import Samples
from calibrant.study.plans import download_plan, sets_to_predict, split_plan
from calibrant.study.settings.study import Study

MOST_SAMPLES, MOST_BYTES = 20_000, 256 << 20  # of those that are kept to take steps on
WORDS_OF_A_MADE_UP_TEXT = 600


@dataclass(frozen=True)
class OfficialSet:
    train: int
    test: int
    classes: int
    side: int | None  # of its colour images, or None for texts
    megabytes: int  # of its download, roughly


# The sets that a study downloads.
OFFICIAL = {
    "cifar10": OfficialSet(50_000, 10_000, 10, 32, 170),
    "cifar100": OfficialSet(50_000, 10_000, 100, 32, 170),
    "svhn": OfficialSet(73_257, 26_032, 10, 32, 250),
    "20newsgroups": OfficialSet(11_314, 7_532, 20, None, 15),
    "wos": OfficialSet(28_191, 18_794, 134, None, 60),
}


@dataclass(frozen=True)
class Sets:
    """`sizes` has the training set and each set that a model predicts, by its file's stem."""

    some: Samples  # a random part of the training set, or samples like its own
    sizes: dict[str, int]
    is_split: bool  # whether data/split has these sets already
    is_made_up: bool  # whether the data has yet to be downloaded

    @property
    def bytes_a_sample(self) -> float:
        if self.some.modality == "text":
            return float(np.mean([len(text.encode()) for text in self.some.inputs]))
        return float(self.some.inputs.nbytes / len(self.some))


def find_sets(study: Study, is_current: Callable[[str], bool]) -> Sets:
    """`is_current` tells whether a stage's outputs are up to date. Call it in the study."""
    is_split = is_current("download") and is_current("split")
    is_made_up = not is_split and needs_download(Path(study.data.path))
    if is_made_up:
        some, sizes = _made_up(study)
    else:
        sets = _split() if is_split else _read(study)
        some, sizes = _part_of(sets["train"]), {name: len(each) for name, each in sets.items()}
    for name, source in study.ood.items():
        whole = OFFICIAL[source.name].test if source.name in OFFICIAL else sizes["test"]
        sizes.setdefault(ood_set(name), min(whole, source.samples or whole))
    for name, shift in study.shift.items():
        for stem in shift_sets(name, shift.severities).values():
            sizes.setdefault(stem, min(sizes["test"], shift.samples or sizes["test"]))
    wanted = {"train", *sets_to_predict(study, some.modality)} - {GRID}
    return Sets(some, {name: sizes.get(name, 0) for name in wanted}, is_split, is_made_up)


def data_downloads(study: Study) -> dict[str, int | None]:
    """The bytes of each data set that has yet to be downloaded, where they are known."""
    found = {}
    for source in (study.data, *study.ood.values()):
        if needs_download(Path(source.path)):
            known = OFFICIAL.get(source.name)
            found[source.name] = known.megabytes * 10**6 if known else None
    return found


def _split() -> dict[str, Samples]:
    return {file.stem: Samples.load(file) for file in Path("data/split").glob("*.npz")}


def _read(study: Study) -> dict[str, Samples]:
    reading = asdict(download_plan(study).reading)
    read = read_data(study.data.name, Path(study.data.path), **reading, decodes=False)
    return prepare_sets(split_plan(study), read["train"], read["test"], {})


def _part_of(train: Samples) -> Samples:
    most = MOST_SAMPLES
    if train.modality == "image":
        most = min(most, MOST_BYTES // math.prod(train.inputs.shape[1:]))
    part = train.take(np.random.default_rng(0).permutation(len(train))[:most]).without_origin()
    if train.modality == "image":
        return replace(part, inputs=_noise(len(part), train.inputs.shape[1:]))
    return part


def _made_up(study: Study) -> tuple[Samples, dict[str, int]]:
    """Samples like those of an official set. Its texts are as long as any model reads."""
    data = study.data
    known = OFFICIAL[data.name]
    validation = sample_count(data.validation_size, known.train)
    train = sample_count(data.train_size or known.train - validation, known.train)
    test = min(known.test, data.test_samples or known.test)
    side = data.image_size or known.side
    count = min(train, MOST_BYTES // (3 * side**2) if side else MOST_SAMPLES, MOST_SAMPLES)
    labels, classes = np.arange(count) % known.classes, tuple(map(str, range(known.classes)))
    if side:
        some = Samples(_noise(count, (side, side, 3)), labels, classes)
    else:
        some = Samples.of_texts(["word " * WORDS_OF_A_MADE_UP_TEXT] * count, labels, classes)
    return some, {"train": train, "validation": validation, "test": test}


def _noise(count: int, shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(count, *shape), dtype=np.uint8)
