"""Finds the columns of a user's table that hold the samples, labels, groups and times.

They are known by their usual names. Where two columns could be meant, the user must say which.
"""

from calibrant.data.groups import GroupColumnError
from calibrant.data.sources.records import ReadOptions
from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import find_column, plain_name
from calibrant.io.tables.labels import LABEL_NAMES
from calibrant.io.tables.table import Table
from calibrant.messages import nearest

IMAGE_NAMES = ("image", "img")
TEXT_NAMES = ("text", "sentence", "review", "content", "document", "message", "abstract")
PATH_NAMES = ("path", "file", "filename", "file_name", "filepath", "image_path", "image_id")
PLAIN_LABELS = LABEL_NAMES[:3]  # beside one of these, a `category` is something else


def header_names(options: ReadOptions) -> list[str]:
    """Return the names by which a table's header is recognised."""
    declared = [options.text_column, options.label_column]
    declared += [options.group_column, options.time_column]
    chosen = filter(None, [*declared, *(options.columns or ())])
    return [*TEXT_NAMES, *IMAGE_NAMES, *PATH_NAMES, *LABEL_NAMES, *map(str, chosen)]


def named_column(table: Table, names: tuple[str, ...]) -> int | None:
    found = find_column(table.header, names)
    if found and table.header.count(found) > 1:
        raise CalibrantError(f"{table.path} has two columns named {found}. Rename one.")
    return None if found is None else table.header.index(found)


def input_column(table: Table, options: ReadOptions, also: tuple[str, ...]) -> int:
    return _required(table, "text", options, options.text_column, also + TEXT_NAMES)


def label_column(table: Table, options: ReadOptions, others: list[int] | None = None) -> int:
    """In a table without a header, `others` are the columns that could hold the labels."""
    if not options.label_column and not find_column(table.header, PLAIN_LABELS):
        named = [at for at, name in enumerate(table.header) if plain_name(name) in LABEL_NAMES]
        rivals = named or others or []
        if len(rivals) == 1:
            return rivals[0]
        if rivals:
            choices = (table.header[at] or at + 1 for at in rivals[:6])
            raise CalibrantError(
                f"{table.path}: several columns could hold the labels. Add one of these to "
                "params.yaml:\n" + "\n".join(f"  {options.key}.label_column: {c}" for c in choices)
            )
    return _required(table, "label", options, options.label_column, LABEL_NAMES)


def group_column(table: Table, options: ReadOptions) -> int | None:
    if not options.group_column:
        return None
    try:
        return _required(table, "group", options, options.group_column, ())
    except CalibrantError as error:
        raise GroupColumnError(str(error)) from error


def time_column(table: Table, options: ReadOptions) -> int | None:
    """Return the declared column of times. The data of `--certify-on` need not have it."""
    chosen = options.time_column
    if chosen and options.certifies:
        return named_column(table, (str(chosen),))
    return _required(table, "time", options, chosen, ()) if chosen else None


def _required(
    table: Table, what: str, options: ReadOptions, chosen: str | int | None, usual: tuple[str, ...]
) -> int:
    """Find the `chosen` column, by name or else by position from 1, or one with a usual name."""
    found = named_column(table, (str(chosen),) if chosen else usual)
    if found is None and str(chosen).isdecimal() and 0 < int(chosen or 0) <= len(table.header):
        found = int(chosen or 0) - 1
    if found is not None:
        return found
    where = f"{options.key}.{what}_column" if options.key else f"--{what}-column"
    if not any(table.header):
        raise CalibrantError(
            f"{table.path} has no header. Add a first row that names the columns, or set {where} "
            "to the column's position, from 1."
        )
    advice = ""
    if chosen:
        advice = f" {nearest(chosen, filter(None, table.header))}"
    elif what == "text" and options.key:
        advice = " For a table of numbers and categories, use the preset own-table."
    raise CalibrantError(
        f"{table.path} needs a column named {chosen or ' or '.join(usual[:3])}. It has: "
        f"{', '.join(table.titles):.300}. If that row is a sample, the table has no header. Name "
        f"the right column in {where}.{advice}"
    )
