"""The form in which a model that is known only by its predictions saves them.

A study's imported row and an export both store it, so that later files of the same model are read
as the first ones were. A few unlabelled rows would not show what their numbers are.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from calibrant.io.storage.predictions import Kind


@dataclass(frozen=True)
class ReadingKeys:
    """What was declared or found about a model's files, under the keys of params.yaml."""

    kind: str | None = None
    label_column: str | None = None
    score_columns: str | None = None
    predicted_column: str | None = None
    classes: Sequence[str | int] | None = None  # the data's names for the model's numbered outputs


@dataclass(frozen=True)
class PredictionForm:
    """`kind` is that of `Predictions`, or "top_labels".

    `as_probabilities` says that the files hold probabilities, whose logarithms are of that kind.
    `score_titles` are the titles of the score columns, in the order of the classes. A single one
    is the second class's. Exports of early releases have none.
    """

    reading: ReadingKeys
    as_probabilities: bool
    kind: Kind | Literal["top_labels"]
    score_titles: Sequence[str] | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        reading = ReadingKeys(**stored["reading"])
        return cls(reading, stored["as_probabilities"], stored["kind"], stored.get("score_titles"))

    @property
    def has_top_labels(self) -> bool:
        return self.kind == "top_labels"

    @property
    def numbers(self) -> str:
        """What the files' numbers must be read as."""
        return "probabilities" if self.as_probabilities else "logits"

    @property
    def has_one_score(self) -> bool:
        """Whether the files have a single column, which scores the second of two classes."""
        if self.score_titles:
            return len(self.score_titles) == 1
        columns = self.reading.score_columns
        return columns is not None and "," not in columns
