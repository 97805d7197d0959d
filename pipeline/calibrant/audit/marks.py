"""What a file of predictions says of its rows' origin: their split, and whose they are."""

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.alignment import POSITIONS, labels_in
from calibrant.audit.prediction_file import PredictionFile, is_split_name
from calibrant.data.groups import groups_of, joined
from calibrant.data.sources.records import splits_in
from calibrant.metrics.scored_set import ScoredSet, TopLabels
from calibrant.posthoc.calibrators import as_predictions
from calibrant.posthoc.decisions import Outputs
from calibrant.posthoc.decisions._held_out import Marks
from calibrant.posthoc.decisions._repeats import repeated_samples
from calibrant.tables.cells import as_number, category_key, name_in_words
from calibrant.tables.ids import holds_ids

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
    splits, unclear = _splits(file)
    unfit = {TRAINING: splits == "train", VALIDATION: splits == "validation"}
    is_known, groups, names = unfit[TRAINING] | unfit[VALIDATION], None, []
    if unclear:
        why = f"whose {unclear} may mark training data, and should read `train` or `test`"
        unfit[why] = np.ones(len(splits), bool)
    columns, of_validation = _id_columns(file), _id_columns(validation) if validation else {}
    for title, cells in columns.items():
        ids = groups_of(cells)
        if not _starts_again(cells, splits):
            unfit[f"with the {title} of a training or validation row"] = np.isin(ids, ids[is_known])
        if validation:
            theirs = of_validation.get(title, [])
            shared = np.isin(cells, theirs)
            if title in file.ids and shared.any():
                shared &= _name_the_same_samples(file, cells, validation, theirs)
            unfit[f"whose {title} is in {validation.path.name} too"] = shared
        if len(np.unique(ids[~is_known])) < (~is_known).sum():
            groups = ids if groups is None else joined(groups, ids)
            names.append(title)
    if names:
        name = " or ".join(names)
        return Marks(
            unfit, groups, name, f"If rows with one {name} are unrelated, drop that column."
        )
    # Ids that merely count the rows may count one sample several times.
    if all(map(_counts, columns.values())) and not is_known.all():
        found = repeated_samples(_outputs(file).take(~is_known))
        if found is not None:
            groups = -1 - np.arange(len(splits))
            groups[~is_known] = found
            return Marks(unfit, groups, "scores and label", OWN_NAMES)
    return Marks(unfit)


def _outputs(file: PredictionFile) -> Outputs:
    top = file.content if isinstance(file.content, TopLabels) else ScoredSet(file.content)
    every = np.exp(top.log_probabilities) if isinstance(top, ScoredSet) else np.empty((len(top), 0))
    return Outputs(top.predicted, top.confidence, top.confidence, every, labels=labels_in(file))


def _splits(file: PredictionFile) -> tuple[NDArray[np.str_], str | None]:
    """Each row's, or an empty text. And a column of splits that cannot be understood, if any."""
    found, unclear = np.full(len(as_predictions(file.content).logits), "", "U10"), None
    for title, cells in file.context.items():
        values = {*cells}
        if len(values) > MOST_SPLITS and not is_split_name(title):
            continue
        named = {value: _split_of(value, title) for value in values}
        # Under another name, `train` may be a vehicle, unless the other values are splits too.
        are_splits = len(values) > 1 and all(named.values())
        if is_split_name(title) or are_splits:
            for value in (each for each in values if named[each] in ("train", "validation")):
                found[np.array(cells) == value] = named[value]
        is_plainly_named = name_in_words(title) in ("split", "subset", "partition", "train_test")
        if is_plainly_named and 1 < len(values) < MOST_SPLITS and not any(named.values()):
            unclear = title
    return found, unclear


def _split_of(cell: str, title: str) -> str:
    """As its own word says, or as true and false do under a title such as `is_train`."""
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
    """Each split counts its own rows, so equal numbers are different samples."""
    return all(_counts(np.array(cells)[splits == each].tolist()) for each in np.unique(splits))


def _counts(cells: list[str]) -> bool:
    numbers = [as_number(each) for each in cells]
    return numbers in ([*range(len(cells))], [*range(1, len(cells) + 1)])


def _name_the_same_samples(
    file: PredictionFile, ours: list[str], other: PredictionFile, theirs: list[str]
) -> bool:
    """Two folders may each have an `001.jpg`, so shared names count only if the labels agree."""
    own, others = (np.asarray(labels_in(each)) for each in (file, other))
    label_of = dict(zip(theirs, (other.classes[at] for at in others), strict=True))
    shared = (at for at, name in enumerate(ours) if name in label_of)
    agree = all(label_of[ours[at]] == file.classes[own[at]] for at in shared)
    return agree and not (_counts(ours) and _counts(theirs))
