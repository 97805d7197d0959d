"""Whether numbers are logits or probabilities. Where that is not plain, the user must say."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.raw_table import RawTable
from calibrant.errors import CalibrantError
from calibrant.metrics.softmax import Softmax
from calibrant.storage.predictions import Kind
from calibrant.tables.rows import plain_name

# Probabilities that were saved with two decimals still sum to 1 within this.
ROUNDING = 0.03
EXACT = 1e-6
LOG_ROUNDING = 5e-3
# Not a bare 0 or arr_0, which are pandas' and NumPy's names for whatever comes first.
OF_CLASS_0 = re.compile(r"(?!arr_0$).*[a-z]_?0|(.*_)?(false|neg|negative|no)(_.*)?")
ASK = "Say which they are with --kind logits or --kind probabilities."


def as_logits(table: RawTable, stated: str | None) -> tuple[NDArray[Any], Kind, str]:
    """Logits, their kind, and what the numbers were taken for."""
    _require_numbers(table)
    values = table.numbers
    if values.shape[1] == 1:
        return _binary(table, stated)
    if stated is None and table.hint in ("log_probabilities", "log_kernels"):
        kind: Kind = "log_kernels" if table.hint == "log_kernels" else "log_probabilities"
        return values, kind, table.hint.replace("_", "-")
    if stated is None and _are_log_probabilities(values):
        return values, "log_probabilities", "log-probabilities"
    if (stated or _guess(table)) == "logits":
        return values, "logits", "logits"
    return _logarithms(table), "log_probabilities", "probabilities"


def _require_numbers(table: RawTable) -> None:
    """−inf is the logit of a probability of 0, and may stand beside a finite one."""
    broken = ~np.isfinite(table.numbers.max(axis=1))
    if broken.any():
        raise CalibrantError(
            f"{table.place(int(broken.argmax()))}: a value is NaN or infinite"
            + f", as in {broken.sum() - 1:,} more rows" * int(broken.sum() > 1)
            + ". Mend or remove the row."
        )


def _are_log_probabilities(values: NDArray[Any]) -> bool:
    if values.max() > LOG_ROUNDING:
        return False
    softmax = Softmax.of(values)
    return bool(np.abs(softmax.top + softmax.log_total).max() < LOG_ROUNDING)


def _guess(table: RawTable) -> str:
    values, hint = table.numbers, table.hint.lower()
    sums = values.sum(axis=1, dtype=np.float64)
    fitting = (np.abs(sums - 1) <= ROUNDING) & (values.min(axis=1) >= 0)
    if fitting.all():
        if "logit" in hint:
            raise CalibrantError(f"{table.path} says logits, but each row sums to 1. {ASK}")
        return "probabilities"
    if "logit" in hint:
        return "logits"
    row = int(fitting.argmin())
    odd = (
        f"{table.place(row)} sums to {sums[row]:.4g}, with a least value of {values[row].min():.3g}"
    )
    if fitting.mean() >= 0.5 or "prob" in hint or "softmax" in hint:
        raise CalibrantError(f"{odd}, though the file seems to hold probabilities. {ASK}")
    never_negative = values.min() >= 0
    if never_negative and (values.max() <= 1 or np.ptp(sums) <= ROUNDING * sums.mean()):
        raise CalibrantError(f"{odd}: these may be logits, or scaled probabilities. {ASK}")
    if never_negative and np.array_equal(values, np.rint(values)):
        raise CalibrantError(f"{table.path} holds whole numbers only, such as votes. {ASK}")
    return "logits"


def _logarithms(table: RawTable) -> NDArray[np.float64]:
    values = table.numbers.astype(np.float64)
    sums = values.sum(axis=1)
    broken = (values.min(axis=1) < 0) | (sums == 0)
    if broken.any():
        raise CalibrantError(
            f"{table.place(int(broken.argmax()))}: probabilities cannot be negative, or all 0. "
            "For logits or log-probabilities, use --kind logits."
        )
    worst = int(np.abs(sums - 1).argmax())
    if abs(sums[worst] - 1) > EXACT:
        table.notes.append(
            f"{table.place(worst)} sums to {sums[worst]:.6g}, so each row was divided by its sum."
        )
    with np.errstate(divide="ignore"):
        np.log(values, out=values)
    return values


def _binary(table: RawTable, stated: str | None) -> tuple[NDArray[Any], Kind, str]:
    """One column is the second of two classes."""
    column = table.numbers[:, 0].astype(np.float64)
    name = "".join(table.names) or table.hint
    if OF_CLASS_0.fullmatch(plain_name(name)):
        raise CalibrantError(
            f"{table.path}: one column is taken for class 1's, but {name!r:.40} seems to be class "
            "0's. Add the other class's column, or if it is class 1's, rename it."
        )
    inside = (column >= 0) & (column <= 1)
    if stated is None and np.array_equal(column, np.rint(column)):
        raise CalibrantError(f"{table.path} holds one column of whole numbers, not predictions.")
    named_logits = "logit" in table.hint.lower()
    if stated == "logits" or (stated is None and (named_logits or inside.mean() < 0.9)):
        if stated is None and not named_logits and column.min() >= 0:
            raise CalibrantError(f"{table.path} holds one column, up to {column.max():g}. {ASK}")
        return np.column_stack([np.zeros_like(column), column]), "logits", "logits of class 1"
    if not inside.all():
        row = int(inside.argmin())
        raise CalibrantError(f"{table.place(row)}: {column[row]:g} is no probability. {ASK}")
    table.numbers = np.column_stack([1 - column, column])
    return _logarithms(table), "log_probabilities", "probabilities of class 1"
