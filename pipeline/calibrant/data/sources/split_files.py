"""Decides by their names which files of a folder hold each split.

A folder often has more than the data: a sample submission, a copy, another version. Where the names
leave a doubt, the user is asked for `ignore_files`.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from calibrant.data.sources.columns import header_names
from calibrant.data.sources.data_files import TABLE_SUFFIXES, sample_format, with_suffix
from calibrant.data.sources.questions import choices, listing
from calibrant.data.sources.records import ReadOptions
from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import find_column, name_in_words, plain_name
from calibrant.io.tables.labels import LABEL_NAMES
from calibrant.io.tables.reading import TABLE_FORMATS, open_table
from calibrant.io.tables.split_names import split_in_name
from calibrant.messages import summarize_names

# The endings of UCI's, Weka's and fastText's files, and of Hugging Face's `save_to_disk`.
OLDER_SUFFIXES = (
    *(".data", ".dat", ".tab", ".arff", ".arrow", ".train", ".valid", ".dev", ".test"),
    *(".tra", ".tes", ".trn", ".tst"),
)
LAST_RESORT_SUFFIXES = (".json", ".txt")
# The names of files that go with a data set, and hold no samples.
COMPANION = re.compile(
    r"(.*_)?(submissions?|readme|licen[cs]e|citation|changelog|requirements)(_.*)?"
    r"|(.*_)?(dictionary|codebook|descriptions?|metadata|schema|variables|predictions|preds)"
    r"|labels?_?(map|mapping|names)|class(es|_names|_map|_mapping)|id2label|label2id"
    r"|dataset_(infos?|dict)|state"
)
# These words mark a copy or a version of a file, and not a further part of it.
VERSION = re.compile(
    r".*\(\d+\).*|(.*_)?(copy|backup|bak|old|new|final|orig|original|raw|clean|cleaned|processed"
    r"|preprocessed|scaled|encoded|balanced|augmented|full|all|small|sample|subset|(v|version|fold)"
    r"_?\d+)(_.*)?"
)
LABEL_FILE = re.compile(r"(.*_)?(y|labels?|targets?)(_.*)?|ytrain")
NUMBER_OR_HASH = re.compile(r"[0-9a-f]{8}[0-9a-f-]*|\d+")
SHARD = re.compile(r"-(\d+)-of-(\d+)")
WILDCARD = re.compile(r"[][*?\\]")
MOST_CHOICES = 4
BySplit = dict[str | None, list[Path]]  # None stands for the files whose names say no split


def find_tables(files: list[Path]) -> list[Path]:
    """Return the files that may hold samples. Rarer endings count only if no usual one is there."""
    # If the folder has nothing else, a name such as `job_descriptions.csv` is the data's own.
    samples = [file for file in files if not _is_companion(file)] or files
    for suffixes in (TABLE_SUFFIXES, OLDER_SUFFIXES, LAST_RESORT_SUFFIXES):
        if found := with_suffix(samples, *suffixes):
            return found
    return []


def files_by_split(folder: Path, files: list[Path]) -> BySplit:
    """A file's own name gives its split. A folder's does only where the file's names none."""
    found: BySplit = {}
    for file in files:
        named = map(split_in_name, reversed(file.relative_to(folder).parts))
        found.setdefault(next(filter(None, named), None), []).append(file)
    return found


def choose_files(folder: Path, tables: list[Path], options: ReadOptions) -> BySplit:
    """Return the files to read for each split, with the training files first."""
    tables = _without_other_formats(tables)
    found = files_by_split(folder, tables)
    if set(found) == {None} or (len(tables) == 1 and _is_named_by_chance(tables[0], folder)):
        found = {None: tables}
    elif "train" not in found:
        # UCI has `adult.data` beside `adult.test`.
        others = found.get(None, [])
        confirmed = [file for file in others if file in options.confirmed_files]
        found["train"] = confirmed or with_suffix(others, ".data")
    chosen = {split: found.get(split, []) for split in _splits_to_read(found, options)}
    if not all(chosen.values()):
        problem = (
            f"{folder} has no file with `train` in its name, as a word and without `test`. "
            "It has: "
            f"{summarize_names(_names(tables, folder), 10)}."
        )
        lines = {
            _answer([], [file], folder, options): "it is the training data"
            for file in found.get(None, [])[:MOST_CHOICES]
        }
        raise CalibrantError(f"{problem} {choices(lines, options.key)}" if lines else problem)
    _require_one_data_set(folder, chosen, options)
    for files in chosen.values():
        _require_all_shards(files)
    return chosen


def are_confirmed(files: list[Path], options: ReadOptions) -> bool:
    return all(file in options.confirmed_files for file in files)


def ask_for_files(
    problem: str,
    folder: Path,
    files: list[Path],
    alternatives: list[list[Path]],
    options: ReadOptions,
) -> CalibrantError:
    """Return the question which of the `files` to read. Each alternative has some of them."""
    if options.certifies:
        return CalibrantError(f"{problem} Point the path at the file or folder that is meant.")
    lines = {}
    for kept in alternatives:
        left_out = [file for file in files if file not in kept]
        line = _answer(left_out, [] if left_out else kept, folder, options)
        lines[line] = f"read {summarize_names(_names(kept, folder), 2)}" if kept else "leave it out"
    return CalibrantError(f"{problem} {choices(lines, options.key)}")


def _answer(left_out: list[Path], kept: list[Path], folder: Path, options: ReadOptions) -> str:
    keeping = [f"!{pattern}" for pattern in _patterns(kept, folder)]
    return listing("ignore_files", [*options.ignore_files, *_patterns(left_out, folder), *keeping])


def _without_other_formats(tables: list[Path]) -> list[Path]:
    """Of `train.csv` and `train.parquet`, only the second is read."""
    parquet = with_suffix(tables, ".parquet")
    stems = {SHARD.split(_stem(file))[0] for file in parquet}
    return [file for file in tables if file.suffix == ".parquet" or _stem(file) not in stems]


def _is_named_by_chance(file: Path, folder: Path) -> bool:
    """Whether a folder's only table has a name such as `car_evaluation.csv`."""
    is_held_back = split_in_name(file.name) in ("validation", "test")
    return is_held_back and file.parent == folder and "_" in name_in_words(_stem(file))


def _splits_to_read(found: BySplit, options: ReadOptions) -> list[str | None]:
    if set(found) == {None}:
        return [None]
    held_back: list[str | None] = [split for split in ("validation", "test") if split in found]
    if "train" not in options.splits:
        return held_back[-1:] or ["train"]
    is_from_the_hub = with_suffix(found.get("test", []), ".parquet")
    if options.is_built_in and is_from_the_hub and options.validation_split is None:
        # The published figures were measured with a validation set cut from the training data.
        return ["train", "test"]
    return ["train", *held_back]


def _require_one_data_set(folder: Path, chosen: BySplit, options: ReadOptions) -> None:
    """Raise unless each split's files are parts of one table, and the splits lie side by side."""
    for split, files in chosen.items():
        if are_confirmed(files, options):
            continue
        parents = sorted({file.parent for file in files})
        if len(parents) > 1:
            _refuse_partitions(folder, files, options)
            problem = f"{parents[0]} and {parents[1]} both hold `{split or 'data'}` files."
            apart = [[file for file in files if file.parent == each] for each in parents]
            alternatives = [*apart[:MOST_CHOICES], files]
            raise ask_for_files(problem, folder, files, alternatives, options)
        if len(files) == 1 or _are_numbered_parts(files):
            continue
        if split in (None, "train"):
            _refuse_labels_apart(files, options)
        names = summarize_names(_names(files, folder))
        alternatives = [[file] for file in files[:MOST_CHOICES]]
        if len({_columns_of(file, options) for file in files}) > 1:
            problem = (
                f"{folder}: {names} have different columns. If one has the labels or further "
                "columns for another's rows, join them into one table. Or say which is the data."
            )
            raise ask_for_files(problem, folder, files, alternatives, options)
        if split is None or _may_be_versions(files):
            problem = f"{folder}: the names {names} do not show that these are parts of one table."
            raise ask_for_files(problem, folder, files, [*alternatives, files], options)
    (first, *_), *_ = chosen.values()
    for files in chosen.values():
        if _home(files[0], folder) != _home(first, folder) and not are_confirmed(files, options):
            problem = f"{files[0]} and {first} lie in different folders, and may not go together."
            raise ask_for_files(problem, folder, files, [files, []], options)


def _refuse_partitions(folder: Path, files: list[Path], options: ReadOptions) -> None:
    """Spark and Arrow move a column out of the files, into folders' names such as `year=2020`."""
    partitions = [part for part in _home(files[0], folder) if "=" in part]
    if not partitions:
        return
    columns = [part.partition("=")[0] for part in partitions]
    problem = (
        f"{folder} is partitioned by {summarize_names(columns)}, and folders' names are not read "
        "as a column. Save the data as one table."
    )
    if _has_labels(columns, options) and not _has_labels(_columns_of(files[0], options), options):
        raise CalibrantError(problem)
    problem += " Or read the files as they are."
    raise ask_for_files(problem, folder, files, [files], options)


def _refuse_labels_apart(files: list[Path], options: ReadOptions) -> None:
    """Refuse a pair such as `X_train.csv` and `y_train.csv`, of which neither can be read alone."""
    apart = [file for file in files if LABEL_FILE.fullmatch(name_in_words(_stem(file)))]
    others = [file for file in files if file not in apart]
    if not (apart and others and options.labelled):
        return
    if not any(_has_labels(_columns_of(file, options), options) for file in others):
        raise CalibrantError(
            f"{apart[0]} seems to hold the labels of {others[0].name}. Labels in a file of their "
            "own are not read, so join them into one table."
        )


def _has_labels(titles: Iterable[str], options: ReadOptions) -> bool:
    names = [str(options.label_column)] if options.label_column else LABEL_NAMES
    return find_column(titles, names) is not None


def _are_numbered_parts(files: list[Path]) -> bool:
    """Whether the names differ only in their numbers, as those of Spark's parts do."""
    names = {NUMBER_OR_HASH.sub("0", file.name) for file in files}
    if SHARD.search(files[0].name):
        return len(names) == 1
    is_counted = re.search(r"\(\d+\)|(^|[\W_])(v|version|fold)[\W_]?\d", files[0].name.lower())
    return len(names) == 1 and not is_counted


def _may_be_versions(files: list[Path]) -> bool:
    """Whether a name has a word such as `copy`, or merely goes on where another ends."""
    stems = sorted(name_in_words(_stem(file)) for file in files)
    goes_on = any(later.startswith(earlier) for earlier, later in pairwise(stems))
    return goes_on or any(map(VERSION.fullmatch, stems))


def _columns_of(file: Path, options: ReadOptions) -> tuple[str, ...]:
    """Return a table's sorted titles, or none for arrays and for a file that cannot be read."""
    with suppress(CalibrantError):
        if (kind := sample_format(file)) in TABLE_FORMATS:
            titles = open_table(file, kind, header_names(options)).titles
            return tuple(sorted(map(plain_name, titles)))
    return ()


def _require_all_shards(files: list[Path]) -> None:
    shards = {file: match for file in files if (match := SHARD.search(file.name))}
    counts = Counter((file.parent, shard[2]) for file, shard in shards.items())
    for file, shard in shards.items():
        found = counts[file.parent, shard[2]]
        if found != int(shard[2]):
            raise CalibrantError(
                f"{file} is one of {int(shard[2])} files, but {found} were found for its split. "
                "Point the path at a folder that holds exactly those."
            )


def _is_companion(file: Path) -> bool:
    return not split_in_name(file.name) and bool(COMPANION.fullmatch(name_in_words(_stem(file))))


def _home(file: Path, folder: Path) -> list[str]:
    """Return the folders that a file lies in, apart from those that are named after a split."""
    return [part for part in file.parent.relative_to(folder).parts if not split_in_name(part)]


def _stem(file: Path) -> str:
    return Path(file.name.removesuffix(".gz")).stem


def _names(files: list[Path], folder: Path) -> list[str]:
    return [file.relative_to(folder).as_posix() for file in files]


def _patterns(files: list[Path], folder: Path) -> list[str]:
    """Return the files as .gitignore would name them, if they are many in one pattern."""
    names = [WILDCARD.sub(r"\\\g<0>", name) for name in _names(files, folder)]
    if len(names) > MOST_CHOICES:
        below = "/*" * (len(Path(names[0]).parts) - 1)
        start = os.path.commonprefix(names)  # noqa: RUF071 (letters are meant, and not folders)
        for pattern in (f"{start}*{files[0].suffix}", f"*{below}{files[0].suffix}"):
            if {*folder.glob(pattern)} == {*files}:
                return [f"/{pattern}"]
    return [f"/{name}" for name in names]
