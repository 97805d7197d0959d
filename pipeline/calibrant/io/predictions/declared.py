"""The columns that the user named, with `audit`'s flags or with keys in params.yaml."""

import math
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass

import yaml

from calibrant.io.predictions.questions import DeclaredColumnError
from calibrant.io.predictions.raw_table import Column, RawTable
from calibrant.io.predictions.score_columns import Scores, scores_in
from calibrant.io.tables.cells import find_column, plain_name
from calibrant.io.tables.table import is_positional
from calibrant.messages import nearest

FLAGS = {
    "label": "--label-column",
    "scores": "--score-columns",
    "predicted": "--predicted-column",
    "correct": "--correct-column",
}


@dataclass(frozen=True)
class Declared:
    label: str | None = None
    scores: str | None = None
    predicted: str | None = None
    correct: str | None = None

    @property
    def flags(self) -> str:
        given = {FLAGS[name]: value for name, value in vars(self).items() if value}
        return " ".join(f"{flag} {shlex.quote(value)}" for flag, value in given.items())

    @property
    def keys(self) -> str:
        """The same as `flags`, as an item of a list under `imports` in params.yaml."""
        values = {"label_column": self.label, "score_columns": self.scores}
        given = {key: value for key, value in values.items() if value}
        return (
            yaml.safe_dump([given], allow_unicode=True, width=math.inf)
            .strip()
            .replace("\n", "\n  ")
        )

    @property
    def is_by_position(self) -> bool:
        """Whether it names a column that has no header, and so only a title such as `column 3`."""
        return any(is_positional(each) for each in vars(self).values() if each)

    def within(self, table: RawTable, needs_labels: bool) -> "Declared":
        """Return it without the parts that name columns which the table lacks.

        Where no labels are needed `correct` stays, since it says that the score is a confidence.
        """
        titles = {plain_name(each.title) for each in table.columns}
        titles |= {title.removeprefix("column_") for title in titles}

        def kept(text: str | None) -> str | None:
            parts = (each.partition("=")[0] for each in re.split(r",|\.\.", text or ""))
            is_there = plain_name(text or "") in titles or set(map(plain_name, parts)) <= titles
            return text if is_there or _lists_with_classes(table, text or "") else None

        correct = kept(self.correct) if needs_labels else self.correct
        return Declared(kept(self.label), kept(self.scores), kept(self.predicted), correct)


def declared_column(table: RawTable, title: str, key: str) -> Column:
    """Return the column with this name, or at this position from 1. `key` is for the error."""
    by_title = {each.title: each for each in table.columns}
    if found := find_column(by_title, [title, f"column {title}"]):
        return by_title[found]
    cause = f"{table.path} has no column '{title}'. {nearest(title, by_title)}"
    raise DeclaredColumnError(key, cause)


def declared_scores(table: RawTable, text: str, label_keys: Collection[str] = ()) -> Scores:
    """Return the columns that `text` names: A,B or FIRST..LAST or A=CLASS,B=CLASS.

    A column of lists takes all its classes, as LISTS=CLASS,CLASS.
    """
    if scores := _lists_with_classes(table, text):
        return scores
    titles = {plain_name(each.title) for each in table.columns}
    columns, classes = list[Column](), []
    for part in [text] if plain_name(text) in titles else text.split(","):
        title, name = part, ""
        if plain_name(part) not in titles and "=" in part:
            title, _, name = part.rpartition("=")
        ends = [title] if plain_name(title) in titles else title.split("..", 1)
        places = [table.columns.index(declared_column(table, end, "score_columns")) for end in ends]
        columns += table.columns[places[0] : places[-1] + 1]
        if name:
            classes.append(name.strip())
    for each in columns:
        if each.values is None:
            cause = f"{table.path}: {each.title} holds no numbers."
            raise DeclaredColumnError("score_columns", cause)
    if not columns or len(classes) not in (0, len(columns)) or len({*columns}) < len(columns):
        cause = f"name each score of {table.path} once, as A,B or FIRST..LAST or A=CLASS,B=CLASS."
        raise DeclaredColumnError("score_columns", cause)
    return Scores(tuple(columns), tuple(classes)) if classes else scores_in(columns, label_keys)


def _lists_with_classes(table: RawTable, text: str) -> Scores | None:
    title, _, listed = text.partition("=")
    lists = [each for each in table.columns if each.is_wide]
    named = [each for each in lists if plain_name(each.title) == plain_name(title)]
    if not (named and listed):
        return None
    classes = tuple(name.strip() for name in listed.split(","))
    width = Scores((named[0],)).width
    if len(classes) != width or len(set(classes)) != width:
        cause = f"{table.path}: {named[0].title} needs {width} different classes after the `=`."
        raise DeclaredColumnError("score_columns", cause)
    return Scores((named[0],), classes)
