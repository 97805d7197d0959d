"""Makes the labelled test sets under `shift`: corrupted copies, CIFAR-C, and a user's own."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibrant.data.pictures import resized
from calibrant.data.plans import ShiftSpec
from calibrant.data.reading import like, read_labelled
from calibrant.data.shifts import corrupted
from calibrant.data.sources.cifar_c import read_cifar_c
from calibrant.data.splits import at_most, hold_out
from calibrant.errors import CalibrantError
from calibrant.io.class_matching import ClassIndex
from calibrant.io.storage.layout import shift_sets
from calibrant.io.storage.samples import Samples
from calibrant.messages import nearest, summarize_names


def shifted_sets(
    shifts: dict[str, ShiftSpec], test: Samples, classes: tuple[str, ...], held_out: list[int | str]
) -> Iterator[tuple[str, Samples]]:
    """Yield each set with its file stem. `classes` include those that are held out."""
    for name, shift in shifts.items():
        for severity, stem in shift_sets(name, shift.severities).items():
            if not shift.path:
                assert shift.corruption
                inputs = corrupted(test.inputs, shift.corruption, severity or 0)
                samples = replace(test, inputs=inputs)
            else:
                samples, _ = hold_out(_read(name, shift, severity, test, classes), held_out)
            if not len(samples):
                raise CalibrantError(f"params.yaml: shift.{name}: all its classes are held out.")
            samples = at_most(samples, shift.samples)
            samples = conformed(samples, test, f"params.yaml: shift.{name}")
            yield stem, samples


def _read(
    name: str, shift: ShiftSpec, severity: int | None, test: Samples, classes: tuple[str, ...]
) -> Samples:
    assert shift.path
    path, key = Path(shift.path), f"shift.{name}"
    if severity:
        samples = read_cifar_c(path, Path(shift.files[1]), severity)
        if {*samples.known_labels.tolist()} != {*range(len(classes))}:
            raise CalibrantError(
                f"params.yaml: {key}: {path} has {len(np.unique(samples.known_labels))} classes, "
                f"and the study's data {len(classes)}. Name the copy that was made from it."
            )
        return replace(samples, classes=classes)
    samples = read_labelled(
        name,
        path,
        key,
        text_column=shift.text_column,
        label_column=shift.label_column,
        ignore_files=shift.ignore_files,
        class_folder=shift.class_folder,
        unlabelled=shift.unlabelled,
        **like(test),
    )
    by_index = f"set {key}.labels to indices"
    try:
        if shift.labels == "indices":
            indices = tuple(map(str, range(len(classes))))
            return replace(with_classes(samples, indices, by_index), classes=classes)
        return with_classes(samples, classes, by_index)
    except CalibrantError as error:
        raise CalibrantError(f"params.yaml: {key}: {error}") from error


def with_classes(samples: Samples, classes: tuple[str, ...], by_index: str) -> Samples:
    """Number a set's labels as the study does. `by_index` is the advice if they are positions."""
    used, labels = np.unique(samples.known_labels, return_inverse=True)
    names = [samples.classes[each] if samples.classes else str(each) for each in used.tolist()]
    index = np.array(_matched(names, classes, by_index), dtype=np.int64)
    return replace(samples, labels=index[labels], classes=classes)


def _matched(names: list[str], classes: tuple[str, ...], by_index: str) -> list[int | None]:
    """Return each name's position among the classes, or raise if one has none."""
    index = ClassIndex(classes)
    if unknown := index.unknown(names):
        advice = f"{nearest(unknown[0], classes)} Samples of new classes belong under `ood`."
        if all(map(str.isdecimal, names)) and not any(map(str.isdecimal, classes)):
            advice = f"If they count from 0 through {summarize_names(list(classes))}, {by_index}."
        raise CalibrantError(
            "these labels are no classes of the study: "
            f"{summarize_names(list(map(repr, unknown)))}. {advice}"
        )
    return [index.find(name) for name in names]


def conformed(samples: Samples, test: Samples, source: str) -> Samples:
    """Resize images to the test set's shape. Samples of another kind or width are refused."""
    if samples.modality == test.modality == "image":
        return replace(samples, inputs=resized(samples.inputs, test.inputs.shape[1:]))
    if (samples.modality, samples.inputs.shape[1:]) != (test.modality, test.inputs.shape[1:]):
        raise CalibrantError(
            f"{source}: this set holds {_kind_of(samples)}, and the data {_kind_of(test)}."
        )
    return samples


def _kind_of(samples: Samples) -> str:
    if samples.modality == "point":
        return f"points of {samples.inputs.shape[-1]} features"
    return f"{samples.modality}s"
