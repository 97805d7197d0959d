"""Notes on what could distort a study's results: duplicate samples, small classes, groups."""

from itertools import combinations

import numpy as np

from calibrant.data.groups import sample_digests
from calibrant.io.storage.layout import GRID
from calibrant.io.storage.samples import Samples
from calibrant.messages import summarize_names

LABELLED = ("train", "validation", "test")
RECUT = " To draw it anew from all the training data, set data.validation_split to recut."


def data_notes(sets: dict[str, Samples]) -> list[str]:
    notes = [note for samples in sets.values() for note in samples.notes]
    for name, samples in sets.items():
        if samples.modality != "text":
            continue
        empty = sum(not text.strip() for text in samples.inputs)
        if empty:
            notes.append(f"{name}: {empty} of {len(samples):,} texts are empty. They are kept.")
    return list(dict.fromkeys([*notes, *_repeats(sets), *_small_classes(sets), *_groups(sets)]))


def reading_notes(sets: dict[str, Samples]) -> list[str]:
    """Return only the notes that need no sample's content, and so are quick."""
    return [*sets["test"].notes, *_small_classes(sets)]


def shift_notes(name: str, samples: Samples, sets: dict[str, Samples]) -> list[str]:
    """Return the notes on a user's own shifted set."""
    return [*samples.notes, *_repeats({"train": sets["train"], name: samples})]


def _groups(sets: dict[str, Samples]) -> list[str]:
    test = sets["test"]
    count = len(test) if test.groups is None else len(np.unique(test.groups))
    if count == len(test):
        return []
    return [
        f"The {len(test):,} test samples come from {count:,} groups. Intervals count each group "
        "once, and so does a promise."
    ]


def _repeats(sets: dict[str, Samples]) -> list[str]:
    """Note the samples that two sets share: the same text, or the same pixels after resizing."""
    digests = {name: sample_digests(samples) for name, samples in sets.items() if name != GRID}
    notes = []
    for first, second in combinations(digests, 2):
        if first not in LABELLED:
            continue
        seen: dict[bytes, int] = {}
        for row, digest in enumerate(digests[first]):
            seen.setdefault(digest, row)
        pairs = [
            f"{_name(sets[second], second, row)} = {_name(sets[first], first, seen[digest])}"
            for row, digest in enumerate(digests[second])
            if digest in seen
        ]
        if pairs:
            notes.append(
                f"{len(pairs):,} of the {len(sets[second]):,} samples in {second} also occur in "
                f"{first}, and are kept: {summarize_names(pairs)}."
            )
    return notes


def _name(samples: Samples, set_name: str, row: int) -> str:
    return f"{set_name}[{row}]" if samples.names is None else str(samples.names[row])


def _small_classes(sets: dict[str, Samples]) -> list[str]:
    classes = sets["train"].classes
    counts = {
        name: np.bincount(sets[name].known_labels, minlength=len(classes)) for name in LABELLED
    }
    totals = np.sum(list(counts.values()), axis=0)
    sized = [f"{name!r} ({total})" for name, total in zip(classes, totals, strict=True)]
    notes = []
    for name, count in counts.items():
        if count.all():
            continue
        absent = summarize_names([sized[label] for label in np.flatnonzero(count == 0)])
        note = f"Classes with no sample in {name}, and how many they have in all: {absent}."
        if name == "validation" and sets[name].is_validation is not None:
            note += RECUT
        notes.append(note)
    return notes
