"""The keys, types and defaults of the sections of params.yaml. docs/params.md explains them.

`recipe` is in config/recipe.py, and each method and model declares its settings in its own file.
"""

import re
from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PlainValidator, PositiveInt

from calibrant.config.base import BaseSettings
from calibrant.study.settings.defaults import defaults


def _safe_name(name: str) -> str:
    # Names become file names, stage names and words of a shell command.
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise ValueError(
            f"{name!r} cannot be a name. Use up to 64 lower-case letters, digits, '_' and '-', "
            "starting with a letter or a digit"
        )
    return name


def _count_or_share(size: Any) -> float:
    if (type(size) is int and size >= 1) or (type(size) is float and 0 < size < 1):
        return size
    raise ValueError(f"should be a number of samples, or a share between 0 and 1, not {size!r}")


def _class_index_or_name(label: Any) -> int | str:
    if isinstance(label, str) or (type(label) is int and label >= 0):
        return label
    raise ValueError(f"should be a class's name, or its index from 0, not {label!r}")


def _name_or_position(column: Any) -> int | str:
    if (isinstance(column, str) and column) or (type(column) is int and column > 0):
        return column
    raise ValueError(f"should be a column's name, or its position from 1, not {column!r}")


def _no_repeats(values: list[Any]) -> list[Any]:
    for value, count in Counter(values).items():
        if count > 1:
            raise ValueError(f"{value!r} is listed twice. Remove one")
    return values


Name = Annotated[str, AfterValidator(_safe_name)]
Size = Annotated[Any, PlainValidator(_count_or_share)]
Label = Annotated[Any, PlainValidator(_class_index_or_name)]
Seed = Annotated[NonNegativeInt, Field(lt=2**32)]
PathText = Annotated[str, Field(min_length=1)]
ColumnName = Annotated[Any, PlainValidator(_name_or_position)]
Distinct = AfterValidator(_no_repeats)


class Sections(BaseSettings):
    """The top level of the file. The content of each section is checked on its own."""

    data: dict[str, Any]
    ood: dict[str, Any]
    model: dict[str, Any] | None = None
    recipe: dict[str, Any] | None = None
    seeds: Annotated[list[Seed], Field(min_length=1), Distinct]
    runs: list[str]
    imports: dict[str, Any] | None = None
    seeds_by_run: dict[str, Annotated[list[Seed], Field(min_length=1), Distinct]] | None = None
    shift: dict[str, Any] | None = None
    methods: dict[str, Any] | None = None
    select: dict[str, Any] | None = None
    evaluate: dict[str, Any] | None = None
    figures: dict[str, Any] | None = None
    published: dict[str, Any] | None = None
    display_names: dict[str, Annotated[str, Field(min_length=1, max_length=200)]] | None = None


class Source(BaseSettings):
    name: Name
    path: PathText
    text_column: ColumnName | None = None
    ignore_files: list[PathText] = Field(default=[])


class OodSet(Source):
    samples: PositiveInt | None = None


class Shift(BaseSettings):
    corruption: PathText | None = None
    path: PathText | None = None
    severities: (
        Annotated[list[Annotated[int, Field(ge=1, le=5)]], Field(min_length=1), Distinct] | None
    ) = None
    samples: PositiveInt | None = None
    text_column: ColumnName | None = None
    label_column: ColumnName | None = None
    labels: Literal["names", "indices"] = "names"
    ignore_files: list[PathText] = Field(default=[])


class Data(Source):
    label_column: ColumnName | None = None
    group_column: ColumnName | None = None
    time_column: ColumnName | None = None
    split_column: ColumnName | None = None
    independent: bool = False
    ignore_columns: list[PathText] = Field(default=[])
    category_columns: list[PathText] = Field(default=[])
    number_columns: list[PathText] = Field(default=[])
    labels: Literal["merged", "as_written"] | None = None
    class_folder: Literal["outermost", "innermost", "path", "file_name"] | PositiveInt | None = None
    unlabelled: list[int | str] | None = None
    validation_split: Literal["own", "recut"] | None = None
    image_size: Annotated[int, Field(ge=4, le=1024)] | None = None
    test_size: Size = 0.2
    test_samples: PositiveInt | None = None
    held_out_classes: Annotated[list[Label], Distinct] = Field(default=[])
    validation_size: Size = 0.1
    train_size: Size | None = None
    split_seed: Seed = 0


class Entry(BaseSettings):
    """The keys of an entry under `methods` that are not its parts' settings."""

    use: Annotated[list[str], Field(min_length=1)] | None = None
    model: dict[str, Any] = Field(default={})
    recipe: dict[str, Any] = Field(default={})
    baseline: str = Field(default_factory=lambda: defaults().baseline)


class Select(BaseSettings):
    metric: Literal["nll", "accuracy", "brier", "ece"] = "nll"


class Evaluate(BaseSettings):
    metric: str | None = None  # the verdict's. By default, select.metric
    percentages: bool = False
    ece_bins: Annotated[PositiveInt, Field(le=10_000)] = 15
    ensembles: Annotated[list[str], Distinct] = Field(default_factory=lambda: [defaults().baseline])
    calibrators: Annotated[list[str], Distinct] = Field(default=["ts"])
    detectors: Annotated[list[str], Distinct] = Field(default=[])
    temperature: Literal["validation", "test_halves"] = "validation"
    sets: Annotated[float, Field(gt=0, lt=1)] | None = None
    margin: Annotated[float, Field(ge=0)] | None = None
    level: Annotated[float, Field(ge=1e-6, le=0.2)] = 0.05


class Figures(BaseSettings):
    formats: Annotated[list[Literal["png", "pdf", "svg"]], Field(min_length=1), Distinct] = Field(
        default=["png", "pdf"]
    )
    dpi: Annotated[int, Field(ge=50, le=1200)] = 200
