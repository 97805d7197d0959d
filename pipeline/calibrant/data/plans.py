"""The plans of the stages `download` and `split`. docs/params.md explains their keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from calibrant.io.storage.plan_file import StagePlan


@dataclass(frozen=True)
class Reading:
    """The keys of `data` that say how its files are read. They are options of `read_data`."""

    modality: str | None = None  # what the study's models read
    text_column: str | int | None = None
    label_column: str | int | None = None
    group_column: str | int | None = None
    time_column: str | int | None = None
    split_column: str | int | None = None
    independent: bool = False
    ignore_columns: Sequence[str] = ()
    category_columns: Sequence[str] = ()
    number_columns: Sequence[str] = ()
    labels: str | None = None
    ignore_files: Sequence[str] = ()
    class_folder: str | int | None = None
    unlabelled: Sequence[int | str] | None = None
    validation_split: str | None = None
    image_size: int | None = None
    test_size: float = 0.2


@dataclass(frozen=True)
class DownloadPlan(StagePlan):
    name: str
    path: str
    reading: Reading

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        return cls.from_json_and(content, reading=Reading(**content["reading"]))


@dataclass(frozen=True)
class OodPlan(StagePlan):
    name: str
    path: str
    text_column: str | int | None
    ignore_files: Sequence[str] = ()


@dataclass(frozen=True)
class ShiftSpec:
    """One entry of `shift`. Without a `path`, it is a corruption that Calibrant applies."""

    corruption: str | None
    path: str | None
    severities: list[int]  # empty for a set of the user's own
    files: list[str]  # all that it reads. For CIFAR-C, the images and then the labels
    samples: int | None
    text_column: str | int | None
    label_column: str | int | None
    labels: str  # "names" or "indices"
    ignore_files: Sequence[str] = ()
    # A set of the user's own takes these two from `data`.
    class_folder: str | int | None = None
    unlabelled: list[int | str] | None = None


@dataclass(frozen=True)
class SplitPlan(StagePlan):
    held_out_classes: list[int | str]
    validation_size: float
    train_size: float | None
    split_seed: int
    test_samples: int | None = None
    # Each OOD set's name, and the most samples of it to keep.
    ood: dict[str, int | None] = field(default_factory=dict)
    shift: dict[str, ShiftSpec] = field(default_factory=dict)
    # The modality that each model reads, which must be the data's.
    models: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        shift = {name: ShiftSpec(**each) for name, each in content["shift"].items()}
        return cls.from_json_and(content, shift=shift)
