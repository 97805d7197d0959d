"""What each reader of a user's own data gives: samples one by one, before classes are numbered."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from calibrant.data.pictures import Shape
from calibrant.runtime.messages import summarize_names
from calibrant.tables.labels import Label

SPLITS = ("train", "validation", "test")
OTHER_WORDS = {
    "training": "train",
    **dict.fromkeys(("val", "valid", "dev", "eval", "evaluation"), "validation"),
    "testing": "test",
}


@dataclass(frozen=True)
class ReadOptions:
    """The keys of params.yaml that say how to read.

    An OOD set is not `labelled`, a shifted set is `test_only`, and both take the study's `shape`.
    """

    key: str = "data"
    labelled: bool = True
    image_size: int | None = None
    test_size: float = 0.2
    text_column: str | int | None = None
    label_column: str | int | None = None
    group_column: str | int | None = None
    time_column: str | int | None = None
    independent: bool = False
    class_folder: str | None = None
    validation_split: str | None = None
    unlabelled: Sequence[Label] | None = None
    ignore_columns: Sequence[str] = ()
    category_columns: Sequence[str] = ()
    modality: str | None = None  # what the model reads
    columns: Any = None  # those of the study's table, for another that must match it
    images: Sequence[Path] = ()  # those that a listing may name
    decodes: bool = True  # or the images stay on disk
    shape: Shape | None = None
    test_only: bool = False
    certifies: bool = False  # it is the data of --certify-on
    keeps_faults: bool = False

    @property
    def splits(self) -> tuple[str, ...]:
        return ("train", "test") if self.labelled and not self.test_only else ("test",)


@dataclass(frozen=True, slots=True)
class TableRow:
    titles: tuple[str, ...]
    cells: Sequence[Any]


@dataclass(frozen=True, slots=True)
class Record:
    """`value` is a text, a `Picture`, a point or a `TableRow`. The data may name no `split`.

    `time` is its cell of `data.time_column`, and `context` has other cells that may be ids or
    dates.
    """

    place: str
    value: Any
    label: Label | None = None
    split: str | None = None
    group: int | None = None
    time: str | None = None
    context: TableRow | None = None


@dataclass
class Records:
    """With `classes`, whole numbers are indices of them. In Parquet they are indices anyway.

    `named` holds the names that the rows themselves give their labels, and `spellings` each
    whole number that was saved as text, with that text. `understood` says how it was read.
    """

    records: list[Record] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    classes: tuple[str, ...] = ()
    named: dict[Label | None, str] = field(default_factory=dict)
    spellings: set[tuple[int, str]] = field(default_factory=set)
    is_parquet: bool = False
    understood: list[str] = field(default_factory=list)


def split_named(word: str) -> str | None:
    plain = word.strip().lower()
    return plain if plain in SPLITS else OTHER_WORDS.get(plain)


def splits_in(name: str) -> set[str]:
    """Those that a word of this name stands for."""
    words = set(re.findall(r"[a-z]+", name.lower()))
    return words & set(SPLITS) or {OTHER_WORDS[word] for word in words & OTHER_WORDS.keys()}


def not_read(names: list[str], reason: str) -> list[str]:
    return [f"Not read ({reason}): {summarize_names(names)}."] if names else []
