"""Finds files of a log that repeat each other's rows, or that cover the same time.

A repeated row is no new evidence. A dump that overlaps another begins with rows of that other, so
only each file's first rows need to be remembered.
"""

from collections import defaultdict
from contextlib import suppress
from itertools import pairwise
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.export.monitoring.columns import LogFile, texts_of
from calibrant.io.tables.times import read_times

FIRST_ROWS = 5


class Overlaps:
    def __init__(self, files: list[LogFile]) -> None:
        self._files = files
        # By an input's name: the files that begin with it, each with the rest of that row.
        self._firsts: dict[str, list[tuple[LogFile, tuple[str, ...]]]] = defaultdict(list)
        self._repeats: dict[tuple[LogFile, LogFile], set[str]] = defaultdict(set)
        self._spans: dict[LogFile, list[str]] = {}
        for file in files if len(files) > 1 else ():
            names = file.find("input", "id")
            _, columns = next(file.table.batches(), ((), []))
            if names is not None and columns:
                for at, name in enumerate(texts_of(columns[names])[:FIRST_ROWS]):
                    self._firsts[name].append((file, _rest(file, columns, at)))

    def add(self, file: LogFile, columns: list[Any]) -> None:
        if file.time is not None and len(self._files) > 1:
            times = [each for each in texts_of(columns[file.time]) if each.strip()]
            if times:
                self._spans[file] = [self._spans.get(file, times)[0], times[-1]]
        names = file.find("input", "id")
        if names is None or not self._firsts:
            return
        for at, name in enumerate(texts_of(columns[names])):
            for other, rest in self._firsts.get(name, ()):
                if other is not file and any(rest) and rest == _rest(file, columns, at):
                    self._repeats[file, other].add(name)
                    if len(self._repeats[file, other]) == FIRST_ROWS:
                        raise CalibrantError(
                            f"{other.path} repeats rows of {file.path}, which would count twice. "
                            "Give each row once: of dumps that grow, only the latest."
                        )

    def notes(self) -> list[str]:
        for (one, (_, end)), (other, (start, _)) in pairwise(self._spans.items()):
            with suppress(CalibrantError):
                ends, starts = read_times([end, start], [end, start])
                if starts < ends:
                    return [
                        f"{one.path} and {other.path} overlap in time, and are read one after the "
                        "other. For true dates, merge them in the order of time."
                    ]
        return []


def _rest(file: LogFile, columns: list[Any], row: int) -> tuple[str, ...]:
    """A row's confidence and time, which tell it from another day's row of the same name."""
    return tuple("" if at is None else str(columns[at][row]) for at in (file.confidence, file.time))
