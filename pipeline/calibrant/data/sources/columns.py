"""Finds the columns of a user's table that hold the samples, labels, splits, groups and times.

They are known by their usual names. Where two columns could be meant, the user must say which.
"""

from collections.abc import Sequence

from calibrant.data.groups import GroupColumnError
from calibrant.data.sources.candidates import is_outcome_name, possible_labels, possible_texts
from calibrant.data.sources.declared_keys import LISTS_OF_COLUMNS
from calibrant.data.sources.questions import choices, quoted
from calibrant.data.sources.records import FirstTable, ReadOptions
from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import as_number, find_column, plain_name
from calibrant.io.tables.ids import is_row_name
from calibrant.io.tables.labels import LABEL_NAMES
from calibrant.io.tables.table import Table
from calibrant.messages import nearest, summarize_names

IMAGE_NAMES = ("image", "img")
TEXT_NAMES = ("text", "sentence", "review", "content", "document", "message", "abstract")
PATH_NAMES = ("path", "file", "filename", "file_name", "filepath", "image_path", "image_id")
PLAIN_LABELS = LABEL_NAMES[:3]  # beside one of these, a `category` is something else
OTHER_TEXTS = ("question", "premise", "hypothesis")  # one half of a pair of texts
MOST_CHOICES = 6
MOST_WORDS_IN_A_NAME = 4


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
            lines = _text_choices(table, sorted(rivals), options)
            raise CalibrantError(f"{table.path}: several columns could hold the texts. {lines}")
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
        lines = _choices(table, "label", dict.fromkeys(sorted(rivals), "the labels"), options)
        raise CalibrantError(f"{table.path}: several columns could hold the labels. {lines}")
    if not rivals:
        return _required(table, "label", options, None, LABEL_NAMES)
    if options.modality in ("point", "text") and options.is_the_data:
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
    is_an_input = plain_name(title) in map(plain_name, options.columns or ())
    return is_an_input or any(options.lists(key, title) for key in LISTS_OF_COLUMNS)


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


def _free_columns(table: Table, options: ReadOptions) -> list[int]:
    """Return the columns that are no row's number, and that no key gives a role."""
    roles = ("split", options.split_column, options.group_column, options.time_column)
    taken = {plain_name(str(name)) for name in roles if name}
    return [
        at
        for at, title in enumerate(table.header)
        if (title or not any(table.header))
        and not (is_row_name(title) or _is_listed(title, options) or plain_name(title) in taken)
    ]


def _require_no_input(table: Table, at: int, options: ReadOptions) -> None:
    """Ask about a column such as `class` or `target`, if another may hold the labels instead.

    Inputs have those names too: a ticket has a class, and a product a category.
    """
    columns, name = _free_columns(table, options), plain_name(table.header[at])
    if at not in columns:
        return
    others = [each for each in columns if each != at]
    is_a_row = options.modality == "point"
    # Labels usually come last, or else first. A `category` is too often an input for the latter.
    if at == columns[-1] or (at == columns[0] and is_a_row and name != "category"):
        suspects = []
    elif is_a_row and name in ("class", "category", "y"):
        suspects = others
    else:
        suspects = others[-1:]
    suspects = [each for each in others if each in suspects or is_outcome_name(table.header[each])]
    if name == "y" and is_a_row and find_column(table.header, ("x",)):
        doubt = "stands beside an x, and may be a coordinate."
    elif possible_labels(table, suspects):
        doubt = "may be an input, since another column could hold the labels."
    else:
        return
    lines = _label_choices(table, options, named=at)
    raise CalibrantError(f"{table.path}: the column {table.header[at]} {doubt} {lines}")


def _label_choices(table: Table, options: ReadOptions, named: int | None = None) -> str:
    """Offer the columns that could hold the labels, and in any case the one `named` like them."""
    found = possible_labels(table, _free_columns(table, options))
    meanings = {at: f"the classes are {summarize_names(own):.60}" for at, own in found.items()}
    offered = dict(list(meanings.items())[:MOST_CHOICES])
    if named is not None:
        offered[named] = meanings.get(named, "each of its values is a class")
    return _choices(table, "label", offered, options)


def _text_choices(table: Table, columns: list[int], options: ReadOptions) -> str:
    """Offer these columns for the texts. If the labels are unknown too, ask for both at once."""
    lines = _choices(table, "text", dict.fromkeys(columns[:MOST_CHOICES], "the texts"), options)
    if len(columns) > 1:
        lines = f"Only one text is read, so join a pair of texts in one column. {lines}"
    has_labels = options.label_column or find_column(table.header, LABEL_NAMES)
    if options.labelled and not has_labels:
        lines += f"\nAlso, no column is named label. {_label_choices(table, options)}"
    return lines


def _choices(table: Table, what: str, meanings: dict[int, str], options: ReadOptions) -> str:
    """Return the end of a question, with a line to copy for each column in `meanings`."""
    names = {quoted(table.header[at] or at + 1): meaning for at, meaning in meanings.items()}
    if not names:
        return f"Name the right column in {_key(what, options)}."
    if not options.key:
        return "Add one of these:" + "".join(f"\n  --{what}-column {name}" for name in names)
    return choices({f"{what}_column: {name}": text for name, text in names.items()}, options.key)


def _key(what: str, options: ReadOptions) -> str:
    return f"{options.key}.{what}_column" if options.key else f"--{what}-column"


def _required(
    table: Table, what: str, options: ReadOptions, chosen: str | int | None, usual: tuple[str, ...]
) -> int:
    """Find the `chosen` column, by name or else by position from 1, or one with a usual name."""
    where, first = _key(what, options), options.first_table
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
    raise _not_found(table, what, options, chosen, usual)


def _not_found(
    table: Table, what: str, options: ReadOptions, chosen: str | int | None, usual: tuple[str, ...]
) -> CalibrantError:
    if any(table.header):
        problem = (
            f"{table.path} needs a column named {chosen or ' or '.join(usual[:3])}. It has: "
            f"{', '.join(table.titles):.300}."
        )
        if any(map(_may_be_a_value, table.header)):
            problem += " If that row is a sample, add a header above it."
    else:
        problem = (
            f"{table.path}: no header was found. Add a first row that names the columns, or give "
            f"a column's position, from 1 to {len(table.header)}."
        )
    if chosen:
        advice = f"{_choices(table, what, {}, options)} {nearest(chosen, table.titles)}"
    elif what == "label":
        advice = _label_choices(table, options)
    else:
        texts = possible_texts(table, _free_columns(table, options))
        if options.key and not texts:
            problem += " For a table of numbers and categories, use the preset own-table."
        advice = _text_choices(table, texts, options)
    return CalibrantError(f"{problem} {advice}")


def _may_be_a_value(title: str) -> bool:
    return as_number(title) is not None or len(title.split()) > MOST_WORDS_IN_A_NAME


def _position(chosen: str | int | None, header: Sequence[str]) -> int | None:
    """Return the index of the column that `chosen` counts to, unless a column has that name."""
    if not str(chosen).isdecimal() or str(chosen) in header:
        return None
    position = int(str(chosen))
    return position - 1 if 0 < position <= len(header) else None
