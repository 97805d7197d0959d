"""Refuses a key of `data` that the data gives no way to honour, so that none is passed over."""

from pathlib import Path

from calibrant.data.pictures import Picture
from calibrant.data.sources.records import ReadOptions, Records, TableRow
from calibrant.errors import SettingError
from calibrant.io.tables.cells import plain_name
from calibrant.messages import nearest

LISTS_OF_COLUMNS = ("ignore_columns", "category_columns", "number_columns")


def require_keys_honoured(path: Path, found: Records, options: ReadOptions) -> None:
    sample = found.records[0].value
    has_validation = any(record.split == "validation" for record in found.records)
    is_a_row, is_a_picture = isinstance(sample, TableRow), isinstance(sample, Picture)
    has_folders = path.is_dir() and not found.first_table
    no_inputs = "the samples are no rows of numbers and categories"
    # For each key: whether the data has what it needs, and what to say if it has not.
    needs = {
        "ignore_files": (path.is_dir(), "there are no files to choose from"),
        "text_column": (isinstance(sample, str), "the study's models read no texts"),
        "class_folder": (is_a_picture and has_folders, "no folders give the classes"),
        "split_column": (bool(found.titles), "the labels come from no table"),
        "ignore_columns": (bool(found.titles) or is_a_picture, "the data has no named columns"),
        "category_columns": (is_a_row, no_inputs),
        "number_columns": (is_a_row, no_inputs),
    }
    for key, (is_met, problem) in needs.items():
        if getattr(options, key) and not is_met:
            raise SettingError(f"data.{key}", f"in {path}, {problem}. Remove the key.")
    if options.validation_split == "own" and not has_validation:
        raise SettingError("data.validation_split", f"{path} has no validation split of its own.")
    if found.titles:
        _require_listed_columns(found.titles, options)


def _require_listed_columns(titles: set[str], options: ReadOptions) -> None:
    known = set(map(plain_name, titles))
    for key in LISTS_OF_COLUMNS:
        for name in getattr(options, key):
            if plain_name(name) not in known:
                problem = f"there is no column '{name}'. {nearest(name, titles)}"
                raise SettingError(f"data.{key}", problem)
    for name in options.number_columns:
        if options.lists("category_columns", name):
            raise SettingError("data.number_columns", f"data.category_columns lists '{name}' too.")
