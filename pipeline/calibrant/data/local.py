"""Finding a data set in a file or a folder, and telling its format from its content."""

import os
import re
from pathlib import Path

from calibrant.data.official import find_official, read_archive
from calibrant.data.svhn import read_svhn
from calibrant.errors import CalibrantError
from calibrant.storage.samples import Samples

FORMATS = (
    "the official archive of CIFAR (Python version), 20 Newsgroups or Web of Science, packed or "
    "unpacked; SVHN's train_32x32.mat and test_32x32.mat; or Parquet files with `train` and `test` "
    "in their names"
)


def read_local(path: Path, name: str, splits: tuple[str, ...]) -> dict[str, Samples]:
    """A set that is read for its test split alone needs no labels, and may be one file."""
    if path.is_file():
        if _format(path) == "archive":
            return read_archive(path, splits)
        if len(splits) > 1:
            raise CalibrantError(
                f"{path} holds one split, and training needs `train` and `test`. "
                "Point the path at the folder that holds both."
            )
        return {splits[0]: read_files([path], labelled=False)}
    files = _files_below(path)
    suffix = ".mat" if name == "svhn" and _with_suffix(files, ".mat") else ".parquet"
    candidates = _with_suffix(files, suffix) or _with_suffix(files, ".mat")
    if official := find_official(files, name, any_set=not candidates):
        return official(splits)
    if not candidates:
        raise CalibrantError(f"{path} holds no data that Calibrant reads: {FORMATS}.")
    return {
        split: read_files(_of_split(candidates, split, path), labelled="train" in splits)
        for split in splits
    }


def read_files(paths: list[Path], labelled: bool) -> Samples:
    if _format(paths[0]) == "matlab":
        if len(paths) > 1:
            raise CalibrantError(f"{paths[0]} and {paths[1]} hold the same split. Keep one.")
        return read_svhn(paths[0])
    from calibrant.data.parquet import read_parquet

    return read_parquet(paths, labelled)


def _format(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(512)
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith(b"MATLAB"):
        return "matlab"
    if start.startswith((b"\x1f\x8b", b"PK\x03\x04")) or start[257:262] == b"ustar":
        return "archive"
    if start.startswith(b"version https://git-lfs"):
        raise CalibrantError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    raise CalibrantError(f"{path} is corrupt, or in no format that Calibrant reads: {FORMATS}.")


def _files_below(folder: Path) -> list[Path]:
    """Links to folders are not followed: DVC does not see changes behind them."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def _with_suffix(files: list[Path], suffix: str) -> list[Path]:
    return [file for file in files if file.suffix.lower() == suffix]


def _of_split(files: list[Path], split: str, folder: Path) -> list[Path]:
    def names_split(file: Path) -> bool:
        # The file's own name decides; a folder's does only where the file's names no split.
        for part in reversed(file.relative_to(folder).parts):
            words = set(re.findall(r"[a-z]+", part.lower())) & {"train", "test", "validation"}
            if words:
                return words == {split}
        return False

    chosen = [file for file in files if names_split(file)]
    if not chosen:
        raise CalibrantError(
            f"{folder} has no file with `{split}` in its name. It has: "
            f"{', '.join(file.name for file in files[:10])}."
        )
    parents = sorted({file.parent for file in chosen})
    if len(parents) > 1:
        raise CalibrantError(
            f"{parents[0]} and {parents[1]} both hold `{split}` files. Point the path at one."
        )
    return chosen
