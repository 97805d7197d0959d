"""Tells whether a file's numbers are logits or probabilities, and converts them to logits.

The wrong kind would give plausible but wrong figures, so where it is not plain, the user must say.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.objections.scores import ROUNDING
from calibrant.io.predictions.column_names import LOGITS, PROBABILITIES, says_logarithm
from calibrant.io.predictions.questions import KindError
from calibrant.io.predictions.raw_table import RawTable
from calibrant.io.predictions.readings import OVER_ONE
from calibrant.io.storage.predictions import Kind

EXACT = 1e-4  # A sum this near to 1 is not worth a note.
LOG_ROUNDING = 5e-3


def as_logits(
    table: RawTable, values: NDArray[Any], words: set[str], stated: str | None
) -> tuple[NDArray[Any], Kind, str]:
    """Return the logits, their kind, and what the file's numbers were taken for.

    `words` are those that all the score columns' names share. `stated` is the user's word on the
    kind.
    """
    # −inf is the logit of a probability of 0, and may stand beside a finite one.
    is_broken = ~np.isfinite(values.max(axis=1))
    if is_broken.any():
        others = f", as in {is_broken.sum() - 1:,} more rows" if is_broken.sum() > 1 else ""
        raise CalibrantError(
            f"{table.place(int(is_broken.argmax()))}: a value is NaN or infinite{others}. Correct "
            "or remove the row."
        )
    if values.shape[1] == 1:
        return _binary(table, values[:, 0].astype(np.float64), words, stated)
    if stated is None and words == {"log", "kernels"}:
        return values, "log_kernels", "log-kernels"
    if stated is None and (words == {"log", "probabilities"} or _are_log_probabilities(values)):
        return values, "log_probabilities", "log-probabilities"
    if stated is None and says_logarithm(words) and values.max() <= 0:
        # A language model's choices need not hold all of its probability.
        return values, "logits", "logits"
    if (stated or _guess(table, values, words)) == "logits":
        return values, "logits", "logits"
    return _logarithms(table, values), "log_probabilities", "probabilities"


def _are_log_probabilities(values: NDArray[Any]) -> bool:
    if values.max() > LOG_ROUNDING:
        return False
    log_sums = np.logaddexp.reduce(values, axis=1, dtype=np.float64)
    return bool(np.abs(log_sums).max() < LOG_ROUNDING)


def _guess(table: RawTable, values: NDArray[Any], words: set[str]) -> str:
    """Return "logits" or "probabilities", or raise if the names and the numbers leave a doubt."""
    sums = values.sum(axis=1, dtype=np.float64)
    fitting = (np.abs(sums - 1) <= ROUNDING) & (values.min(axis=1) >= 0)
    if fitting.all():
        if words & LOGITS:
            raise KindError(f"{table.path} says logits, but each row sums to 1.")
        return "probabilities"
    if words & LOGITS:
        return "logits"
    row = int(fitting.argmin())
    odd_row = (
        f"{table.place(row)} sums to {sums[row]:.4g}, with a least value of {values[row].min():.3g}"
    )
    if fitting.mean() >= 0.5 or words & (PROBABILITIES - {"p"}):
        raise KindError(f"{odd_row}, though the file seems to hold probabilities.")
    never_negative = values.min() >= 0
    if never_negative and (values.max() <= 1 or np.ptp(sums) <= ROUNDING * sums.mean()):
        raise KindError(f"{odd_row}: these may be logits, or scaled probabilities.")
    if never_negative and np.array_equal(values, np.rint(values)):
        raise KindError(f"{table.path} holds whole numbers only, such as votes.")
    return "logits"


def _logarithms(table: RawTable, given: NDArray[Any]) -> NDArray[np.float64]:
    """Take the logarithms in place where possible, since the scores are most of the memory."""
    values = given.astype(np.float64, copy=not given.flags.writeable)
    sums = values.sum(axis=1)
    broken = (values.min(axis=1) < 0) | (sums == 0)
    if broken.any():
        raise KindError(
            f"{table.place(int(broken.argmax()))}: probabilities cannot be negative, or all 0.",
            "For logits or log-probabilities, use {kind}logits.",
        )
    worst = int(np.abs(sums - 1).argmax())
    if abs(sums[worst] - 1) > EXACT:
        table.notes.append(
            f"{table.place(worst)} sums to {sums[worst]:.6g}, so each row was divided by its sum."
        )
    with np.errstate(divide="ignore"):
        np.log(values, out=values)
    return values


def _binary(
    table: RawTable, column: NDArray[np.float64], words: set[str], stated: str | None
) -> tuple[NDArray[Any], Kind, str]:
    """Convert a single column, which scores the second of two classes."""
    if says_logarithm(words) and column.max() <= 0:
        column, stated = np.exp(column), "probabilities"
    inside = (column >= 0) & (column <= 1 + OVER_ONE)
    if stated is None and np.array_equal(column, np.rint(column)):
        raise CalibrantError(
            f"{table.path}: the one column of scores has only whole numbers. Predicted labels "
            "alone cannot be calibrated: save their confidences."
        )
    if stated == "logits" or (stated is None and (words & LOGITS or inside.mean() < 0.9)):
        if stated is None and not words & LOGITS and column.min() >= 0:
            raise KindError(f"{table.path} holds one column, up to {column.max():g}.")
        return np.column_stack([np.zeros_like(column), column]), "logits", "logits"
    if not inside.all():
        row = int(inside.argmin())
        cause = f"{table.place(row)}: {column[row]:g} is no probability."
        if stated:
            raise CalibrantError(f"{cause} If these are percentages, divide them by 100.")
        raise KindError(cause)
    column = np.minimum(column, 1)
    return _logarithms(table, np.c_[1 - column, column]), "log_probabilities", "probabilities"
