"""Reads CIFAR-10 and CIFAR-100 in their official Python format, packed or unpacked."""

import codecs
import io
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.data.sources.archives import UNPACK, read_members
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples


@dataclass(frozen=True)
class Layout:
    meta: str
    batches: dict[str, list[str]]
    labels_key: str
    names_key: str


LAYOUTS = (
    Layout(
        meta="batches.meta",
        batches={"train": [f"data_batch_{index}" for index in range(1, 6)], "test": ["test_batch"]},
        labels_key="labels",
        names_key="label_names",
    ),
    Layout(
        meta="meta",
        batches={"train": ["train"], "test": ["test"]},
        labels_key="fine_labels",
        names_key="fine_label_names",
    ),
)


class _ArrayUnpickler(pickle.Unpickler):
    """A pickle can call any function. This one gets only those that rebuild an array."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("numpy", "ndarray"): np.ndarray,
            ("numpy", "dtype"): np.dtype,
            ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
            ("numpy.core.numeric", "_frombuffer"): np.empty(1).__reduce_ex__(5)[0],
            ("_codecs", "encode"): codecs.encode,
        }
        found = allowed.get((module.replace("._core.", ".core."), name))
        if found is None:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return found


def read_cifar(path: Path, splits: tuple[str, ...]) -> dict[str, Samples]:
    """`path` is the archive, or the folder that holds the batches."""
    known = {name for layout in LAYOUTS for name in _names(layout, splits)}
    members = read_members(path, lambda member: member.name in known)
    files = {member.name: content for member, content in members.items()}
    layout = next((each for each in LAYOUTS if each.meta in files), None)
    if layout is None:
        raise CalibrantError(
            f"{path} is not CIFAR's Python version: it has no `meta` or `batches.meta`. "
            f"{UNPACK} For CIFAR, use cifar-10-python.tar.gz or cifar-100-python.tar.gz."
        )
    for name in _names(layout, splits):
        if name not in files:
            raise CalibrantError(f"{path} lacks the file {name}. Fetch the set again.")
    name = layout.meta
    try:
        classes = tuple(map(str, _unpickle(files[name])[layout.names_key]))
        found = {}
        for split in splits:
            images, labels = [], []
            for name in layout.batches[split]:
                batch = _unpickle(files[name])
                labels.append(np.array(batch[layout.labels_key], dtype=np.int64))
                pixels = batch["data"].astype(np.uint8, casting="no")
                images.append(pixels.reshape(len(labels[-1]), 3, 32, 32).transpose(0, 2, 3, 1))
            found[split] = Samples(np.concatenate(images), np.concatenate(labels), classes)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise CalibrantError(
            f"{path / name} is corrupt, or not a CIFAR file ({error!r}). Fetch the set again."
        ) from error
    return found


def _names(layout: Layout, splits: tuple[str, ...]) -> list[str]:
    return [layout.meta, *(name for split in splits for name in layout.batches[split])]


def _unpickle(content: bytes) -> Any:
    # The official files were written by Python 2, whose strings are bytes.
    return _ArrayUnpickler(io.BytesIO(content), encoding="latin1").load()
