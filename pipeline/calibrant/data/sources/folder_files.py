"""Lists the files of a user's folder, without what systems leave there or `ignore_files` names."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from calibrant.data.sources.records import ReadOptions
from calibrant.errors import CalibrantError, SettingError
from calibrant.io.objections.folders import Objection

ADD_ONE = "Add one of these to params.yaml:"
# Folders of thumbnails, deleted files and old versions that file servers and systems keep.
SYSTEM_FOLDERS = {
    *("__macosx", "__pycache__", "lost+found", "network trash folder", "temporary items"),
    *("$recycle.bin", "recycler", "system volume information"),
    *("@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "@__thumb", "~snapshot"),
}


@dataclass(frozen=True)
class FolderFiles:
    """What lies below `folder`. `confirmed` are the files that a pattern with `!` keeps."""

    folder: Path
    files: list[Path]
    links: list[Path]
    ignored: list[Path]
    confirmed: set[Path]


def files_below(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the files, and apart the links to folders, behind which DVC would see no change."""

    def refuse(error: OSError) -> None:
        raise CalibrantError(f"{error.filename} cannot be read: {error.strerror}.")

    files, links = [], []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not _is_litter(name)]
        links += [Path(parent, name) for name in folders if Path(parent, name).is_symlink()]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(files), sorted(links)


def list_folder(folder: Path, options: ReadOptions) -> FolderFiles:
    """List a folder under the patterns of `ignore_files`, which are written as in .gitignore."""
    files, links = files_below(folder)
    if not options.ignore_files:
        return FolderFiles(folder, files, links, ignored=[], confirmed=set())
    names = {file: file.relative_to(folder).as_posix() for file in files}
    names |= {link: f"{link.relative_to(folder).as_posix()}/" for link in links}
    key = f"{options.key}.ignore_files"
    try:
        patterns = GitIgnoreSpec.from_lines(options.ignore_files)
    except ValueError as error:
        raise SettingError(key, f"{error}. Write patterns as in .gitignore.") from error
    # The data of --certify-on is another folder than the one that the patterns were written for.
    if not options.certifies:
        for pattern in options.ignore_files:
            alone = GitIgnoreSpec.from_lines([pattern.removeprefix("!")])
            if not any(map(alone.match_file, names.values())):
                raise SettingError(key, f"'{pattern}' matches no file in {folder}.")
    # True for a file that is left out, False for one that is kept by name, and else None.
    is_ignored = {path: patterns.check_file(name).include for path, name in names.items()}
    return FolderFiles(
        folder,
        files=[file for file in files if not is_ignored[file]],
        links=[link for link in links if not is_ignored[link]],
        ignored=[file for file in files if is_ignored[file]],
        confirmed={file for file in files if is_ignored[file] is False},
    )


def _is_litter(folder_name: str) -> bool:
    return folder_name.startswith(".") or folder_name.casefold() in SYSTEM_FOLDERS


def ignoring(options: ReadOptions, patterns: Sequence[str], meaning: str) -> str:
    """Return the line of params.yaml that adds these patterns, for the end of a question."""
    listed = json.dumps([*options.ignore_files, *patterns], ensure_ascii=False)
    return f"\n  {options.key}.ignore_files: {listed}   # {meaning}"


def question(folder: Path, objection: Objection, options: ReadOptions) -> CalibrantError:
    """Return the error that states an objection, with a line to copy for each answer."""
    lines = ignoring(options, objection.patterns, "leave them out")
    if objection.instead:
        lines += ignoring(options, objection.instead, "leave the others out")
    lines += ignoring(options, [f"!{each}" for each in objection.patterns], "read them too")
    return CalibrantError(f"{folder}: {objection.seen} {ADD_ONE}{lines}")
