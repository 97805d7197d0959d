"""A DataFrame, or another table in memory, as the list of inputs that a model takes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from calibrant.data.sources.columns import IMAGE_NAMES, PATH_NAMES, TEXT_NAMES
from calibrant.errors import CalibrantError
from calibrant.runtime.messages import summarize_names
from calibrant.tables.cells import find_column, plain_name

PREDICTED_NAMES = ("pred_label", "predicted_label", "predicted", "prediction", "pred", "y_pred")
CONFIDENCE_NAMES = ("confidence", "score", "probability")


class Frame:
    """Of pandas or polars. Its columns may be numbered, and not named."""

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
        """Its only column, or the one with a usual name for texts or images."""
        names = TEXT_NAMES if modality == "text" else (*IMAGE_NAMES, *PATH_NAMES)
        found = find_column(self._columns, names)
        if found is None and len(self._columns) != 1:
            raise CalibrantError(
                f"pass the table's column of {modality}s, as in frame['{names[0]}']."
            )
        return (each for (each,) in self.rows([found] if found else None))

    def top_labels(self, saved: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
        reading = saved["reading"]
        predicted = [reading.get("predicted_column") or "", *PREDICTED_NAMES]
        confidence = [reading["score_columns"] or "", *CONFIDENCE_NAMES]
        found = [
            find_column(self._columns, filter(None, names)) for names in (predicted, confidence)
        ]
        return self.rows([str(each) for each in found] if all(found) else None)

    def scores(self, saved: dict[str, Any], classes: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        """In the order of the classes: by the audited file's titles, or by the classes' names."""
        found = [find_column(self._columns, [each]) for each in saved.get("score_titles") or [""]]
        if not all(found):
            found = [self._column_of(name) for name in classes]
        if all(found) and len({*found}) == len(found):
            return self.rows(map(str, found))
        if [*self._columns] == [*map(str, range(len(self._columns)))]:
            return self.rows()
        raise CalibrantError(
            f"the table needs a column for each class ({summarize_names(list(classes))}), and has: "
            f"{summarize_names(list(self._columns))}. Rename them, or pass an array in that order."
        )

    def _column_of(self, name: str) -> str | None:
        """As `cat`, `prob_cat` or `cat_score`."""
        word = plain_name(name)
        plain = {title: plain_name(title) for title in self._columns}
        near = [
            t for t, own in plain.items() if own.endswith(f"_{word}") or own.startswith(f"{word}_")
        ]
        return find_column(self._columns, [name]) or (near[0] if len(near) == 1 else None)
