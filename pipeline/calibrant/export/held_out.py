"""A study's samples that are to certify an export, with all that speaks against some of them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from calibrant.data.duplicates import Duplicates, find_duplicates, share_of_equals
from calibrant.data.reading import like, read_labelled
from calibrant.data.shifted_sets import conformed, with_classes
from calibrant.data.splits import hold_out
from calibrant.errors import CalibrantError
from calibrant.export.study_sets import StudySets
from calibrant.posthoc.decisions._held_out import HeldOut
from calibrant.storage.samples import Samples

AS_THE_DATA = (
    *("text_column", "label_column", "group_column", "class_folder", "unlabelled"),
    *("time_column", "independent", "ignore_columns"),
)
# Beyond this share of near copies, the rest is likely to be copies that were not recognised.
MOST_NEAR_COPIES = 0.5
MOST_FURTHER_TWINS = 0.1  # in new data, beyond their share in the test set
IF_INDEPENDENT = (
    "If the samples are independent draws that merely coincide, set data.independent to true."
)


def read_certifying_samples(sets: StudySets, path: Path) -> Samples:
    """The labelled samples of `--certify-on`, read as the study's own data was."""
    reading, test = sets.plan("download"), Samples.load(sets.raw_file("test"))
    options = {key: reading[key] for key in AS_THE_DATA if key in reading}
    try:
        samples = read_labelled(
            "", path.absolute(), "data", certifies=True, **options, **like(test)
        )
        samples = with_classes(samples, test.classes, "write those names instead")
    except CalibrantError as error:
        cause = str(error)
        if "data.group_column" in cause:
            cause = (
                f"{path} must give each sample's {options['group_column']} as the study's data "
                "does, since one sample of each group certifies."
            )
        raise CalibrantError(f"--certify-on: {cause}") from error
    samples, held_out = hold_out(samples, sets.plan("split")["held_out_classes"])
    if not len(samples):
        raise CalibrantError(f"--certify-on: all samples of {path.name} are of held-out classes.")
    if len(held_out):
        note = (
            f"{len(held_out):,} samples of {path.name} are of held-out classes, and are left out."
        )
        samples = replace(samples, notes=(*samples.notes, note))
    return conformed(samples, test, "--certify-on")


def with_relatives(held_out: HeldOut, samples: Samples, sets: StudySets, is_test: bool) -> HeldOut:
    """`samples` are those of `held_out`. Finds their groups, and their copies."""
    marks = held_out.marks
    if samples.groups is not None:
        shares_a_group = np.isin(samples.groups, sets.training_groups())
        unfit = {"in a group of the training or validation data": shares_a_group}
        marks = replace(
            marks, unfit=marks.unfit | unfit, groups=samples.groups, group_name="group", way_out=""
        )
    held_out = replace(held_out, marks=marks, times=samples.times)
    is_independent = bool(sets.plan("download").get("independent"))
    if is_independent and is_test:
        return held_out
    known = [sets.samples("train"), sets.samples("validation")]
    twins = find_duplicates(samples, known)
    if is_independent:
        # They may coincide with training samples as often as test samples do, and no more.
        usual = find_duplicates(sets.samples("test"), known).is_seen.mean()
        if twins.is_seen.mean() <= usual + MOST_FURTHER_TWINS:
            return held_out
    elif (
        twins.suggests_more
        or max(twins.is_seen.mean(), _share_of_repeats(twins)) > MOST_FURTHER_TWINS
    ):
        held_out = replace(held_out, way_out=f"{held_out.way_out} {IF_INDEPENDENT}")
    near = twins.is_seen[~twins.is_equal]
    if twins.suggests_more or near.sum() > MOST_NEAR_COPIES * len(near):
        raise CalibrantError(
            f"at least {twins.is_seen.sum():,} of the {len(samples):,} samples of "
            f"{held_out.source} are near copies of training or validation samples, and others are "
            "likely to be. So they cannot show how the model fares on new ones. Remove the copies "
            f"from the data, or name what they share in data.group_column. {held_out.way_out}"
        )
    return replace(held_out, is_twin=twins.is_seen, copies=twins.groups)


def repeats_the_test_set(samples: Samples, sets: StudySets) -> bool:
    return share_of_equals(samples, sets.samples("test")) > MOST_FURTHER_TWINS


def _share_of_repeats(twins: Duplicates) -> float:
    return 1 - len(np.unique(twins.groups)) / len(twins.groups)
