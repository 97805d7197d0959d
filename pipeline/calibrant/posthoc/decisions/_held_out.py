"""The labelled samples that are to certify a model, and the choice of those that may.

A promise needs independent samples that the model has not seen. So training rows, duplicates and
all but one sample of each group are left out, and the certificate says how many.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibrant.data.groups import one_of_each
from calibrant.errors import CalibrantError
from calibrant.io.storage.files import read_arrays, write_arrays
from calibrant.posthoc.decisions._promise import Flags, Outputs


@dataclass(frozen=True)
class Marks:
    """What is known of the samples' origin.

    `unfit` marks the samples that never certify, each kind under the words that say why. Only one
    sample of each of the `groups` certifies. `way_out` tells the user what to do if the groups are
    a misreading.
    """

    unfit: dict[str, Flags] = field(default_factory=dict)
    groups: NDArray[np.int64] | None = None
    group_name: str = "group"
    way_out: str = ""

    def take(self, rows: NDArray[np.intp]) -> "Marks":
        groups = None if self.groups is None else self.groups[rows]
        unfit = {why: each[rows] for why, each in self.unfit.items()}
        return replace(self, unfit=unfit, groups=groups)

    def save(self, path: Path) -> None:
        """Write the marks, unless no sample has any."""
        unfit = {why: each for why, each in self.unfit.items() if each.any()}
        if unfit or self.groups is not None:
            arrays = {"reasons": np.array([*unfit], str), "unfit": np.array([*unfit.values()])}
            write_arrays(path, vars(self) | arrays)

    @classmethod
    def load(cls, path: Path) -> "Marks":
        if not path.is_file():
            return cls()
        saved = read_arrays(path)
        unfit = dict(zip(saved["reasons"].tolist(), saved["unfit"], strict=True))
        return cls(unfit, saved.get("groups"), saved["group_name"], saved["way_out"])


@dataclass(frozen=True)
class HeldOut:
    """`source` names the samples, and `way_out` says what to do if too few can certify.

    `is_seen` marks those with a near-duplicate among the training or validation samples. Samples
    that are near-duplicates of each other share a number in `copies`.
    """

    outputs: Outputs
    source: str
    way_out: str = ""
    marks: Marks = field(default_factory=Marks)
    is_seen: Flags | None = None
    copies: NDArray[np.int64] | None = None
    times: NDArray[np.float64] | None = None
    follows_validation: bool = True  # whether they come directly after the validation data in time
    is_test: bool = False  # whether they are a study's test set
    has_classes: bool = True  # False where it is only known whether each answer is right

    @property
    def unmarked(self) -> Outputs:
        """The outputs of all samples that are not marked as unfit, duplicates included."""
        is_unfit = np.any([np.zeros(len(self.outputs), bool), *self.marks.unfit.values()], axis=0)
        return self.outputs.take(~is_unfit)

    @property
    def ways_out(self) -> list[str]:
        return [self.way_out, self.marks.way_out]

    def selections(self) -> tuple[list[NDArray[np.intp]], list[str]]:
        """Return the sets of rows on which a promise must hold, and why others are left out.

        The first set is without near-duplicates. Those may also be ordinary, as in a table of
        coarse columns, and then they belong to the population. So a second set has them.
        """
        rows, left_out = np.arange(len(self.outputs)), []

        def keep(kept: NDArray[np.intp], why: str) -> NDArray[np.intp]:
            if len(kept) < len(rows):
                left_out.append(f"{len(rows) - len(kept):,} {why}")
            return kept

        for why, is_unfit in self.marks.unfit.items():
            rows = keep(rows[~is_unfit[rows]], why)
        groups = self.marks.groups
        if groups is not None:
            rows = keep(rows[one_of_each(groups[rows])], f"with another's {self.marks.group_name}")
        with_duplicates = rows
        if self.is_seen is not None:
            rows = keep(rows[~self.is_seen[rows]], "very like a training or validation sample")
        if self.copies is not None:
            rows = keep(rows[one_of_each(self.copies[rows])], "very like another of them")
        if not len(rows):
            raise CalibrantError(
                f"no sample can certify. {self.explained(left_out)} {self.way_out}"
            )
        if len(rows) < len(with_duplicates):
            return [rows, with_duplicates], left_out
        return [rows], left_out

    def explained(self, left_out: list[str]) -> str:
        if not left_out:
            return ""
        kinds = "; ".join(left_out)
        return f"Left out of the {len(self.outputs):,} samples of {self.source}: {kinds}."
