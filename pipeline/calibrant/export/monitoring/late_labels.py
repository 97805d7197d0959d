"""Labels that arrive in files of their own, and are joined to the log by the inputs' names.

Only a digest of each name is kept, so a label takes some 20 bytes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.export.monitoring.columns import LogFile, Meanings, coded, texts_of
from calibrant.export.monitoring.rows import NO_LABEL
from calibrant.export.monitoring.tally import Tally
from calibrant.io.tables.cells import without_apostrophe

NAMES = ("input", "id", "file", "path", "filename", "name")


class LateLabels:
    """`title` is that of the column by which the files name the inputs."""

    def __init__(
        self, files: list[LogFile], log: LogFile, meanings: Meanings, tally: Tally
    ) -> None:
        self.title = _shared_title(files[0], log)
        keys, labels = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
        for file in files:
            names = file.find(self.title)
            if names is None or file.label is None:
                raise CalibrantError(f"{file.path} needs a column of labels, and {self.title}.")
            for _, columns in file.table.batches():
                texts = texts_of(columns[file.label])
                found = coded(texts, meanings.of_label)
                tally.note_unknown_labels(texts, found)
                keys.append(_keys(columns[names])[found != NO_LABEL])
                labels.append(found[found != NO_LABEL].astype(np.int32))
        # A later label corrects an earlier one.
        self._keys, latest = np.unique(np.concatenate(keys)[::-1], return_index=True)
        self._labels = np.concatenate(labels)[::-1][latest]
        self._is_used = np.zeros(len(self._keys), bool)

    def of(self, file: LogFile, columns: list[Any]) -> NDArray[np.int64]:
        """The label of each row of a batch, or NO_LABEL."""
        column = file.find(self.title, "input")
        if column is None:
            raise CalibrantError(f"{file.path} has no column {self.title} to join the labels on.")
        keys = _keys(columns[column])
        found = np.full(len(keys), NO_LABEL)
        if not len(self._keys):
            return found
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        rows = np.flatnonzero(self._keys[places] == keys)
        is_again = self._is_used[places[rows]] | (np.bincount(places[rows])[places[rows]] > 1)
        if is_again.any():
            name = texts_of(columns[column])[rows[is_again][0]]
            raise CalibrantError(
                f"{file.path}: several rows of the log are named {name!r:.80}, so it is unclear "
                "whose its label is. Give each input its own name, or put the labels in the log."
            )
        self._is_used[places[rows]] = True
        found[rows] = self._labels[places[rows]]
        return found

    def notes(self) -> list[str]:
        unused = int((~self._is_used).sum())
        if unused and not self._is_used.any():
            raise CalibrantError(f"no {self.title} in the files of labels is one of the log's.")
        return (
            [f"Left out, for naming no input of the log: {unused:,} of the labels."]
            if unused
            else []
        )


def _shared_title(labels: LogFile, log: LogFile) -> str:
    """A column that both have, or else one that holds what the log has as `input`."""
    usual = [name for name in NAMES if labels.find(name) is not None]
    shared = (each for each in labels.table.header if each and log.find(each) is not None)
    ids = [each for each in shared if each.casefold().endswith("id")]
    if labels.label is None or not (ids or usual):
        raise CalibrantError(
            f"{labels.path} is no log, which has the column `abstain` or `status` that `predict` "
            "writes. Nor is it a file of labels, which has the columns `input` and `label`."
        )
    return "input" if "input" in usual else (ids or usual)[0]


def _keys(cells: Any) -> NDArray[np.int64]:
    texts = texts_of(cells)
    return np.fromiter((hash(without_apostrophe(each.strip())) for each in texts), np.int64)
