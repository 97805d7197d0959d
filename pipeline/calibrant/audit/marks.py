"""What a file of predictions says of its rows' origin: their split, and whose they are."""

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.alignment import POSITIONS, labels_in
from calibrant.audit.prediction_file import PredictionFile, is_split_name
from calibrant.data.groups import groups_of, joined
from calibrant.data.sources.records import splits_in
from calibrant.metrics.scored_set import ScoredSet, TopLabels
from calibrant.posthoc.calibrators import as_predictions
from calibrant.posthoc.decisions._held_out import Marks
from calibrant.tables.cells import as_number, category_key, name_in_words
from calibrant.tables.ids import holds_ids

TRAINING, VALIDATION = "marked as training data", "marked as validation data"
# These count rows, and start again where files were put together.
COUNTERS = (*POSITIONS, "", "index", "row", "no", "nr")
SATURATED = 1 - 1e-6
LEAST_REPEATED = 0.2  # of the rows. Fewer may have equal scores by chance


def marks_of(file: PredictionFile, validation: PredictionFile | None = None) -> Marks:
    """`validation` is the same model's file that the calibrator is fitted on."""
    splits, labels = _splits(file), np.asarray(labels_in(file))
    unfit = {TRAINING: splits == "train", VALIDATION: splits == "validation"}
    is_known, groups, names = unfit[TRAINING] | unfit[VALIDATION], None, []
    for title, cells in _id_columns(file).items():
        ids = groups_of(cells)
        if not _starts_again(cells, splits):
            unfit[f"with the {title} of a training or validation row"] = np.isin(ids, ids[is_known])
        if validation:
            unfit[f"whose {title} is in {validation.path.name} too"] = _are_in(
                file, validation, title
            )
        if len(np.unique(ids[~is_known])) < (~is_known).sum():
            groups = ids if groups is None else joined(groups, ids)
            names.append(title)
    if not _id_columns(file) and (copies := _copies(file, labels)) is not None:
        groups, names = copies, ["scores and label (a column `id` would tell them apart)"]
    return Marks(unfit, groups, " or ".join(names))


def _splits(file: PredictionFile) -> NDArray[np.str_]:
    """Each row's, or an empty text."""
    found = np.full(len(as_predictions(file.content).logits), "", "U10")
    for title, cells in file.context.items():
        if not is_split_name(title):
            continue
        # As in `is_train`, whose cells are true or false.
        flagged = min(splits_in(name_in_words(title)), default="")
        for value in {*cells}:
            split = min(splits_in(value), default="")
            if flagged and category_key(value) in ("1", "yes", "y"):
                split = flagged
            elif flagged == "test" and category_key(value) in ("0", "no", "n"):
                split = "train"
            if split in ("train", "validation"):
                found[np.array(cells) == value] = split
    return found


def _id_columns(file: PredictionFile) -> dict[str, list[str]]:
    """A column of one value names the file or the run, and not the samples."""
    found = {name: cells for name, cells in file.ids.items() if name not in COUNTERS}
    found |= {title: cells for title, cells in file.context.items() if holds_ids(title, cells)}
    return {title: cells for title, cells in found.items() if len({*cells}) > 1}


def _starts_again(cells: list[str], splits: NDArray[np.str_]) -> bool:
    """Each split counts its own rows, so equal numbers are different samples."""
    return all(_counts(np.array(cells)[splits == each].tolist()) for each in np.unique(splits))


def _counts(cells: list[str]) -> bool:
    numbers = [as_number(each) for each in cells]
    return numbers in ([*range(len(cells))], [*range(1, len(cells) + 1)])


def _are_in(file: PredictionFile, other: PredictionFile, title: str) -> NDArray[np.bool_]:
    """Which rows have an id of the other file.

    Two folders may each have an `001.jpg`, so a sample's own name counts only if the labels agree.
    """
    ours, theirs = _id_columns(file)[title], _id_columns(other).get(title, [])
    shared = np.isin(ours, theirs)
    if title not in file.ids or not shared.any():
        return shared
    own, others = (np.asarray(labels_in(each)) for each in (file, other))
    label_of = dict(zip(theirs, (other.classes[at] for at in others), strict=True))
    agree = all(label_of[ours[at]] == file.classes[own[at]] for at in np.flatnonzero(shared))
    return shared & (agree and not (_counts(ours) and _counts(theirs)))


def _copies(file: PredictionFile, labels: NDArray[np.int64]) -> NDArray[np.int64] | None:
    """Groups of rows with equal scores, where those are one sample that was logged several times.

    Trees and rounded scores repeat too. But their equal rows differ in their labels, or else all
    are right and have round scores.
    """
    top = file.content if isinstance(file.content, TopLabels) else ScoredSet(file.content)
    scores = np.column_stack([as_predictions(file.content).logits, top.predicted])
    _, groups, sizes = np.unique(scores, axis=0, return_inverse=True, return_counts=True)
    repeats = (sizes[groups] > 1) & (top.confidence < SATURATED)
    if repeats.mean() < LEAST_REPEATED:
        return None
    kinds = np.unique(np.column_stack([groups, labels])[repeats], axis=0)
    are_round = np.allclose(top.confidence[repeats], top.confidence[repeats].round(3), 0, 1e-6)
    if len(kinds) > len(np.unique(groups[repeats])) or (are_round and top.correct[repeats].all()):
        return None
    return groups.astype(np.int64)
