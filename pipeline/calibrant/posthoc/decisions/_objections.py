"""Checks that refuse a certificate which the binomial test would grant, but which would mislead.

They catch a model that is no better than a constant, samples that the model has seen, a guarantee
that sacrifices a rare class, and data that drifts.
"""

import math
import shlex
from collections.abc import Sequence
from itertools import product
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.messages import summarize_names
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.decisions._held_out import HeldOut
from calibrant.posthoc.decisions._promise import BoundedErrors, Flags, Outputs, chance_of_so_few
from calibrant.posthoc.decisions._rule import ClassCounts, Rule
from calibrant.posthoc.decisions.conformal import Sets
from calibrant.posthoc.decisions.guarantee import Guarantee
from calibrant.posthoc.decisions.recall import Recall

# The significance level of the statistical tests below.
CHANCE = 0.005
BEYOND_CHANCE = NormalDist().inv_cdf(1 - CHANCE)  # standard errors
LEAST_GROWTH = 1.15  # of the error rate that counts as drift, however many samples there are
MOST_NUMBERS = 20_000_000
# So few wrong answers about one class prove nothing. Among many classes, some class is unlucky.
FEWEST_MISSES, FEWEST_MISSES_OF_TWO_CLASSES = 5, 3
FEW_CLASSES = 10


def require_skill(sets: Sequence[Outputs], classes: Sequence[str]) -> None:
    """Refuse a model that is no better than always answering the commonest class.

    It is better if its accuracy is higher, or if its scores rank each class's samples above the
    others. The second matters for a rare class, which a useful model may never predict.
    """
    labels = np.concatenate([each.known_labels for each in sets])
    correct = np.concatenate([each.correct for each in sets])
    commonest = int(np.bincount(labels).argmax())
    constant = labels == commonest
    won, lost = int((correct & ~constant).sum()), int((constant & ~correct).sum())
    if won - lost > BEYOND_CHANCE * math.sqrt(won + lost):
        return
    step = math.ceil(len(labels) * len(classes) / MOST_NUMBERS)
    some = [each.take(np.arange(0, len(each), step)) for each in sets]
    scores = np.concatenate([_class_scores(each, len(classes)) for each in some])
    if _rise(scores, np.concatenate([each.known_labels for each in some])) > BEYOND_CHANCE:
        return
    raise CalibrantError(
        f"on {len(labels):,} labelled samples, this model is no better than a constant. It is "
        f"right on {correct.mean():.1%} of them, always answering {classes[commonest]!r} is right "
        f"on {constant.mean():.1%}, and its scores do not tell the classes apart beyond chance. So "
        "it can promise nothing. That takes a better model, or more samples of the other classes."
    )


def require_unseen(
    held_out: HeldOut, was_right: Flags, ratio: float = 0.75, other: str = "the validation data"
) -> None:
    """Refuse held-out samples that the model has probably seen in training.

    The sign is an error rate below `ratio` of that on the `other` data, by more than chance.
    `was_right` marks the right predictions there.
    """
    ours, theirs = ~held_out.unmarked.correct, ~was_right
    if not len(ours):
        return
    error = np.concatenate([ours, theirs]).std() * math.sqrt(1 / len(ours) + 1 / len(theirs))
    if ours.mean() < ratio * theirs.mean() and theirs.mean() - ours.mean() > 3 * error:
        raise CalibrantError(
            f"the model is right on {1 - ours.mean():.1%} of {held_out.source}, and on only "
            f"{1 - theirs.mean():.1%} of {other}. So it has probably seen those "
            "samples in training, or they are easier than others, and a promise that rests on them "
            f"would be false. Certify on samples that the model has never seen. {held_out.way_out}"
        )


def require_no_sacrifice(rule: Rule, held_out: Outputs, classes: Sequence[str]) -> None:
    """Refuse a guarantee over all answers that is kept while a rare class is mostly wrong."""
    if not rule.first(Guarantee):
        return
    counts = rule.count_by_class(held_out, len(classes))
    protected = {each.label for each in rule.promises if isinstance(each, Recall)}
    lost = [at for at in mostly_wrong(counts) if at not in protected]
    missed = sum(counts[at].missed for at in lost)
    answered = sum(counts[at].answered for at in lost)
    wrong = sum(each.missed for each in counts)
    are_most = 2 * missed > wrong
    if are_most and len(classes) > FEW_CLASSES:
        # Among many classes, a good model's few mistakes gather in the one or two hardest.
        are_most = chance_of_so_few(wrong - missed, wrong, 0.5) < CHANCE
    if are_most:
        names = summarize_names([repr(classes[at]) for at in lost])
        options = (f"--recall {shlex.quote(f'{classes[at]}=0.9')}" for at in lost[:3])
        raise CalibrantError(
            f"--guarantee: it would be kept by sacrificing {names}. Of {answered:,} such samples "
            f"that get an answer, {missed:,} get a wrong one, out of {wrong:,} wrong answers in "
            f"all. To limit how many of them are missed, add {' '.join(options)}, or another share."
        )


def mostly_wrong(counts: Sequence[ClassCounts]) -> list[int]:
    """The classes whose samples get more wrong answers than right ones, and more than a few."""
    fewest = FEWEST_MISSES_OF_TWO_CLASSES if len(counts) == 2 else FEWEST_MISSES
    return [at for at, own in enumerate(counts) if own.missed >= max(fewest, own.right + 1)]


def require_no_drift(
    rule: Rule, held_out: Outputs, times: NDArray[np.float64], validation: Outputs | None
) -> None:
    """Refuse a rule whose mistakes grow with time, unless they are still far below their limit.

    They may show first among the answers, or among the inputs that get none. The validation data,
    if there is any, is earlier than all the held-out samples.
    """
    sets = [(held_out, times)]
    if validation is not None:
        sets.append((validation, np.full(len(validation), -np.inf)))
    promises = [each for each in rule.promises if isinstance(each, BoundedErrors)]
    of_sets = rule.first(Sets)
    if of_sets and not promises:
        # Sets fail where the likeliest class does.
        promises = [Guarantee(of_sets.share)]
    for promise, served in product(promises, (Rule(), rule)):
        pieces = []
        for outputs, own_times in sets:
            answered = served.answers(outputs)
            concerned = promise.concerns(outputs, answered)
            pieces.append((promise.mistakes(outputs, answered), own_times[concerned]))
        mistakes, when = (np.concatenate(each) for each in zip(*pieces, strict=True))
        is_late = when >= np.median(times)
        if is_late.all() or not is_late.any():
            continue
        earlier, latest = mistakes[~is_late].mean(), mistakes[is_late].mean()
        if latest < max(LEAST_GROWTH * earlier, (1 - promise.share) / 2):
            continue
        rise = _rise(np.column_stack([-when, when]), mistakes.astype(np.int64))
        if rise > NormalDist().inv_cdf(1 - CHANCE / len(promises)):
            raise CalibrantError(
                f"the data drifts. Mistakes rise with time, from {earlier:.1%} on the earlier "
                f"samples to {latest:.1%} on the latest, so a promise would not last. Train on a "
                "shorter, recent period. Or certify on a recent sample with --certify-on, and do "
                "so again as the data moves on."
            )


def _class_scores(outputs: Outputs, classes: int) -> Floats:
    """Return (N, K) probabilities. With top labels, the other classes share what is left."""
    if outputs.probabilities.shape[1]:
        return outputs.probabilities
    is_top: Flags = outputs.predicted[:, None] == np.arange(classes)
    confidence = outputs.confidence[:, None]
    return np.where(is_top, confidence, (1 - confidence) / max(1, classes - 1))


def _rise(scores: Floats, labels: NDArray[np.int64]) -> float:
    """How far each sample's own column ranks it above the others, in standard errors.

    The mean and the variance are those over all orders of the labels (Hoeffding, 1951). For two
    classes this is the Mann-Whitney test.
    """
    # scipy.stats is slow to import, and only certifying needs it.
    from scipy.stats import rankdata

    count, sizes = len(labels), np.bincount(labels, minlength=scores.shape[1])
    ranks = rankdata(scores, axis=0)
    ranks -= ranks.mean(axis=0)
    ranks -= (ranks @ sizes / count)[:, None]
    variance = (ranks**2 @ sizes).sum() / max(1, count - 1)
    return float(ranks[np.arange(count), labels].sum() / math.sqrt(variance)) if variance else 0.0
