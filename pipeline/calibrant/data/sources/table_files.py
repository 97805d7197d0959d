"""Reads a table that has one sample in each row.

The sample is a text, an encoded image, the path of an image, or the row's numbers and categories.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from calibrant.data.groups import GroupColumnError, group_of
from calibrant.data.pictures import Picture, Spool
from calibrant.data.sources.columns import (
    IMAGE_NAMES,
    TEXT_NAMES,
    group_column,
    header_names,
    input_column,
    label_column,
    named_column,
    require_the_first_tables_width,
    split_column,
    time_column,
)
from calibrant.data.sources.image_finder import ImageFinder
from calibrant.data.sources.image_folders import IMAGE_SUFFIX
from calibrant.data.sources.origin_columns import possible_origins
from calibrant.data.sources.questions import adding, choices
from calibrant.data.sources.records import FirstTable, ReadOptions, Record, Records, TableRow
from calibrant.data.sources.unlabelled import read_label
from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import category_key
from calibrant.io.tables.reading import open_table
from calibrant.io.tables.split_names import split_in_name
from calibrant.io.tables.table import Table
from calibrant.io.tables.typed import ArrowTable
from calibrant.messages import summarize_names

ROWS_LOOKED_AT = 10
TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")
FEWEST_ROWS_TO_SUM = 20
Reader = Callable[[list[Any], str], Any]  # from the input's cells and their place


def read_table(path: Path, kind: str, split: str | None, options: ReadOptions) -> Records:
    """`split` is the one that the file's name gives, if any."""
    found = Records(is_parquet=kind == "parquet" and options.modality != "point")
    table = open_table(path, kind, header_names(options))
    if kind == "json":
        _refuse_a_table_in_one_object(table)
    found.records += table_records(table, split, options, found)
    if options.modality == "point":
        _refuse_a_total(found.records)
    return found


def table_records(
    table: Table,
    split: str | None,
    options: ReadOptions,
    found: Records,
    images: tuple[list[int], Reader] | None = None,
) -> Iterator[Record]:
    """Yield a record for each row. All else that is learned of the table goes into `found`.

    With `options.keeps_faults`, a sample that cannot be read has the error for its value. Of a
    listing whose column of images is known, `images` has that column and its reader.
    """
    path, place = table.path, None
    require_the_first_tables_width(table, options)
    listed = path_column(table) if options.modality in (None, "image") else None
    inputs, read = images or (
        _inputs(table, options, listed) if options.modality != "point" else ([], None)
    )
    used = _columns_by_role(
        table, split, options, inputs, is_listing=bool(images) or listed is not None
    )
    label_title = table.header[used["labels"]] if options.labelled else ""
    found.classes = table.class_names(label_title)
    found.titles, found.first_table = {*table.titles}, FirstTable(path, table.header, label_title)
    spare = [at for at in range(len(table.header)) if at not in (*used.values(), *inputs)]
    if read is None:
        inputs, spare = spare, []
        read = _as_a_row([table.titles[at] for at in inputs], path)
    origins = possible_origins(table, spare) if options.key == "data" else []
    origin_titles, end = tuple(table.titles[at] for at in origins), len(used) + len(inputs)
    for number, row in table.cells([*used.values(), *inputs, *origins]):
        place, cells = f"{path}, row {number}", dict(zip(used, row, strict=False))
        own = split
        if "splits" in used:
            own = _split(cells["splits"], table.titles[used["splits"]], split, place, options)
        label = read_label(cells["labels"], place, own, options) if "labels" in used else None
        if isinstance(label, int) and isinstance(cells["labels"], str):
            found.spellings.add((label, cells["labels"].strip()))
        if "class names" in used:
            found.named[label] = str(cells["class names"])
        group = group_of(cells["groups"], place) if "groups" in used else None
        try:
            if row and isinstance(row[0], CalibrantError):
                raise row[0]
            value = read(row[len(used) : end], place)
        except CalibrantError as error:
            if not options.keeps_faults:
                raise
            value = error
        context = value if isinstance(value, TableRow) else TableRow(origin_titles, row[end:])
        time = _time_text(cells["times"]) if "times" in used else None
        yield Record(place, value, label, own, group, time, context)
    if place is None:
        raise CalibrantError(f"{path} has no rows.")
    found.notes += dict.fromkeys(table.notes)
    if options.modality != "point":
        used["samples"] = inputs[0]
    found.understood.append(_how_it_was_read(table, used, inputs))


def _columns_by_role(
    table: Table, split: str | None, options: ReadOptions, inputs: list[int], is_listing: bool
) -> dict[str, int]:
    """Find the columns of labels, class names, splits, groups and times, where there are any."""
    roles: dict[str, int | None] = {}
    if options.labelled:
        others = [at for at in range(len(table.header)) if at not in inputs]
        is_bare_listing = is_listing and not any(table.header)
        roles["labels"] = label_column(table, options, others if is_bare_listing else None)
        # Another column of labels has other classes than `label_text` names.
        if not options.label_column:
            roles["class names"] = named_column(table, ("label_text",))
    if options.key:
        is_needed = split in (None, "train") and not options.certifies
        roles["splits"] = split_column(table, options, is_needed)
    roles["groups"], roles["times"] = group_column(table, options), time_column(table, options)
    if roles.get("labels") in inputs:
        raise CalibrantError(
            f"{table.path}: the column {table.titles[inputs[0]]} cannot hold both the samples and "
            f"their labels. Name another in {options.key}.label_column."
        )
    if not options.split_column and roles.get("splits") == roles.get("labels"):
        roles["splits"] = None
    for kind in ("group", "time", "split"):
        error_class = GroupColumnError if kind == "group" else CalibrantError
        position = roles.get(f"{kind}s")
        if position is not None and position in (roles.get("labels"), *inputs):
            raise error_class(
                f"params.yaml: data.{kind}_column: that column of {table.path} holds the samples "
                "or their labels."
            )
    return {role: position for role, position in roles.items() if position is not None}


def _how_it_was_read(table: Table, used: dict[str, int], inputs: list[int]) -> str:
    titles = table.titles
    text = f"{table.path}: " + ", ".join(f"{role} from {titles[at]}" for role, at in used.items())
    unused = [title for at, title in enumerate(titles) if at not in (*used.values(), *inputs)]
    return f"{text}; not used: {summarize_names(unused)}" if unused else text


def _refuse_a_table_in_one_object(table: Table) -> None:
    rows = [cells for _, cells in islice(table.rows(), 2)]
    if len(rows) == 1 and all(isinstance(cell, dict | list) for cell in rows[0]):
        raise CalibrantError(
            f"{table.path} is one JSON object of lists or objects, and not an object for each row. "
            'In pandas, save it with to_json(path, orient="records", lines=True).'
        )


def _refuse_a_total(records: list[Record]) -> None:
    """A spreadsheet's last row may sum up the others, and would become a class of its own."""
    *others, last = records
    numbers = [each.label for each in others if isinstance(each.label, int)]
    is_alone = all(each.label != last.label for each in others)
    is_the_sum = len(numbers) >= FEWEST_ROWS_TO_SUM and last.label == sum(numbers)
    is_a_total = is_alone and (is_the_sum or _says_total(last.label))
    if isinstance(last.value, TableRow):
        for at, cell in enumerate(last.value.cells):
            # Other rows with a cell like it show that the word is a category.
            is_a_total |= _says_total(cell) and all(each.value.cells[at] != cell for each in others)
    if is_a_total and others:
        raise CalibrantError(
            f"{last.place}: this row seems to sum up the others. Remove it, or if it is a sample, "
            "move it up."
        )


def _says_total(cell: Any) -> bool:
    return str(cell).casefold().strip(": ") in TOTALS


def path_column(table: Table) -> int | None:
    """Return the first column whose cells end as the names of image files do."""
    rows = [cells for _, cells in islice(table.rows(), ROWS_LOOKED_AT)]
    for at, cells in enumerate(zip(*rows, strict=True)):
        suffixes = (
            Path(cell.strip()).suffix.lower() if isinstance(cell, str) else "" for cell in cells
        )
        if all(map(IMAGE_SUFFIX.fullmatch, suffixes)):
            return at
    return None


def _inputs(table: Table, options: ReadOptions, listed: int | None) -> tuple[list[int], Reader]:
    """Return the column of texts or images, and the function that reads its cells.

    `listed` is the column of images' paths, if the table has one.
    """
    embedded = named_column(table, IMAGE_NAMES) if options.modality != "text" else None
    has_text = not options.modality and named_column(table, TEXT_NAMES) is not None
    if listed is not None and not (has_text or options.text_column) and embedded in (None, listed):
        finder = ImageFinder(table.path.parent)
        return [listed], lambda cells, place: finder.picture(table.path, cells[0], place)
    has_texts = options.text_column or named_column(table, TEXT_NAMES) is not None
    if options.modality == "image" and not (has_texts or isinstance(table, ArrowTable)):
        raise CalibrantError(
            f"{table.path}: no column was found whose cells end as image files do. If it names "
            "images in another way, give the path of the folder that holds it and the images."
        )
    at = input_column(table, options, IMAGE_NAMES if isinstance(table, ArrowTable) else ())
    if at == embedded and isinstance(table, ArrowTable):
        spool = Spool()
        return [at], lambda cells, place: _picture(cells[0], place, spool)
    return [at], lambda cells, place: _text(cells[0], place)


def require_distinct_titles(titles: list[str], path: Path) -> None:
    if len(set(titles)) < len(titles):
        twice = next(title for title in titles if titles.count(title) > 1)
        raise CalibrantError(f"{path} has two columns named {twice}. Rename one.")


def _as_a_row(titles: list[str], path: Path) -> Reader:
    require_distinct_titles(titles, path)
    names = tuple(titles)
    return lambda cells, _: TableRow(names, cells)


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


def _time_text(cell: Any) -> str:
    return "" if cell is None else str(cell)


def _split(cell: Any, title: str, of_file: str | None, place: str, options: ReadOptions) -> str:
    """Return a row's split. A column such as `is_test` holds truth values.

    The name of a held-back file comes before a column that is not declared. A training file's does
    not, since some programs call every file `train` that they are given whole.
    """
    if of_file not in (None, "train") and not options.split_column:
        return of_file
    flagged, truth = split_in_name(title), category_key(cell)
    if flagged and truth in ("0", "1"):
        otherwise = "test" if flagged == "train" else "train"
        return flagged if truth == "1" else otherwise
    if split := split_in_name(str(cell)) or (None if options.split_column else of_file):
        return split
    problem = f"{place}: the split is {cell!r:.40}. Use train, validation or test."
    if options.is_the_data and not options.split_column:
        ignoring = choices({adding("ignore_columns", title, options): "it holds no splits"})
        problem = f"{problem} Or leave the column out. {ignoring}"
    raise CalibrantError(problem)
