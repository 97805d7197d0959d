"""Reads the tables of a folder as one data set. `split_files.py` says which they are."""

from dataclasses import replace
from pathlib import Path

from calibrant.data.sources.columns import NoLabelsError, OtherColumnsError
from calibrant.data.sources.data_files import read_file
from calibrant.data.sources.records import ReadOptions, Records, TableRow, not_read
from calibrant.data.sources.split_files import are_confirmed, ask_for_files, choose_files
from calibrant.errors import CalibrantError
from calibrant.io.objections.splits import repeats_rows


def read_table_folder(
    folder: Path, tables: list[Path], files: list[Path], options: ReadOptions
) -> Records:
    """Read those of the `tables` that hold a split. The rest of the `files` are listed in a note.

    Test files without the column of labels, as competitions give them, are left out.
    """
    chosen = choose_files(folder, tables, options)
    merged, parts = Records(), dict[str | None, list[int]]()
    for split in chosen:
        try:
            parts[split] = _read_split(folder, chosen[split], split, options, merged)
        except OtherColumnsError as error:
            is_unlabelled = isinstance(error, NoLabelsError) and split == "test"
            has_rows = any(record.split == split for record in merged.records)
            if has_rows or not options.is_the_data or split in (None, "train"):
                raise
            if not is_unlabelled or options.is_built_in:
                problem = f"{error} Correct that, or leave the file out."
                raise ask_for_files(problem, folder, chosen[split], [[]], options) from error
            merged.notes += not_read([str(file) for file in chosen[split]], "no labels")
    if repeats_rows(parts):
        files = [file for each in chosen.values() for file in each]
        problem = (
            f"{folder}: the splits have largely the same rows, as the folds of a cross-validation "
            "do together. List all but one fold in ignore_files, or confirm the files."
        )
        raise ask_for_files(problem, folder, files, [files], options)
    if "train" in options.splits:
        used = {file for each in chosen.values() for file in each}
        merged.notes += not_read([str(f) for f in files if f not in used], "no part of a split")
    return merged


def _read_split(
    folder: Path, files: list[Path], split: str | None, options: ReadOptions, merged: Records
) -> list[int]:
    """Add a split to `merged`. If it has several parts, return the digests of its distinct rows."""
    rows_by_file: dict[Path, list[int]] = {}
    for file in files:
        found = read_file(file, split, replace(options, first_table=merged.first_table))
        if len(files) > 1 and not are_confirmed(files, options):
            rows_by_file[file] = _row_digests(found)
        _merge(merged, found, folder)
    if pair := repeats_rows(rows_by_file):
        problem = f"{pair[0]} and {pair[1]} have largely the same rows."
        alternatives = [[file for file in files if file != copy] for copy in reversed(pair)]
        raise ask_for_files(problem, folder, files, [*alternatives, files], options)
    return list({row for rows in rows_by_file.values() for row in rows})


def _row_digests(found: Records) -> list[int]:
    """Return a number for each text or row of a table. Images and arrays get none."""
    values = (record.value for record in found.records)
    return [
        hash(str(value.cells) if isinstance(value, TableRow) else value)
        for value in values
        if isinstance(value, str | TableRow)
    ]


def _merge(merged: Records, more: Records, folder: Path) -> None:
    if any(ours != theirs for ours, theirs in zip(merged.classes, more.classes, strict=False)):
        raise CalibrantError(f"{folder}: the training and test files list different classes.")
    for label in merged.named.keys() & more.named.keys():
        if merged.named[label] != more.named[label]:
            raise CalibrantError(f"{folder}: the files give the label {label} different names.")
    merged.classes = max(merged.classes, more.classes, key=len)
    merged.records += more.records
    merged.notes += more.notes
    merged.understood += more.understood
    merged.named |= more.named
    merged.spellings |= more.spellings
    merged.titles |= more.titles
    merged.first_table = merged.first_table or more.first_table
    merged.is_parquet = more.is_parquet
