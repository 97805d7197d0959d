"""Handles labels that are no single class: a mark for "none", or several classes at once."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from calibrant.data.sources.questions import choices, listing
from calibrant.data.sources.records import ReadOptions, Record, Records
from calibrant.errors import CalibrantError
from calibrant.io.tables.labels import MAYBE_MISSING, Label, is_missing_label, parse_label
from calibrant.messages import summarize_names

JOINED = re.compile(r"\s*[#|;,+/]\s*|\s+")
LIST_MARKS = re.compile(r"[]['\"]")  # as in ["cat", "dog"]
NO_LABEL = re.compile(r"\?|unlabell?ed|no[ _]label", re.IGNORECASE)
NOT_KNOWN = re.compile(rf"{NO_LABEL.pattern}|unknown|unk|missing|pending|tbd|x", re.IGNORECASE)
EMPTY = ""  # the label of a row that has none
LEAST_SHARE_ON_A_SCALE, MOST_SHARE_ON_A_SCALE = 0.15, 0.7


def read_label(cell: Any, place: str, split: str | None, options: ReadOptions) -> Label:
    """Parse a label. A missing one is EMPTY where `drop_unlabelled` may yet leave its row out."""
    # Tools for annotation save a list, even where a sample can have only one label.
    if isinstance(cell, list) and len(cell) <= 1:
        cell = cell[0] if cell else None
    if not is_missing_label(cell):
        return parse_label(cell, place)
    may_lack_labels = split == "test" and options.is_the_data and not options.is_built_in
    if may_lack_labels or EMPTY in (options.unlabelled or ()):
        return EMPTY
    raise _no_label(place, f"{cell!r:.40}", options)


def drop_unlabelled(path: Path, found: Records, options: ReadOptions) -> None:
    """Remove the records whose label `data.unlabelled` lists, and a test split that has none.

    A single negative label beside 0, 1, 2 often means "none", so the user is asked about it. On a
    scale around 0 it is a class, unless it is far rarer or commoner than 0 and 1 are.
    """
    if not options.labelled:
        return
    marks = {int(m) if re.fullmatch(r"-?\d+", str(m)) else m for m in options.unlabelled or ()}
    if options.is_the_data:
        _drop_unlabelled_test(path, found, marks, options)
    labels = {record.label for record in found.records}
    if EMPTY in labels - marks:
        first = next(record for record in found.records if record.label == EMPTY)
        raise _no_label(first.place, "missing", options)
    negative = [each for each in labels if isinstance(each, int) and each < 0]
    is_scale = all(isinstance(each, int) and -each in labels for each in labels)
    if labels == {-1, 0, 1}:
        share = sum(record.label == -1 for record in found.records) / len(found.records)
        is_scale = LEAST_SHARE_ON_A_SCALE <= share <= MOST_SHARE_ON_A_SCALE
    suspects: set[Label] = {*negative} if len(negative) == 1 and not is_scale else set()
    words = {each for each in labels if isinstance(each, str)}
    # Among names `unknown` may well be a class, as it is for spoken commands.
    marks_of_none = NOT_KNOWN if len(words) == 1 < len(labels) - 1 else NO_LABEL
    suspects.update(word for word in words if marks_of_none.fullmatch(word))
    if suspects and options.unlabelled is None and not options.test_only:
        first = next(record for record in found.records if record.label in suspects)
        meanings = {
            listing("unlabelled", sorted(suspects, key=str)): "leave such samples out",
            "unlabelled: []": "it is a class",
        }
        raise CalibrantError(
            f"{first.place}: the label is {first.label!r}, which often means that there is none. "
            + choices(meanings)
        )
    kept = [record for record in found.records if record.label not in marks]
    if not kept:
        raise CalibrantError(f"params.yaml: data.unlabelled: no sample of {path} is left.")
    if left_out := len(found.records) - len(kept):
        found.notes.append(f"{left_out:,} unlabelled samples are left out.")
        found.records = kept
        found.named = {label: name for label, name in found.named.items() if label not in marks}


def _drop_unlabelled_test(
    path: Path, found: Records, marks: set[int | str], options: ReadOptions
) -> None:
    """Leave out a test split whose every label means "none", as a competition's do."""
    tested = {record.label for record in found.records if record.split == "test"}
    others = [record for record in found.records if record.split != "test"]
    if not (tested and others) or not all(_means_none(each, others) for each in tested - marks):
        return
    if options.is_built_in:
        raise CalibrantError(
            f"{path}: every test sample has the label {min(tested, key=str)!r}, so the test split "
            "has no labels. Remove it."
        )
    count = len(found.records) - len(others)
    found.notes.append(f"The test split has no labels, so its {count:,} samples are left out.")
    found.records = others
    found.named = {label: name for label, name in found.named.items() if label not in tested}


def _means_none(label: Label | None, training: list[Record]) -> bool:
    """A mark such as −1 or `NA` means "none" unless training rows have it too."""
    is_a_mark = label == -1 or bool(MAYBE_MISSING.fullmatch(str(label)))
    return label == EMPTY or (is_a_mark and all(each.label != label for each in training))


def _no_label(place: str, shown: str, options: ReadOptions) -> CalibrantError:
    problem = f"{place}: the label is {shown}. It must be a class's name or a whole number."
    if not options.is_the_data:
        return CalibrantError(problem)
    line = listing("unlabelled", [*(options.unlabelled or ()), EMPTY])
    return CalibrantError(f"{problem} Or leave such rows out. {choices({line: 'no label'})}")


def multi_label_notes(labels: Collection[Label | None]) -> list[str]:
    plain = {label: LIST_MARKS.sub("", label) for label in labels if isinstance(label, str)}
    pieces, names = {label: JOINED.split(text) for label, text in plain.items()}, {*plain.values()}
    joined = [label for label, own in pieces.items() if len(own) > 1 and {*own} <= names]
    if not joined:
        return []
    return [
        f"These labels look like several classes each: {summarize_names(sorted(joined))}. "
        "Calibrant takes one label a sample, so each is a class of its own, and not multi-label."
    ]
