"""A file of numbers as columns, before anything is known of what they mean."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.tables.labels import LABEL_NAMES, MOST_CLASSES, refuse_too_many
from calibrant.tables.rows import ParquetTable, plain_name

MOST_NUMBERS = 500_000_000
MOST_OTHER_COLUMNS = 20
INDEX = "the index"  # what a first column without a name is called
SCORE_WORDS = ("logit", "prob", "softmax", "score", "output")
# What a column or an array is, by its name.
ROLES = {
    "label": (
        *("true_label", "true_labels", "y_true", "true", "true_class", "truth", "ground_truth"),
        *("gt", "gold", "actual", "label_ids", "y_test", "y_val", *LABEL_NAMES),
    ),
    "predicted": (
        *("pred_label", "predicted_label", "predicted", "prediction", "pred", "y_pred"),
        *("pred_labels", "predicted_class", "pred_class", "preds", "predictions"),
    ),
    "confidence": ("confidence", "confidences", "conf", "max_prob", "max_probability"),
    "name": (
        *("index", "idx", "id", "unnamed:_0", "index_level_0", "row", "sample", "sample_id"),
        *("file", "filename", "path", "image", "image_id", "input", "no", "nr"),
    ),
}


def role_of(name: str) -> str | None:
    plain = re.sub(r"^(test|val|valid|validation)_", "", plain_name(name))
    return next((role for role, names in ROLES.items() if plain in names), None)


def holds_scores(name: str, some_values: Any) -> bool:
    """Fractions under `no`, `true` or `y_pred` are a class's, whatever else the name means."""
    role = role_of(name)
    if role is None or role == "confidence":
        return role is None
    values = np.asarray(some_values, dtype=np.float64)
    return bool(
        4 * np.count_nonzero(np.isfinite(values) & (values != np.rint(values))) > len(values)
    )


def score_rank(name: str) -> int:
    """Lower for a name that says more plainly that it holds predictions."""
    return next(
        (at for at, word in enumerate(SCORE_WORDS) if word in name.lower()), len(SCORE_WORDS)
    )


@dataclass
class RawTable:
    """`numbers` is (N, C), with `names` for its columns, empty where the file gives none.

    `others` holds the columns of text, and those whose name says that they are no class's.
    `rows` are the numbers by which messages name the N rows.
    """

    path: Path
    numbers: NDArray[Any]
    names: list[str]
    others: dict[str, list[Any]]
    rows: NDArray[np.int64]
    hint: str = ""  # a name that may say whether these are logits or probabilities
    classes: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)

    def place(self, row: int) -> str:
        return f"{self.path}, row {self.rows[row]}"

    def take_other(self, role: str) -> list[Any] | None:
        found = [name for name in self.others if role_of(name) == role]
        found.sort(key=lambda name: (*ROLES[role], plain_name(name)).index(plain_name(name)))
        return self.others.pop(found[0]) if found else None

    def keep_columns(self, columns: list[int]) -> None:
        """In this order. The others are set aside, to be reported."""
        if columns != list(range(width := self.numbers.shape[1])):
            left = sorted(set(range(width)) - set(columns))
            self.others |= {self.names[at] if self.names else f"column {at + 1}": [] for at in left}
            self.numbers = self.numbers[:, columns]
            self.names = [self.names[at] for at in columns] if self.names else []
            self.hint = " ".join(self.names[-2:]) or self.hint

    def take_numbers(self, column: int) -> list[Any]:
        """The first column or the last."""
        values: list[Any] = self.numbers[:, column].tolist()
        rest = slice(1, None) if column == 0 else slice(None, -1)
        self.numbers, self.names = self.numbers[:, rest], self.names[rest]
        return values


def refuse_oversize(path: Path, rows: int, columns: int) -> None:
    if columns > MOST_CLASSES + MOST_OTHER_COLUMNS:
        refuse_too_many(columns, path)
    if rows * columns > MOST_NUMBERS:
        raise CalibrantError(
            f"{path} has over {MOST_NUMBERS:,} numbers, which is the limit. Audit a part of it."
        )


def parquet_table(path: Path) -> RawTable:
    """A column a class, or one column of lists."""
    import pyarrow as pa

    parquet = ParquetTable(path)
    if not parquet.size:
        raise CalibrantError(f"{path} has no rows.")
    first = next(parquet.batches())
    kinds = dict(zip(first.schema.names, first.schema.types, strict=True))
    lists = [name for name, kind in kinds.items() if hasattr(kind, "value_field")]
    lists.sort(key=score_rank)
    numeric = [
        name
        for name, kind in kinds.items()
        if (pa.types.is_floating(kind) or pa.types.is_integer(kind))
        and holds_scores(name, _floats(first[name], path))
    ]
    # A column of lists with no telling name, beside other numbers, is more likely an embedding.
    if lists and (score_rank(lists[0]) < len(SCORE_WORDS) or len(numeric) < 2):
        numeric = lists[:1]
    else:
        lists = []
    width = len(first[numeric[0]][0].as_py() or ()) if lists else len(numeric)
    refuse_oversize(path, parquet.size, width)
    others: dict[str, list[Any]] = {name: [] for name in kinds if name not in numeric}
    numbers, done = np.empty((parquet.size, width)), 0
    for batch in parquet.batches():
        block = numbers[done : done + len(batch)]
        if lists:
            column = batch[numeric[0]]
            for row, length in enumerate(column.value_lengths().to_pylist(), start=done):
                if length != width:
                    raise CalibrantError(
                        f"{path}, row {row} has {length or 0} values, and the first row {width}."
                    )
            block[:] = _floats(column.flatten(), path).reshape(len(batch), width)
        for at, name in enumerate([] if lists else numeric):
            block[:, at] = _floats(batch[name], path)
        for name in filter(role_of, others):
            others[name] += batch[name].to_pylist()
        done += len(batch)
    labels = [name for name in others if role_of(name) == "label"]
    classes = parquet.class_names(labels[0]) if labels else ()
    names, hint = ([], numeric[0]) if lists else (numeric, " ".join(numeric[:2]))
    return RawTable(path, numbers, names, others, np.arange(parquet.size), hint, classes)


def _floats(column: Any, path: Path) -> NDArray[np.float64]:
    try:
        return np.asarray(column.to_numpy(zero_copy_only=False), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise CalibrantError(
            f"{path}: a column of lists holds something else than numbers."
        ) from error
