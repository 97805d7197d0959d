"""Reads the samples that are to certify a study's export, and finds those that are related.

A promise is false if its samples share a group with the training data, or are near-duplicates of
it. `posthoc/decisions` leaves out what this file finds.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from calibrant.data.duplicates import Duplicates, find_duplicates, share_of_equals
from calibrant.data.groups import GroupColumnError
from calibrant.data.reading import like, read_labelled
from calibrant.data.shifted_sets import conformed, with_classes
from calibrant.data.splits import hold_out
from calibrant.errors import CalibrantError
from calibrant.export.study_sets import StudySets
from calibrant.io.storage.samples import Samples
from calibrant.posthoc.decisions import HeldOut

# The keys of `data` by which the file of `--certify-on` is read too.
READING_KEYS = (
    *("text_column", "label_column", "group_column", "class_folder", "unlabelled"),
    *("time_column", "split_column", "independent", "ignore_columns", "ignore_files"),
)
# Beyond this share of near copies, the rest is likely to be copies that were not recognised.
MOST_NEAR_COPIES = 0.5
MOST_FURTHER_DUPLICATES = 0.1  # in new data, beyond their share in the test set
IF_INDEPENDENT = (
    "If the samples are independent draws that merely coincide, set data.independent to true."
)


def read_certifying_samples(sets: StudySets, path: Path) -> Samples:
    """The labelled samples of `--certify-on`, read as the study's own data was."""
    reading, test = sets.download.reading, Samples.load(sets.raw_file("test"))
    options = {key: getattr(reading, key) for key in READING_KEYS}
    try:
        samples = read_labelled(
            "", path.absolute(), "data", certifies=True, **options, **like(test)
        )
        samples = with_classes(samples, test.classes, "write those names instead")
    except GroupColumnError as error:
        raise CalibrantError(
            f"--certify-on: {path} must give each sample's {reading.group_column} as the "
            "study's data does, since one sample of each group certifies."
        ) from error
    except CalibrantError as error:
        raise CalibrantError(f"--certify-on: {error}") from error
    samples, held_out = hold_out(samples, sets.held_out_classes)
    if not len(samples):
        raise CalibrantError(f"--certify-on: all samples of {path.name} are of held-out classes.")
    if len(held_out):
        note = (
            f"{len(held_out):,} samples of {path.name} are of held-out classes, and are left out."
        )
        samples = replace(samples, notes=(*samples.notes, note))
    return conformed(samples, test, "--certify-on")


def with_relatives(held_out: HeldOut, samples: Samples, sets: StudySets, is_test: bool) -> HeldOut:
    """Return `held_out` with the groups and the near-duplicates of its `samples` marked.

    It refuses samples with so many near-duplicates that others have probably gone unnoticed.
    """
    marks = held_out.marks
    if samples.groups is not None:
        shares_a_group = np.isin(samples.groups, sets.training_groups())
        unfit = {"in a group of the training or validation data": shares_a_group}
        marks = replace(
            marks, unfit=marks.unfit | unfit, groups=samples.groups, group_name="group", way_out=""
        )
    held_out = replace(held_out, marks=marks, times=samples.times)
    is_independent = sets.download.reading.independent
    if is_independent and is_test:
        return held_out
    known = [sets.samples("train"), sets.samples("validation")]
    duplicates = find_duplicates(samples, known)
    if is_independent:
        # They may coincide with training samples as often as test samples do, and no more.
        usual = find_duplicates(sets.samples("test"), known).is_seen.mean()
        if duplicates.is_seen.mean() <= usual + MOST_FURTHER_DUPLICATES:
            return held_out
    elif (
        duplicates.suggests_more
        or max(duplicates.is_seen.mean(), _share_of_repeats(duplicates)) > MOST_FURTHER_DUPLICATES
    ):
        held_out = replace(held_out, way_out=f"{held_out.way_out} {IF_INDEPENDENT}")
    near = duplicates.is_seen[~duplicates.is_equal]
    if duplicates.suggests_more or near.sum() > MOST_NEAR_COPIES * len(near):
        raise CalibrantError(
            f"at least {duplicates.is_seen.sum():,} of the {len(samples):,} samples of "
            f"{held_out.source} are near copies of training or validation samples, and others are "
            "likely to be. So they cannot show how the model fares on new ones. Remove the copies "
            f"from the data, or name what they share in data.group_column. {held_out.way_out}"
        )
    return replace(held_out, is_seen=duplicates.is_seen, copies=duplicates.groups)


def repeats_the_test_set(samples: Samples, sets: StudySets) -> bool:
    return share_of_equals(samples, sets.samples("test")) > MOST_FURTHER_DUPLICATES


def _share_of_repeats(duplicates: Duplicates) -> float:
    return 1 - len(np.unique(duplicates.groups)) / len(duplicates.groups)
