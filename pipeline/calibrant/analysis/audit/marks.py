"""Finds the rows of a file of predictions that cannot certify a promise, and those that are
related.

A promise needs independent samples that nothing was fitted on. A file's spare columns often show
otherwise: a column of splits marks training rows, and a column of ids marks one patient's rows.
"""

import numpy as np
from numpy.typing import NDArray

from calibrant.analysis.audit.alignment import POSITIONS, answers_of
from calibrant.data.groups import groups_of, joined
from calibrant.io.class_matching import united_classes
from calibrant.io.predictions.prediction_file import PredictionFile, is_split_name
from calibrant.io.tables.cells import as_number, category_key, name_in_words
from calibrant.io.tables.ids import holds_ids
from calibrant.io.tables.split_names import splits_in
from calibrant.metrics.scored_set import ScoredSet
from calibrant.posthoc.decisions import Marks, Outputs, repeated_samples

TRAINING, VALIDATION = "marked as training data", "marked as validation data"
# These count rows, and start again where files were put together.
COUNTERS = (*POSITIONS, "", "index", "row", "no", "nr")
FEWEST_SAMPLES = 10  # A column of fewer values names a file or a run, and not the samples.
MOST_SPLITS = 4
SHORT_WORDS = {"trn": "train", "tr": "train", "tst": "test", "te": "test", "holdout": "test"}
TRUTH_VALUES = {"1": True, "yes": True, "y": True, "0": False, "no": False, "n": False}
OWN_NAMES = "If they are different samples, give each its own name in a column `id`."


def marks_of(file: PredictionFile, validation: PredictionFile | None = None) -> Marks:
    """`validation` is the same model's file that the calibrator is fitted on."""
    splits, unclear_column = _splits(file)
    unfit = {TRAINING: splits == "train", VALIDATION: splits == "validation"}
    is_seen = unfit[TRAINING] | unfit[VALIDATION]
    if unclear_column:
        why = f"whose {unclear_column} may mark training data, and should read `train` or `test`"
        unfit[why] = np.ones(len(file), bool)
    id_columns = _id_columns(file)
    groups, group_titles = None, []
    for title, cells in id_columns.items():
        ids = groups_of(cells)
        if not _starts_again(cells, splits):
            unfit[f"with the {title} of a training or validation row"] = np.isin(ids, ids[is_seen])
        if validation:
            why = f"whose {title} is in {validation.path.name} too"
            unfit[why] = _is_also_in(validation, file, title, cells)
        if len(np.unique(ids[~is_seen])) < (~is_seen).sum():
            groups = ids if groups is None else joined(groups, ids)
            group_titles.append(title)
    if group_titles:
        name = " or ".join(group_titles)
        advice = f"If rows with one {name} are unrelated, drop that column."
        return Marks(unfit, groups, name, advice)
    # Ids that merely count the rows may count one sample several times.
    if all(map(_counts, id_columns.values())) and not is_seen.all():
        repeats = repeated_samples(_outputs(file).take(~is_seen))
        if repeats is not None:
            groups = -1 - np.arange(len(file))
            groups[~is_seen] = repeats
            return Marks(unfit, groups, "scores and label", OWN_NAMES)
    return Marks(unfit)


def _is_also_in(
    other: PredictionFile, file: PredictionFile, title: str, cells: list[str]
) -> NDArray[np.bool_]:
    """Flag the rows of `file` whose id in this column occurs in the other file too."""
    theirs = _id_columns(other).get(title, [])
    shared = np.isin(cells, theirs)
    if title in file.ids and shared.any():
        shared &= _name_the_same_samples(file, cells, other, theirs)
    return shared


def _outputs(file: PredictionFile) -> Outputs:
    top = answers_of(file)
    every = np.exp(top.log_probabilities) if isinstance(top, ScoredSet) else np.empty((len(top), 0))
    if file.has_flags_only:
        # Whether an answer is right is then its label, and no part of the model's output.
        same = np.zeros(len(top), np.int64)
        return Outputs(same, top.confidence, top.confidence, every, labels=top.predicted)
    return Outputs(top.predicted, top.confidence, top.confidence, every, labels=file.labels)


def _splits(file: PredictionFile) -> tuple[NDArray[np.str_], str | None]:
    """Return each row's split or "", and the title of a column of splits that is not understood."""
    found, unclear = np.full(len(file), "", "U10"), None
    for title, cells in file.context.items():
        values = {*cells}
        if len(values) > MOST_SPLITS and not is_split_name(title):
            continue
        named = {value: _split_of(value, title) for value in values}
        # Under another name, `train` may be a vehicle, unless the other values are splits too.
        are_splits = len(values) > 1 and all(named.values())
        if is_split_name(title) or are_splits:
            for value, split in named.items():
                if split in ("train", "validation"):
                    found[np.array(cells) == value] = split
        is_plainly_named = name_in_words(title) in ("split", "subset", "partition", "train_test")
        if is_plainly_named and 1 < len(values) < MOST_SPLITS and not any(named.values()):
            unclear = title
    return found, unclear


def _split_of(cell: str, title: str) -> str:
    """Return the split that a cell names, or that it implies under a title such as `is_train`."""
    flagged = _named_splits(name_in_words(title))
    if is_split_name(title) and len(flagged) == 1 and category_key(cell) in TRUTH_VALUES:
        (split,) = flagged
        otherwise = "train" if split == "test" else "test"
        return split if TRUTH_VALUES[category_key(cell)] else otherwise
    return min(_named_splits(cell), default="")


def _named_splits(text: str) -> set[str]:
    words = name_in_words(text).replace("hold_out", "holdout").split("_")
    return splits_in(text) | {SHORT_WORDS[word] for word in words if word in SHORT_WORDS}


def _id_columns(file: PredictionFile) -> dict[str, list[str]]:
    found = {name: cells for name, cells in file.ids.items() if name not in COUNTERS}
    found = {name: cells for name, cells in found.items() if len({*cells}) >= FEWEST_SAMPLES}
    return found | {
        title: cells for title, cells in file.context.items() if holds_ids(title, cells)
    }


def _starts_again(cells: list[str], splits: NDArray[np.str_]) -> bool:
    """Whether each split counts its own rows, so that equal numbers are different samples."""
    return all(_counts(np.array(cells)[splits == each].tolist()) for each in np.unique(splits))


def _counts(cells: list[str]) -> bool:
    numbers = [as_number(each) for each in cells]
    return numbers in ([*range(len(cells))], [*range(1, len(cells) + 1)])


def _name_the_same_samples(
    file: PredictionFile, ours: list[str], other: PredictionFile, theirs: list[str]
) -> bool:
    """Two folders may each have an `001.jpg`, so shared names count only if the labels agree."""
    own, others = np.asarray(file.labels), np.asarray(other.labels)
    _, positions = united_classes(file.classes, other.classes)
    label_of = {name: positions[label] for name, label in zip(theirs, others, strict=True)}
    agree = all(label_of[name] == own[row] for row, name in enumerate(ours) if name in label_of)
    return agree and not (_counts(ours) and _counts(theirs))
