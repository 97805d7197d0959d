"""Sets a part of the new data aside, and fits a new calibrator on it if that does better.

The part never certifies, even if the old calibrator stays, since it took part in that choice.
"""

import math
from contextlib import suppress

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.export.description import Description
from calibrant.export.renewal.new_data import NewData
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.calibrators import Fitted, as_predictions, require_calibrator
from calibrant.posthoc.cross_fitting import can_be_judged, fair_fit
from calibrant.posthoc.decisions import BoundedErrors, Flags, Promises
from calibrant.posthoc.decisions.precision import Precision
from calibrant.posthoc.decisions.recall import Recall

SHARE = 0.25
ROOM_FOR_MISTAKES = 4  # times the samples that a promise takes if none is wrong
FEWEST_SAMPLES = 25  # A smaller part could show nothing, and so all samples certify.
ENOUGH_SAMPLES, ENOUGH_OF_A_CLASS = 1000, 20
LARGEST_LOSS = 30.0  # so that a probability of 0 does not decide alone


def fitting_rows(data: NewData, old: Description, asked: Promises, is_needed: bool) -> Flags:
    """A random quarter of the groups, or fewer if the promises need them. No label has a say."""
    classes = len(old.classes)
    count = len(as_predictions(data.raw).logits)
    usable = ~np.any([np.zeros(count, bool), *data.marks.unfit.values()], axis=0)
    related = (each for each in (data.marks.groups, data.copies) if each is not None)
    distinct, member_of = np.unique(next(related, np.arange(count))[usable], return_inverse=True)
    size = min(math.ceil(SHARE * len(distinct)), max(ENOUGH_SAMPLES, ENOUGH_OF_A_CLASS * classes))
    if not is_needed:
        size = min(size, len(distinct) - _reserved(old, asked))
        size = size if size >= FEWEST_SAMPLES else 0
    usable[usable] = (np.random.RandomState(0).permutation(len(distinct)) < size)[member_of]
    return usable


def _reserved(old: Description, asked: Promises) -> int:
    """About how many samples the promises take, which come before a new calibrator."""
    most = 0.0
    for each in asked.listed(old.classes):
        if isinstance(each, BoundedErrors):
            without_a_mistake = math.log(each.risk) / math.log(each.share)
            share = 1.0
            if isinstance(each, Recall | Precision) and old.usual:
                share = old.usual.frequencies[each.label]
            most = max(most, ROOM_FOR_MISTAKES * without_a_mistake / share)
    return math.ceil(most)


def better_calibrator(data: NewData, rows: Flags, old: Fitted | None) -> Fitted | None:
    """A new fit, if its cross-fitted NLL is below the old calibrator's by a standard error.

    The old kind of calibrator competes, and one with a bias for each class, which follows the
    classes' frequencies.
    """
    part = as_predictions(data.raw).take(rows)
    if len(part.logits) < FEWEST_SAMPLES:
        return None
    has_top_labels = isinstance(data.raw, TopLabels)
    usual = ["platt"] if has_top_labels else ["ts", "svs"]
    before, gains = _losses(part, old), {}
    for name in dict.fromkeys([old.name, *usual] if old else usual):
        with suppress(CalibrantError):
            require_calibrator(name, None if has_top_labels else part.logits.shape[1], data.name)
            if can_be_judged(part, name):
                gain = before - _losses(part, fair_fit(part, name))
                if gain.mean() > gain.std(ddof=1) / math.sqrt(len(gain)):
                    gains[name] = gain.mean()
    if not gains:
        return None
    return Fitted.on(part, max(gains, key=gains.__getitem__))


def _losses(part: Predictions, calibrator: Fitted | None) -> Floats:
    return np.minimum(ScoredSet(calibrator(part) if calibrator else part).losses, LARGEST_LOSS)
