"""Finds the columns of a user's table that hold the samples, labels, splits, groups and times.

They are known by their usual names. Where two columns could be meant, the user must say which.
"""

from collections.abc import Sequence

from calibrant.data.groups import GroupColumnError
from calibrant.data.sources.questions import quoted
from calibrant.data.sources.records import FirstTable, ReadOptions
from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import find_column, plain_name
from calibrant.io.tables.ids import is_row_name
from calibrant.io.tables.labels import LABEL_NAMES
from calibrant.io.tables.table import Table
from calibrant.messages import nearest, summarize_names

IMAGE_NAMES = ("image", "img")
TEXT_NAMES = ("text", "sentence", "review", "content", "document", "message", "abstract")
PATH_NAMES = ("path", "file", "filename", "file_name", "filepath", "image_path", "image_id")
PLAIN_LABELS = LABEL_NAMES[:3]  # beside one of these, a `category` is something else
# In a table of numbers and categories, these are the names of inputs too, such as a ticket's class.
DOUBTFUL_LABELS = ("class", "category", "y")
OTHER_TEXTS = ("question", "premise", "hypothesis")  # one half of a pair of texts
MOST_CHOICES = 6


class OtherColumnsError(CalibrantError):
    """A table of a folder has other columns than the first."""


class NoLabelsError(OtherColumnsError):
    """A table of a folder has the first one's columns, but not its labels."""


def header_names(options: ReadOptions) -> list[str]:
    """Return the names by which a table's header is recognised."""
    declared = [options.text_column, options.label_column]
    declared += [options.group_column, options.time_column, options.split_column]
    declared += [*options.ignore_columns, *options.category_columns, *options.number_columns]
    chosen = filter(None, [*declared, *(options.columns or ())])
    return [*TEXT_NAMES, *IMAGE_NAMES, *PATH_NAMES, *LABEL_NAMES, *map(str, chosen)]


def named_column(table: Table, names: tuple[str, ...]) -> int | None:
    found = find_column(table.header, names)
    if found and table.header.count(found) > 1:
        raise CalibrantError(f"{table.path} has two columns named {found}. Rename one.")
    return None if found is None else table.header.index(found)


def require_the_first_tables_width(table: Table, options: ReadOptions) -> None:
    """Without a header, a position means the same in two files only if they are equally wide."""
    first = options.first_table
    if not first or (any(first.header) and any(table.header)):
        return
    if len(first.header) != len(table.header):
        raise OtherColumnsError(
            f"{table.path} has {len(table.header)} columns and {first.path} {len(first.header)}, "
            "and there are no names to match them by."
        )


def input_column(table: Table, options: ReadOptions, also: tuple[str, ...]) -> int:
    if not options.text_column and not find_column(table.header, (*also, "text")):
        rivals = _with_names(table, options, (*TEXT_NAMES, *OTHER_TEXTS))
        if len(rivals) > 1:
            raise _question("several columns could hold the texts.", table, "text", rivals, options)
        if rivals and plain_name(table.header[rivals[0]]) in TEXT_NAMES:
            return rivals[0]
    return _required(table, "text", options, options.text_column, also + TEXT_NAMES)


def label_column(table: Table, options: ReadOptions, others: list[int] | None = None) -> int:
    """In a table without a header, `others` are the columns that could hold the labels."""
    first = options.first_table
    if first and first.label_title and any(table.header):
        return _labels_as_in(first, table)
    if options.label_column:
        return _required(table, "label", options, options.label_column, ())
    if plain := _with_names(table, options, PLAIN_LABELS):
        return named_column(table, tuple(table.header[at] for at in plain)) or 0
    rivals = _with_names(table, options, LABEL_NAMES) or others or []
    if len(rivals) > 1:
        raise _question("several columns could hold the labels.", table, "label", rivals, options)
    if not rivals:
        return _required(table, "label", options, None, LABEL_NAMES)
    if options.modality == "point" and options.is_the_data:
        _require_no_input(table, rivals[0], options)
    return rivals[0]


def split_column(table: Table, options: ReadOptions, is_needed: bool) -> int | None:
    """Return the declared column of splits, or else the one named `split`, if no key lists it."""
    if chosen := options.split_column:
        if is_needed:
            return _required(table, "split", options, chosen, ())
        return named_column(table, (str(chosen),))
    return None if _is_listed("split", options) else named_column(table, ("split",))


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


def _with_names(table: Table, options: ReadOptions, names: tuple[str, ...]) -> list[int]:
    """Return the columns with these names, in the names' order, except those that a key lists."""
    plain = [plain_name(title) for title in table.header]
    usable = [name for name in names if not _is_listed(name, options)]
    return [at for name in usable for at, title in enumerate(plain) if title == name]


def _is_listed(title: str, options: ReadOptions) -> bool:
    """Whether a column is known to be an input or unused, and so has no other role."""
    keys = ("ignore_columns", "category_columns", "number_columns")
    is_an_input = plain_name(title) in map(plain_name, options.columns or ())
    return is_an_input or any(options.lists(key, title) for key in keys)


def _labels_as_in(first: FirstTable, table: Table) -> int:
    """Find the first table's labels by name. In its absence, another column must not stand in."""
    known = set(map(plain_name, first.header))
    further = [title for title in table.header if title and plain_name(title) not in known]
    renamed = [title for title in further if plain_name(title) in LABEL_NAMES]
    found = named_column(table, (first.label_title, *renamed))
    if found is not None:
        return found
    problem = f"{table.path} has no column {first.label_title}, the labels of {first.path}."
    if further := [title for title in further if not is_row_name(title)]:
        raise OtherColumnsError(f"{problem} Only it has {summarize_names(further)}.")
    raise NoLabelsError(problem)


def _require_no_input(table: Table, at: int, options: ReadOptions) -> None:
    """Ask about a column such as `class` that stands among the inputs, and not at either end."""
    roles = ("split", options.split_column, options.group_column, options.time_column)
    others = {plain_name(str(name)) for name in roles if name}
    columns = [
        position
        for position, title in enumerate(table.header)
        if title
        and not (is_row_name(title) or _is_listed(title, options) or plain_name(title) in others)
    ]
    name = plain_name(table.header[at])
    if name in DOUBTFUL_LABELS and at in columns[1:-1]:
        doubt = f"the column {table.header[at]} stands among the inputs, and may be one of them."
        raise _question(doubt, table, "label", [at, columns[-1], columns[0]], options)


def _question(
    doubt: str, table: Table, what: str, rivals: list[int], options: ReadOptions
) -> CalibrantError:
    names = [quoted(table.header[at] or at + 1) for at in sorted(rivals)[:MOST_CHOICES]]
    if not options.key:
        lines = "".join(f"\n  --{what}-column {name}" for name in names)
        return CalibrantError(f"{table.path}: {doubt} Add one of these:{lines}")
    lines = "".join(f"\n  {options.key}.{what}_column: {name}" for name in names)
    return CalibrantError(f"{table.path}: {doubt} Add one of these to params.yaml:{lines}")


def _required(
    table: Table, what: str, options: ReadOptions, chosen: str | int | None, usual: tuple[str, ...]
) -> int:
    """Find the `chosen` column, by name or else by position from 1, or one with a usual name."""
    where = f"{options.key}.{what}_column" if options.key else f"--{what}-column"
    first = options.first_table
    if first and any(table.header) and (position := _position(chosen, first.header)) is not None:
        # Another file may order its columns differently, so a position counts in the first.
        chosen = first.header[position] or chosen
    found = named_column(table, (str(chosen),) if chosen else usual)
    if found is None:
        found = _position(chosen, table.header)
    if found is not None:
        if what in ("label", "text") and options.lists("ignore_columns", table.titles[found]):
            raise CalibrantError(
                f"params.yaml: data.ignore_columns: {table.titles[found]} holds the {what}s. "
                f"Remove it from that list, or name another column in {where}."
            )
        return found
    if options.labelled and table.header == [""]:
        raise CalibrantError(
            f"{table.path}: only one column was found. Save it as CSV, with a header, and with the "
            "labels in a column of their own."
        )
    if str(chosen).isdecimal():
        raise CalibrantError(
            f"{where} is {chosen}, but the columns of {table.path} end at {len(table.header)}."
        )
    if not any(table.header):
        raise CalibrantError(
            f"{table.path}: no header was found. Add a first row that names the columns, or set "
            f"{where} to the column's position, from 1 to {len(table.header)}."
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


def _position(chosen: str | int | None, header: Sequence[str]) -> int | None:
    """Return the index of the column that `chosen` counts to, unless a column has that name."""
    if not str(chosen).isdecimal() or str(chosen) in header:
        return None
    position = int(str(chosen))
    return position - 1 if 0 < position <= len(header) else None
