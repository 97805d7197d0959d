"""The labelled samples of `--certify-on`, read as the study's own data was."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibrant.data.checks import sample_digests
from calibrant.data.reading import like, read_labelled
from calibrant.data.shifted_sets import conformed, with_classes
from calibrant.data.splits import hold_out
from calibrant.errors import CalibrantError
from calibrant.storage.files import read_json
from calibrant.storage.samples import Samples

AS_THE_DATA = ("text_column", "label_column", "group_column", "class_folder", "unlabelled")


def read_certifying_samples(root: Path, path: Path) -> Samples:
    """Without those that the study trained or validated on, and without their groups."""
    reading, cutting = (read_json(root / f"out/plan/{n}.json") for n in ("download", "split"))
    seen, test = (Samples.load(root / f"data/raw/{n}.npz") for n in ("train", "test"))
    options = {key: reading.get(key) for key in AS_THE_DATA}
    try:
        samples = read_labelled("", path.absolute(), "data", **options, **like(test))
        samples = with_classes(samples, seen.classes, "write those names instead")
    except CalibrantError as error:
        cause = str(error)
        if "data.group_column" in cause:
            cause = (
                f"{path} must give each sample's {options['group_column']} as the study's data "
                "does, since one sample of each group certifies."
            )
        raise CalibrantError(f"--certify-on: {cause}") from error
    samples, held_out = hold_out(samples, cutting["held_out_classes"])
    samples = conformed(samples, test, "--certify-on")
    is_seen = _are_among(samples, seen)
    if samples.groups is not None and seen.groups is not None:
        is_seen |= np.isin(samples.groups, seen.groups)
    counts = {
        "of held-out classes": len(held_out),
        "in the training or validation data"
        + ", or share a group with it" * (seen.groups is not None): is_seen.sum(),
    }
    left_out = [
        f"{count:,} samples of {path.name} are {why}" for why, count in counts.items() if count
    ]
    if is_seen.all():
        raise CalibrantError(
            f"--certify-on: {', and '.join(left_out)}, which leaves none. Give samples that the "
            "study has not seen."
        )
    notes = (*samples.notes, *(f"{each}, and are left out." for each in left_out))
    samples = samples.take(~is_seen)
    if in_test := _are_among(samples, test).sum():
        notes += (
            f"{in_test:,} samples of {path.name} are also in the study's test set. Choosing a row "
            "by its test results weakens the certificate.",
        )
    return replace(samples, notes=notes)


def _are_among(samples: Samples, others: Samples) -> NDArray[np.bool_]:
    if samples.columns:
        samples = _coded_as(samples, others)
    known = set(sample_digests(others))
    return np.array([each in known for each in sample_digests(samples)], dtype=bool)


def _coded_as(samples: Samples, others: Samples) -> Samples:
    """Each table numbers its categories in the order of its own rows."""
    inputs, theirs = samples.inputs.copy(), json.loads(others.columns or "")
    for values, (name, own) in zip(
        inputs.T, json.loads(samples.columns or "").items(), strict=True
    ):
        if own:
            codes = {each: at for at, each in enumerate(theirs[name])}
            given = ~np.isnan(values)
            values[given] = np.array([codes.get(each, -1) for each in own])[
                values[given].astype(int)
            ]
    return replace(samples, inputs=inputs)
