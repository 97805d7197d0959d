"""Texts in CSV, TSV, JSON Lines or Parquet, and encoded images in Parquet: a sample a row."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from calibrant.data.pictures import Picture, Spool
from calibrant.data.sources.records import ReadOptions, Record, Records, not_read, split_named
from calibrant.errors import CalibrantError
from calibrant.tables.formats import encoding_notes, text_encoding
from calibrant.tables.labels import LABEL_NAMES, parse_label
from calibrant.tables.rows import (
    DELIMITERS,
    ParquetTable,
    delimited_rows,
    find_column,
    json_records,
)

IMAGE_NAMES = ("image", "img")
TEXT_NAMES = ("text", "sentence", "review", "content", "document", "message", "abstract")
MOST_ROWS_ABOVE_HEADER = 30
Cells = Iterator[tuple[int, dict[str, Any]]]


@dataclass(frozen=True)
class Columns:
    input: str
    label: str | None
    label_text: str | None
    split: str | None


def read_table(path: Path, kind: str, split: str | None, options: ReadOptions) -> Records:
    """A `split` that the file's name gives comes before a column of that name."""
    found = Records(is_parquet=kind == "parquet")
    if kind == "parquet":
        table = ParquetTable(path)
        columns = _columns(path, table.header, options, IMAGE_NAMES)
        found.classes = table.class_names(columns.label) if columns.label else ()
        rows = table.records(list(dict.fromkeys(filter(None, vars(columns).values()))))
    else:
        encoding = text_encoding(path)
        found.notes += encoding_notes(path, encoding)
        columns, rows = (_json if kind == "json" else _delimited)(path, encoding, options, found)
    holds_images = found.is_parquet and find_column([columns.input], IMAGE_NAMES)
    spool = Spool() if holds_images else None
    for number, cells in rows:
        place = f"{path}, row {number}"
        cell = cells.get(columns.input)
        value = _picture(cell, place, spool) if spool else _text(cell, place)
        label = parse_label(cells.get(columns.label), place) if columns.label else None
        if isinstance(label, int) and isinstance(spelt := cells[columns.label or ""], str):
            found.spellings.add((label, spelt.strip()))
        if columns.label_text:
            found.named[label] = str(cells.get(columns.label_text))
        own = _split(cells.get(columns.split), place) if columns.split and not split else split
        found.records.append(Record(place, value, label, own))
    if not found.records:
        raise CalibrantError(f"{path} has no rows.")
    return found


def _columns(
    path: Path, header: list[str], options: ReadOptions, also: tuple[str, ...] = ()
) -> Columns:
    def required(what: str, chosen: str | None, usual: tuple[str, ...]) -> str:
        wanted = (chosen,) if chosen else usual
        column = find_column(header, wanted)
        if column is None:
            where = f"{options.key}.{what}_column" if options.key else f"--{what}-column"
            raise CalibrantError(
                f"{path} needs a column named {' or '.join(wanted[:3])}. It has: "
                f"{', '.join(header):.300}. Name the right one in {where}."
            )
        if header.count(column) > 1:
            raise CalibrantError(f"{path} has two columns named {column}. Rename one.")
        return column

    inputs = required("text", options.text_column, also + TEXT_NAMES)
    if not options.labelled:
        return Columns(inputs, None, None, None)
    label = required("label", options.label_column, LABEL_NAMES)
    # Another column of labels has other classes than `label_text` names.
    names = None if options.label_column else find_column(header, ["label_text"])
    return Columns(inputs, label, names, find_column(header, ["split"]))


def _json(path: Path, encoding: str, options: ReadOptions, _: Records) -> tuple[Columns, Cells]:
    first = next(json_records(path, encoding), (0, {}))[1]
    return _columns(path, list(first), options), json_records(path, encoding)


def _delimited(
    path: Path, encoding: str, options: ReadOptions, found: Records
) -> tuple[Columns, Cells]:
    delimiter, start, header = _find_header(path, encoding, options)
    columns = _columns(path, header, options)
    quotes = delimiter != "\t" or _is_quoted(path, encoding)

    def cells() -> Cells:
        empty: list[str] = []
        last = start
        for number, row in delimited_rows(path, encoding, delimiter, quotes):
            # Without a label beside it, an empty row may have been an empty text.
            if len(header) == 1:
                empty += (f"{path}, row {each}" for each in range(last + 1, number))
            last = max(start, number)
            if number < start or (number > start and row == header):
                found.notes.append(f"{path}, row {number} is a title or a header, not a sample.")
            elif any(cell.strip() for cell in row[len(header) :]):
                raise CalibrantError(
                    f"{path}, row {number} has {len(row)} cells, and the header {len(header)}. "
                    f"Put a text that holds {delimiter!r} in quotation marks."
                )
            elif number > start:
                yield number, dict(zip(header, row, strict=False))
        found.notes += not_read(empty, "empty")

    return columns, cells()


def _find_header(path: Path, encoding: str, options: ReadOptions) -> tuple[str, int, list[str]]:
    """The first row that names the text's column, under the delimiter that cuts it finest."""
    wanted = [options.text_column] if options.text_column else TEXT_NAMES
    labels = [options.label_column] if options.label_column else LABEL_NAMES
    candidates = []
    for delimiter in DELIMITERS:
        with contextlib.suppress(CalibrantError):
            for number, row in islice(
                delimited_rows(path, encoding, delimiter), MOST_ROWS_ABOVE_HEADER
            ):
                named = bool(find_column(row, wanted))
                whole = named and (len(row) > 1 or not options.labelled)
                both = whole and options.labelled and bool(find_column(row, labels))
                rank = (both, whole, named, -number, len(row))
                candidates.append((rank, delimiter, number, row))
    if not candidates:
        raise CalibrantError(f"{path} has no rows that can be read.")
    return max(candidates, key=lambda each: each[0])[1:]


def _is_quoted(path: Path, encoding: str) -> bool:
    """Many programs write TSV without quoting, so a quotation mark there may be mere text."""
    try:
        quoted = sum(1 for _ in delimited_rows(path, encoding, "\t"))
    except CalibrantError:
        return False
    # A mark that opens one text and closes a later one would swallow the whole rows between.
    widths = [len(row) for _, row in delimited_rows(path, encoding, "\t", quotes=False)]
    return len(widths) == quoted or len(set(widths)) > 1 or widths[0] == 1


def _text(cell: Any, place: str) -> str:
    if not isinstance(cell, str):
        raise CalibrantError(
            f"{place}: the text is {cell!r:.40}. Give it a string, or remove the row."
        )
    return cell


def _picture(cell: Any, place: str, spool: Spool) -> Picture:
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    if not isinstance(content, bytes):
        raise CalibrantError(f"{place}: the image column holds no encoded image.")
    return Picture.of(place, spool.add(content))


def _split(cell: Any, place: str) -> str:
    if split := split_named(str(cell)):
        return split
    raise CalibrantError(f"{place}: the split is {cell!r:.40}. Use train, validation or test.")
