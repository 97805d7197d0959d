"""Decides what each column of a table is: numbers, categories, or no input.

The keys of `data` come first, then the column's name. Its cells tell numbers from categories, and
show a running number or free text. Where they are of two kinds, the user is asked.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from calibrant.data.sources.questions import adding, choices
from calibrant.data.sources.records import ReadOptions, Record
from calibrant.io.objections.splits import unknown_values
from calibrant.io.tables.cells import TRUTH_VALUES, category_key, is_gap, name_in_words
from calibrant.io.tables.ids import is_id_name, is_number_name, is_row_name
from calibrant.io.tables.labels import PREDICTED_NAMES
from calibrant.io.tables.table import is_positional

FEWEST_ROWS_TO_JUDGE = 20
FEWEST_ROWS_FOR_A_LEAK = 50
MOST_LEVELS = 20  # A column with more different numbers than that measures something.
MOST_WORDS_FOR_A_GAP = 3
NEARLY_ALL = 0.95
LEAST_LONG_ID = 100_000
# In `INVOICENO` these end the name of an id, but in `paid` they do not.
ENDINGS_OF_IDS = ("id", "no", "nr", "num", "number", "key", "code", "ref")
# These name the label in another form, a model's output, or a setting of someone's training.
NO_INPUT_NAME = re.compile(
    rf"{'|'.join(PREDICTED_NAMES)}|(predicted|pred|oof|proba?)_.*|.*_(pred|prediction|proba)"
    r"|labels?|targets?|label_.*|(true|gold|fine|coarse|class|target|encoded)_label|y_true"
    r"|(class|target)_(name|names|id|idx|index|code|encoded)|ground_truth|proba"
    r"|(sample|instance|row|class)_weights?|k?fold|partition|part_?ind"
)
AMOUNT = re.compile(r"[-+]?[$€£¥₹] ?[-+]?[\d.,]+|[-+]?[\d.,]*\d ?([$€£¥₹]|°?[A-Za-z/]{1,6})")
SPARSE_CELL = re.compile(r"\d+:[-+]?[\d.]+(e[-+]?\d+)?")


def names_an_id(title: str, titles: Sequence[str]) -> bool:
    """Among named columns, an unnamed first one is the index that pandas and R write."""
    is_index = title == "column 1" and not all(map(is_positional, titles))
    return is_index or is_id_name(title) or is_row_name(title)


@dataclass
class InputColumn:
    """One column of all the `records`. Among its `numbers` a gap is NaN, and a word is None."""

    title: str
    cells: list[Any]
    numbers: list[float | None]
    records: Sequence[Record]
    options: ReadOptions

    @property
    def is_category(self) -> bool:
        if self.options.lists("number_columns", self.title):
            return False
        # One file may have saved `True` where the others have 1.
        has_truth_values = any(word in map(str.casefold, self._counts) for word in TRUTH_VALUES)
        is_a_flag = has_truth_values and {*map(category_key, self._counts)} <= {"0", "1"}
        return self._is_declared or self._is_mostly_words or is_a_flag

    def why_unused(self) -> str | None:
        """Return why the column is no input, or None if it is one."""
        if self._is_declared:
            return None
        given = self._counts.total()
        seldom_repeats = 2 * len(self._counts) > given
        if not given:
            return "empty"
        if self._is_an_id:
            return "an id"
        if seldom_repeats and isinstance(self.cells[0], list | dict | bytes):
            return "lists, objects or bytes"
        if name_in_words(self.title) == "label_text":
            return "the label's name"
        if self._counts_the_rows:
            return "a running number"
        is_text = self._is_mostly_words and not self._holds_amounts
        if is_text and given >= FEWEST_ROWS_TO_JUDGE and seldom_repeats:
            return "text that seldom repeats"
        return None

    def question(self) -> str | None:
        """Return the question that must be answered before the column can be an input."""
        if self._is_declared or not self.options.is_the_data:
            return None
        doubt = (
            self._doubt_by_name()
            or self._doubt_by_kind()
            or self._doubt_by_labels()
            or self._doubt_by_gaps()
            or self._doubt_by_splits()
        )
        name = self.title if is_positional(self.title) else f"the column {self.title}"
        return doubt and f"{name} {doubt} {self.answers()}"

    def answers(self) -> str:
        if None in self.numbers:
            line, meaning = adding("category_columns", self.title, self.options), "categories"
        else:
            line, meaning = adding("number_columns", self.title, self.options), "numbers"
        ignoring = adding("ignore_columns", self.title, self.options)
        return choices({ignoring: "not used", line: f"an input, of {meaning}"})

    def _doubt_by_name(self) -> str | None:
        name = name_in_words(self.title)
        titles = self.records[0].value.titles
        # Beside an `x`, a `y` is a coordinate.
        may_be_labels = name == "class" or (name == "y" and "x" not in map(str.lower, titles))
        if NO_INPUT_NAME.fullmatch(name) or (may_be_labels and not self.options.label_column):
            return (
                "is named as labels, predictions, weights, folds or splits are. New rows may not "
                "have those."
            )
        return None

    def _doubt_by_kind(self) -> str | None:
        if self._holds_amounts:
            example, _ = self._counts.most_common(1)[0]
            return (
                f"mixes numbers with words or units, as in {example!r:.40}. To use it as numbers, "
                "save plain numbers, and empty cells for gaps."
            )
        if (
            is_positional(self.title)
            and self._counts
            and all(map(SPARSE_CELL.fullmatch, self._counts))
        ):
            return (
                f"has cells such as {next(iter(self._counts))!r:.40}. If the file is in LIBSVM's "
                "format, save it as CSV with a column for each feature."
            )
        values = self._whole_numbers
        if values is None or len(self._counts) < len(values):
            return None
        if (np.diff(values) > 0).all():
            return "rises from each row to the next, as a running number does."
        is_first = self.title == self.records[0].value.titles[0]
        are_long = np.median(values) >= LEAST_LONG_ID
        if (is_first and are_long) or self.title.casefold().endswith(ENDINGS_OF_IDS):
            return "has another whole number in each row, as ids do."
        return None

    def _doubt_by_labels(self) -> str | None:
        if len(self.cells) < FEWEST_ROWS_FOR_A_LEAK or 2 * len(self._counts) > len(self.cells):
            return None
        labels = [record.label for record in self.records]
        pairs = set(zip(map(str, self.cells), labels, strict=True))
        if 1 < len(pairs) == len(self._counts) == len(set(labels)):
            return "has one value for each class, and so gives the label away."
        return None

    def _doubt_by_gaps(self) -> str | None:
        if self._counts.total() > len(self.cells) - FEWEST_ROWS_TO_JUDGE:
            return None
        pairs = zip(self.records, self.cells, strict=True)
        tested = [cell for record, cell in pairs if record.split == "test"]
        is_filled = self._counts.total() > (len(self.cells) - len(tested)) / 2
        if is_filled and len(tested) >= FEWEST_ROWS_TO_JUDGE and all(map(is_gap, tested)):
            return "is empty in every test row, and filled in most others."
        return None

    def _doubt_by_splits(self) -> str | None:
        if not self.is_category:
            return None
        keys = {text: category_key(text) for text in self._counts}
        counts: dict[str, Counter[str]] = {
            key: Counter() for key in ("train", "validation", "test")
        }
        for record, cell in zip(self.records, self.cells, strict=True):
            if key := keys.get(str(cell).strip()):
                counts[record.split or "train"][key] += 1
        for split in ("validation", "test"):
            if seen := unknown_values(counts["train"], counts[split], split):
                return (
                    f"differs between the splits: {seen} If they mean the same, spell them alike."
                )
        return None

    @property
    def _is_declared(self) -> bool:
        keys = ("category_columns", "number_columns")
        return any(self.options.lists(key, self.title) for key in keys)

    @cached_property
    def _counts(self) -> Counter[str]:
        """How often each value occurs. Gaps are left out."""
        counts = Counter(str(cell).strip() for cell in self.cells if cell is not None)
        return Counter({text: count for text, count in counts.items() if not is_gap(text)})

    @cached_property
    def _is_mostly_words(self) -> bool:
        return 2 * self.numbers.count(None) > self._counts.total()

    @cached_property
    def _holds_amounts(self) -> bool:
        """Whether most cells are words, and yet the column measures, as `$5` or `unknown` do."""
        if not self._is_mostly_words or len(self._counts) <= MOST_LEVELS:
            return False
        pairs = zip(self.cells, self.numbers, strict=True)
        words = {str(cell).strip() for cell, number in pairs if number is None}
        amounts = [match for match in map(AMOUNT.fullmatch, words) if match]
        has_one_unit = len({match[1] for match in amounts}) == 1
        return len(words) - (len(amounts) if has_one_unit else 0) <= MOST_WORDS_FOR_A_GAP

    @property
    def _is_an_id(self) -> bool:
        """Whether the name says so, the values seldom repeat, and none has a fraction."""
        distinct = len(self._counts) / len(self.cells)
        if names_an_id(self.title, self.records[0].value.titles):
            fits = distinct > 0.5
        else:
            fits = is_number_name(self.title) and distinct > NEARLY_ALL
        return fits and not any(each % 1 for each in self.numbers if each and math.isfinite(each))

    @cached_property
    def _whole_numbers(self) -> Any:
        """The column as an array, if it has many whole numbers and nothing else. Otherwise None."""
        if len(self.numbers) < FEWEST_ROWS_TO_JUDGE or None in self.numbers:
            return None
        values = np.array(self.numbers)
        return values if np.isfinite(values).all() and not (values % 1).any() else None

    @property
    def _counts_the_rows(self) -> bool:
        """Whether the numbers fill at least half of their range, and none recurs within a file.

        The rows may have been shuffled or filtered since, and each file may count from the start.
        """
        values = self._whole_numbers
        if values is None or 2 * len(self._counts) <= np.ptp(values):
            return False
        # A file's rows share one header object, so its identity stands for the file.
        rows = ((id(record.value.titles), record.split) for record in self.records)
        is_unique = len(set(zip(rows, values.tolist(), strict=True))) == len(values)
        return is_unique and len(self._counts) >= FEWEST_ROWS_TO_JUDGE
