"""Parquet in the Hugging Face layout: a column of encoded images or of texts, and one of labels."""

import io
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from PIL import Image

from calibrant.errors import CalibrantError
from calibrant.storage.samples import Samples

IMAGE_COLUMNS = ("image", "img")
TEXT_COLUMNS = ("text",)
LABEL_COLUMNS = ("label", "fine_label", "labels")
SHARD = re.compile(r"-(\d+)-of-(\d+)")
MOST_CLASSES = 100_000


def read_parquet(paths: list[Path], labelled: bool) -> Samples:
    """One split, from its shards. `classes` is empty where the files do not name them."""
    _require_all_shards(paths)
    inputs: list[Any] = []
    labels: list[NDArray[np.int64]] = []
    classes: tuple[str, ...] = ()
    named: dict[int, str] = {}
    for path in paths:
        table = read_table(path)
        column = find_column(table, IMAGE_COLUMNS + TEXT_COLUMNS, path)
        decode = _text if column.strip().lower() in TEXT_COLUMNS else _image
        for row, cell in enumerate(table[column].to_pylist()):
            inputs.append(decode(cell, f"{path}, row {row}"))
            if (shape := getattr(inputs[-1], "shape", None)) != getattr(inputs[0], "shape", None):
                raise CalibrantError(
                    f"{path}, row {row}: the image has shape {shape}, unlike the first. "
                    "Give all images one size and one number of channels."
                )
        if labelled:
            column = find_column(table, LABEL_COLUMNS, path)
            classes = _class_names(table, column) or classes
            labels.append(_labels(table[column], len(classes) or MOST_CLASSES, path))
            if "label_text" in table.column_names:
                named.update(zip(labels[-1].tolist(), table["label_text"].to_pylist(), strict=True))
    if not inputs:
        raise CalibrantError(f"{paths[0]} has no rows.")
    if not classes and set(named) == set(range(len(named))):
        classes = tuple(str(named[index]) for index in sorted(named))
    all_labels = np.concatenate(labels) if labelled else None
    if isinstance(inputs[0], str):
        return Samples.of_texts(inputs, all_labels, classes)
    return Samples(np.stack(inputs), all_labels, classes)


def read_table(path: Path) -> Any:
    try:
        return pq.ParquetFile(path, page_checksum_verification=True).read()
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = str(error).strip().splitlines()[0]
        raise CalibrantError(f"{path} is corrupt ({cause}). Fetch it again.") from error


def find_column(table: Any, wanted: tuple[str, ...], path: Path) -> str:
    columns: dict[str, str] = {name.strip().lower(): name for name in table.column_names}
    for name in wanted:
        if name in columns:
            return columns[name]
    raise CalibrantError(
        f"{path} needs a column named {' or '.join(wanted)}. It has: {', '.join(columns)}."
    )


def _require_all_shards(paths: list[Path]) -> None:
    for path in paths:
        if (shard := SHARD.search(path.name)) and int(shard[2]) != len(paths):
            raise CalibrantError(
                f"{path} is one of {int(shard[2])} files, but {len(paths)} were found for its "
                "split. Point the path at a folder that holds exactly those."
            )


def _text(cell: Any, place: str) -> str:
    if not isinstance(cell, str):
        raise CalibrantError(
            f"{place}: the text is {cell!r:.40}. Give it a string, or remove the row."
        )
    return cell


def _image(cell: Any, place: str) -> NDArray[np.uint8]:
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    if not isinstance(content, bytes):
        raise CalibrantError(f"{place}: the image column holds no encoded image.")
    try:
        with Image.open(io.BytesIO(content)) as image:
            if image.mode.startswith(("I", "F")):
                raise CalibrantError(f"{place}: the image has over 8 bits a channel. Convert it.")
            grey = image.mode in ("1", "L", "LA")
            return np.atleast_3d(np.asarray(image.convert("L" if grey else "RGB")))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise CalibrantError(
            f"{place}: the image is corrupt, or in no known format. Fetch the file again."
        ) from error


def _labels(column: Any, class_count: int, path: Path) -> NDArray[np.int64]:
    values = column.to_pylist()
    for row, value in enumerate(values):
        if not (isinstance(value, int | float) and 0 <= value < class_count and value % 1 == 0):
            raise CalibrantError(
                f"{path}, row {row}: the label is {value!r}. It must be a class's index, a whole "
                f"number from 0 to {class_count - 1}."
            )
    return np.array(values, dtype=np.int64)


def _class_names(table: Any, column: str) -> tuple[str, ...]:
    try:
        features = json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]
        return tuple(map(str, features[column]["names"]))
    except (TypeError, KeyError, ValueError):
        return ()
