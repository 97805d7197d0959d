"""Picks from a DataFrame the columns that an exported model reads, and yields them row by row.

It relies only on what the frames of pandas and polars share, so neither has to be installed.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from calibrant.data.sources.columns import IMAGE_NAMES, PATH_NAMES, TEXT_NAMES
from calibrant.errors import CalibrantError
from calibrant.io.class_matching import ClassIndex, are_positions, class_key
from calibrant.io.storage.prediction_form import PredictionForm
from calibrant.io.tables.cells import find_column
from calibrant.io.tables.labels import PREDICTED_NAMES
from calibrant.messages import summarize_names

CONFIDENCE_NAMES = ("confidence", "score", "probability")


class Frame:
    """A table in memory. Its columns may be numbered instead of named."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._columns = {str(each): each for each in frame.columns}
        if len(self._columns) < len(frame.columns):
            raise CalibrantError("two columns of the table have the same name. Rename one.")

    def records(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self._columns, row, strict=True)) for row in self.rows(self._columns))

    def rows(self, titles: Iterable[str] | None = None) -> Iterator[tuple[Any, ...]]:
        columns = (self._frame[self._columns[each]] for each in titles or self._columns)
        return zip(*columns, strict=True)

    def samples(self, modality: str) -> Iterable[Any]:
        """Yield the only column's cells, or those of the one named as texts or images are."""
        names = TEXT_NAMES if modality == "text" else (*IMAGE_NAMES, *PATH_NAMES)
        found = find_column(self._columns, names)
        if found is None and len(self._columns) != 1:
            raise CalibrantError(
                f"pass the table's column of {modality}s, as in frame['{names[0]}']."
            )
        return (each for (each,) in self.rows([found] if found else None))

    def top_labels(self, form: PredictionForm) -> Iterator[tuple[Any, ...]]:
        """Yield each row's predicted label and confidence, or else all its cells."""
        reading = form.reading
        predicted = self._find(reading.predicted_column, *PREDICTED_NAMES)
        confidence = self._find(reading.score_columns, *CONFIDENCE_NAMES)
        return self.rows([predicted, confidence] if predicted and confidence else None)

    def confidences(self, form: PredictionForm) -> Iterator[Any]:
        """Yield each row's confidence."""
        column = self._find(form.reading.score_columns, *CONFIDENCE_NAMES)
        if column is None:
            raise CalibrantError("the table needs a column `confidence`.")
        return (confidence for (confidence,) in self.rows([column]))

    def scores(self, form: PredictionForm, classes: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        """Yield each row's scores in the order of the classes.

        The columns are found by the audited file's titles, by the classes' names, or by number.
        """
        found = [self._find(title) for title in form.score_titles or ()]
        if not found or None in found:
            found = [self._column_of(name) for name in classes]
        if None not in found and len(set(found)) == len(found):
            return self.rows(map(str, found))
        if are_positions(list(self._columns)):
            return self.rows()
        raise CalibrantError(
            f"the table needs a column for each class ({summarize_names(list(classes))}), and has: "
            f"{summarize_names(list(self._columns))}. Rename them, or pass an array in that order."
        )

    def _find(self, *names: str | None) -> str | None:
        return find_column(self._columns, [name for name in names if name])

    def _column_of(self, name: str) -> str | None:
        """Find the one column for a class, such as `cat`, `prob_cat` or `cat_score`."""
        titles, word = list(self._columns), class_key(name)
        position = ClassIndex(titles).find(name)
        if position is not None:
            return titles[position]
        fitting = [
            title
            for title in titles
            if class_key(title).endswith(f"_{word}") or class_key(title).startswith(f"{word}_")
        ]
        return fitting[0] if len(fitting) == 1 else None
