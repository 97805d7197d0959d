"""Reads Web of Science 46985: abstracts in X.txt, and their 134 classes in Y.txt, by line."""

from pathlib import Path, PurePosixPath

import numpy as np

from calibrant.data.sources.archives import UNPACK, read_members
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples

FOLDER = "WOS46985"
# There is no official split. Kong et al. (2020) test on the last 40%, in the file's order.
TRAIN_SHARE = 0.6


def read_web_of_science(path: Path, splits: tuple[str, ...]) -> dict[str, Samples]:
    """`path` is the zip file, or a folder that is or holds WOS46985."""
    files = {name.name: content for name, content in read_members(path, _is_wanted).items()}
    if not files:
        raise CalibrantError(f"{path} is an archive, and of no built-in set. {UNPACK}")
    if len(files) < 2:
        raise CalibrantError(f"{path} lacks {FOLDER}/X.txt or {FOLDER}/Y.txt.")
    try:
        # Split as bytes: str.splitlines also breaks at characters that abstracts hold.
        texts = [line.decode("utf-8-sig") for line in files["X.txt"].splitlines()]
        labels = np.array(files["Y.txt"].decode("utf-8-sig").split(), dtype=np.int64)
    except ValueError as error:
        raise CalibrantError(f"{path} is corrupt ({error}). Fetch it again.") from error
    if len(texts) != len(labels):
        raise CalibrantError(
            f"{path} is corrupt: X.txt has {len(texts)} lines, and Y.txt {len(labels)}."
        )
    samples = Samples.of_texts(texts, labels)
    train, test = np.split(np.arange(len(texts)), [int(TRAIN_SHARE * len(texts))])
    return {split: samples.take(train if split == "train" else test) for split in splits}


def _is_wanted(name: PurePosixPath) -> bool:
    return name.parent.name == FOLDER and name.name in ("X.txt", "Y.txt")
