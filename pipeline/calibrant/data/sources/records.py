"""The options that every reader of a user's data takes, and the records that it returns.

A record is one sample as it was read. `assembly.py` then numbers the classes and makes the splits.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from calibrant.data.pictures import Shape
from calibrant.io.tables.cells import plain_name
from calibrant.io.tables.labels import Label
from calibrant.messages import summarize_names


@dataclass(frozen=True)
class FirstTable:
    """The first table of a folder. The others must have their labels in the same column."""

    path: Path
    header: Sequence[str]
    label_title: str  # empty if the column has no name, or if no labels are read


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
    split_column: str | int | None = None
    independent: bool = False
    ignore_files: Sequence[str] = ()
    class_folder: str | int | None = None
    validation_split: str | None = None
    unlabelled: Sequence[Label] | None = None
    ignore_columns: Sequence[str] = ()
    category_columns: Sequence[str] = ()
    number_columns: Sequence[str] = ()
    labels: str | None = None
    modality: str | None = None  # what the model reads
    columns: Any = None  # the columns of the study's table, if this one must match it
    decodes: bool = True  # if not, the images stay on disk
    shape: Shape | None = None
    confirmed_files: Collection[Path] = ()  # those that `ignore_files` keeps with a `!`
    first_table: FirstTable | None = None
    is_built_in: bool = False
    test_only: bool = False
    certifies: bool = False  # it is the data of --certify-on
    keeps_faults: bool = False  # a sample that cannot be read gets the error for its value

    @property
    def splits(self) -> tuple[str, ...]:
        return ("train", "test") if self.labelled and not self.test_only else ("test",)

    @property
    def is_the_data(self) -> bool:
        """Whether this is the set that the study trains on, which the keys of `data` describe."""
        return self.key == "data" and "train" in self.splits

    def lists(self, key: str, title: str) -> bool:
        """Whether a key such as `ignore_columns` lists this column."""
        return plain_name(title) in map(plain_name, getattr(self, key))


@dataclass(frozen=True, slots=True)
class TableRow:
    titles: tuple[str, ...]
    cells: Sequence[Any]


@dataclass(frozen=True, slots=True)
class Record:
    """One sample. `place` names its file or row, for messages.

    `value` is a text, a `Picture`, a point or a `TableRow`. `split` is None if the data names none.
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

    @property
    def file(self) -> str:
        """The place without its row."""
        return self.place.rpartition(", row")[0] or self.place


@dataclass
class Records:
    """A file's or folder's samples, and all else that reading it showed.

    If there are `classes`, whole numbers are positions among them. In Parquet they are positions
    anyway. `named` holds the names that the rows themselves give their labels, and `spellings` each
    whole number that was saved as text, with that text. `understood` says how the data was read.
    `titles` are those of all columns of its tables.
    """

    records: list[Record] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    classes: tuple[str, ...] = ()
    named: dict[Label | None, str] = field(default_factory=dict)
    spellings: set[tuple[int, str]] = field(default_factory=set)
    is_parquet: bool = False
    understood: list[str] = field(default_factory=list)
    titles: set[str] = field(default_factory=set)
    first_table: FirstTable | None = None


def not_read(names: list[str], reason: str) -> list[str]:
    return [f"Not read ({reason}): {summarize_names(names)}."] if names else []
