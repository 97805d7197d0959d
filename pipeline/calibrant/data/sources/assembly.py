"""Assembles the records of a user's data into sets with one list of classes and one shape.

Every format's reader ends here, so classes are numbered and a test set is cut alike for all.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.data.groups import NO_COLUMNS, GroupColumnError
from calibrant.data.pictures import Picture, common_shape, decoded
from calibrant.data.related import related_samples
from calibrant.data.sources.declared_keys import require_keys_honoured
from calibrant.data.sources.label_spellings import require_plausible_classes, unite_spellings
from calibrant.data.sources.origin_columns import Origin, examine_origin
from calibrant.data.sources.records import ReadOptions, Record, Records, TableRow
from calibrant.data.sources.table_rows import as_array
from calibrant.data.sources.unlabelled import EMPTY, drop_unlabelled, multi_label_notes
from calibrant.data.splits import sample_count, set_aside
from calibrant.errors import CalibrantError
from calibrant.io.storage.lazy_rows import LazyRows
from calibrant.io.storage.samples import Samples
from calibrant.io.tables.labels import (
    MOST_CLASSES,
    Label,
    check_for_missing,
    out_of_range,
    refuse_too_many,
)
from calibrant.io.tables.times import read_times
from calibrant.messages import summarize_names

OTHERWISE = "If the samples are independent draws, set data.independent to true"
# What the user is told, by the name of the first set that is drawn.
LOOK_ALIKES = {
    "test": f"Look-alike photos share a split. {OTHERWISE}",
    "validation": f"Look-alike photos share a side of the validation split. {OTHERWISE}",
}
NO_TIMES = (
    "params.yaml: data.time_column: this data has no table to take the times from. For images, add "
    "one beside them that has each image's path and its time."
)


def assemble(path: Path, found: Records, options: ReadOptions) -> dict[str, Samples]:
    """Return the samples by split. An OOD or a shifted set has only `test`."""
    if options.is_the_data:
        require_keys_honoured(path, found, options)
    drop_unlabelled(path, found, options)
    if options.is_the_data:
        unite_spellings(path, found, options)
        refuse_too_many(len({record.label for record in found.records}), path)
        require_plausible_classes(path, found, options)
    records = found.records
    splits = np.array([record.split or "" for record in records])
    has_origins = options.labelled and options.key == "data"
    origin = examine_origin(records, options) if has_origins else Origin()
    everything = as_samples(records, options, found.is_parquet, origin.unused)
    if origin.groups is not None:
        everything = replace(everything, groups=origin.groups)
        found.notes.append(
            f"The values of {summarize_names(origin.ids)} recur, as ids do, so they are taken for "
            "groups and are no input. If they are not, list the column in data.category_columns or "
            "data.ignore_columns."
        )
    if "train" not in options.splits:
        chosen = next(name for name in ("test", "validation", "train", "") if name in splits)
        if chosen == "train" and options.certifies:
            raise CalibrantError(
                f"{path} marks all its samples as training data, which cannot certify. If the "
                "model has never seen them, call that split `test`."
            )
        everything = _as_named(everything, found) if options.labelled else everything
        sets = {"test": everything.take(splits == chosen)}
    else:
        sets = _cut(path, _labelled(path, everything, found), splits, options, found)
    # Without the data's own path, the stored set is the same wherever the data lies.
    prefix = f"{path if path.is_dir() else path.parent}/"

    def short(text: str) -> str:
        return text.replace(prefix, "") if prefix != "./" else text

    for split, samples in sets.items():
        assert samples.names is not None
        names = np.array([short(name) for name in samples.names], dtype=object)
        # The notes are on the data as a whole, and are stored once.
        notes: tuple[str, ...] = ()
        understood: tuple[str, ...] = ()
        if split == "test":
            notes = tuple(map(short, found.notes))
            understood = (*map(short, found.understood), *samples.understood)
        inputs = _small(samples.inputs) if options.decodes else samples.inputs
        sets[split] = replace(
            samples, inputs=inputs, names=names, notes=notes, understood=understood
        )
    return sets


def assemble_one(path: Path, found: Records, options: ReadOptions) -> Samples:
    """Assemble a file that is known to hold exactly one split."""
    if EMPTY in (record.label for record in found.records):
        raise CalibrantError(f"{path} has samples without a label.")
    samples = as_samples(found.records, options, keep_large=found.is_parquet)
    samples = _labelled(path, samples, found) if options.labelled else samples
    return replace(samples, inputs=_small(samples.inputs), names=None)


def as_samples(
    records: list[Record],
    options: ReadOptions,
    keep_large: bool = False,
    unused: Mapping[str, str] | None = None,
) -> Samples:
    """Return the records' inputs, without labels or `unused` columns. Images stay undecoded."""
    values = [record.value for record in records]
    origin: dict[str, Any] = {"names": np.array([each.place for each in records], dtype=object)}
    if options.group_column:
        if records[0].group is None:
            raise GroupColumnError(NO_COLUMNS)
        origin["groups"] = np.array([each.group for each in records], dtype=np.int64)
    if options.time_column and records[0].time is None and not options.certifies:
        raise CalibrantError(NO_TIMES)
    if records[0].time is not None:
        origin["times"] = read_times([each.time for each in records], origin["names"])
    first = values[0]
    for record in records:
        other_width = isinstance(first, np.ndarray) and np.shape(record.value) != first.shape
        if type(record.value) is not type(first) or other_width:
            raise CalibrantError(
                f"{record.place} and {records[0].place} hold different kinds of sample."
            )
    if isinstance(first, Picture):
        shape = options.shape or common_shape(values, options.image_size, keep_large)
        return Samples(decoded(values, shape), **origin)
    if isinstance(first, TableRow):
        return replace(as_array(records, options, unused), **origin)
    if isinstance(first, str):
        return replace(Samples.of_texts(values), **origin)
    return Samples(np.stack(values), modality="point", **origin)


def _small(inputs: Any) -> Any:
    return inputs.in_memory_if_small() if isinstance(inputs, LazyRows) else inputs


def _labelled(path: Path, samples: Samples, found: Records) -> Samples:
    classes, index = _classes(path, found)
    labels = np.array([index[record.label] for record in found.records], dtype=np.int64)
    return replace(samples, labels=labels, classes=classes)


def _as_named(samples: Samples, found: Records) -> Samples:
    """Label a set that may lack some classes, so that only their names can match a study's."""
    known = found.named | dict(enumerate(found.classes))
    names = [known.get(record.label, str(record.label)) for record in found.records]
    index = {name: at for at, name in enumerate(dict.fromkeys(names))}
    labels = np.array([index[name] for name in names], dtype=np.int64)
    return replace(samples, labels=labels, classes=tuple(index))


def _classes(path: Path, found: Records) -> tuple[tuple[str, ...], dict[Label | None, int]]:
    """Return the classes' names, and each label's position among them."""
    # Backwards, so that each label keeps the place of its first record.
    places = {record.label: record.place for record in reversed(found.records)}
    spellings: dict[Label | None, list[str]] = defaultdict(list)
    for number, text in sorted(found.spellings):
        spellings[number].append(text)
    if merged := [" and ".join(each) for each in spellings.values() if len(each) > 1]:
        found.notes.append(
            f"Labels of one value were taken for one class: {summarize_names(merged)}."
        )
    classes = found.classes
    are_numbers = all(isinstance(label, int) for label in places)
    if not classes and are_numbers and set(found.named) == set(range(len(places))):
        classes = tuple(found.named[label] for label in range(len(places)))
    if classes or (found.is_parquet and are_numbers and not spellings):
        return _classes_by_index(path, classes, places)
    refuse_too_many(len(places), path)
    ordered = sorted(places, key=_natural)
    found.notes += check_for_missing(places) + multi_label_notes(places)
    names = []
    for label in ordered:
        texts = spellings.get(label, [])
        # A code such as 007 keeps its zeros.
        names.append(texts[0] if len(texts) == 1 and texts[0].isdecimal() else str(label))
    return tuple(names), {label: position for position, label in enumerate(ordered)}


def _classes_by_index(
    path: Path, classes: tuple[str, ...], places: dict[Label | None, str]
) -> tuple[tuple[str, ...], dict[Label | None, int]]:
    """Take whole numbers for positions among `classes`, or if that is empty, among 0, 1, 2..."""
    numbers = [label for label in places if isinstance(label, int)]
    limit = len(classes) or MOST_CLASSES
    index: dict[Label | None, int] = {name: position for position, name in enumerate(classes)}
    index |= {number: number for number in numbers if 0 <= number < limit}
    for label in reversed(places):
        if label is not None and label not in index:
            raise out_of_range(label, limit, places[label])
    refuse_too_many(len(classes), path)
    return classes or tuple(map(str, range(max(numbers) + 1))), index


def _natural(label: Label | None) -> list[Any]:
    """A sort key by which the folder 2 comes before the folder 10."""
    if isinstance(label, int):
        return ["", label]
    parts = re.split(r"([0-9]{1,18})", str(label))
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def _cut(
    path: Path, samples: Samples, splits: Any, options: ReadOptions, found: Records
) -> dict[str, Samples]:
    """Return the training and the test set: the data's own, or else with a drawn test set."""
    present = set(splits.tolist())
    if not present & {"train", ""}:
        raise CalibrantError(f"{path} has a `{min(present)}` split, and no `train` split.")
    if "test" in present:
        is_test = splits == "test"
        if "validation" in present and options.validation_split != "recut":
            samples = replace(samples, is_validation=splits == "validation")
    elif "validation" in present:
        is_test = splits == "validation"
        found.notes.append("The data has no test split, so its validation split is the test set.")
    else:
        count = sample_count(options.test_size, len(samples))
        if count >= len(samples):
            raise CalibrantError(
                f"params.yaml: data.test_size: {count} of the {len(samples)} samples in {path} "
                "leaves none to train on."
            )
        samples = _with_related(samples, "test", options, found)
        # With a seed of its own, so that the test set does not follow data.split_seed.
        is_test = set_aside(samples, count, 0)
        return {"train": samples.take(~is_test), "test": samples.take(is_test)}
    pool = samples.take(~is_test)
    if pool.is_validation is None:
        pool = _with_related(pool, "validation", options, found)
    return {"train": pool, "test": samples.take(is_test)}


def _with_related(samples: Samples, drawn: str, options: ReadOptions, found: Records) -> Samples:
    """Mark related samples before the set `drawn` is drawn, unless groups or times decide it."""
    if options.independent or samples.groups is not None or samples.times is not None:
        return samples
    if samples.modality == "image":
        found.understood.append(LOOK_ALIKES[drawn])
        if not options.decodes:
            return samples
        samples = replace(samples, inputs=_small(samples.inputs))
    related = related_samples(samples)
    if related is not None and samples.modality != "image":
        repeats = len(samples) - len(np.unique(related))
        found.understood.append(
            f"{repeats:,} samples repeat another's input, and share its split. {OTHERWISE}"
        )
    return replace(samples, related=related)
