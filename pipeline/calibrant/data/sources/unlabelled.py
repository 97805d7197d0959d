"""Handles labels that are no single class: a mark for "none", or several classes at once."""

import re
from collections.abc import Collection
from pathlib import Path

from calibrant.data.sources.records import ReadOptions, Records
from calibrant.errors import CalibrantError
from calibrant.io.tables.labels import Label
from calibrant.messages import summarize_names

JOINED = re.compile(r"\s*[#|;,+/]\s*|\s+")


def drop_unlabelled(path: Path, found: Records, options: ReadOptions) -> None:
    """Remove the records whose label `data.unlabelled` lists.

    A single negative label beside 0, 1, 2 often means "none", so the user is asked about it. On a
    scale around 0, it is a class.
    """
    if not options.labelled:
        return
    marks = {int(m) if re.fullmatch(r"-?\d+", str(m)) else m for m in options.unlabelled or ()}
    labels = {record.label for record in found.records}
    negative = [each for each in labels if isinstance(each, int) and each < 0]
    is_scale = all(isinstance(each, int) and -each in labels for each in labels)
    suspects = {*negative} if len(negative) == 1 and not is_scale else set()
    tested = {record.label for record in found.records if record.split == "test"}
    if tested and (tested <= marks | suspects or (tested == {-1} and 0 in labels)):
        raise CalibrantError(
            f"{path}: every test sample has the label {min(tested, key=str)}, so the test split "
            "has no labels. Remove it, and a test set is cut from the rest."
        )
    if suspects and options.unlabelled is None and not options.test_only:
        first = next(record for record in found.records if record.label in suspects)
        raise CalibrantError(
            f"{first.place}: the label is {first.label}, which often means that there is none. Add "
            f"one of these to params.yaml:\n  data.unlabelled: [{first.label}]   # leave such "
            "samples out\n  data.unlabelled: []     # it is a class"
        )
    kept = [record for record in found.records if record.label not in marks]
    if not kept:
        raise CalibrantError(f"params.yaml: data.unlabelled: no sample of {path} is left.")
    if left_out := len(found.records) - len(kept):
        found.notes.append(f"{left_out:,} unlabelled samples are left out.")
        found.records = kept
        found.named = {label: name for label, name in found.named.items() if label not in marks}


def multi_label_notes(labels: Collection[Label | None]) -> list[str]:
    pieces = {label: JOINED.split(label) for label in labels if isinstance(label, str)}
    joined = [label for label, own in pieces.items() if len(own) > 1 and {*own} <= pieces.keys()]
    if not joined:
        return []
    return [
        f"These labels look like several classes each: {summarize_names(sorted(joined))}. "
        "Calibrant takes one label a sample, so each is a class of its own, and not multi-label."
    ]
