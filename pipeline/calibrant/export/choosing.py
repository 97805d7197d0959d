"""Chooses the model to export, and counts how many others could have been in its place.

A user who names a row may have picked it by its test results, and the same test set then certifies
it. So the risk is shared among all rows. `best` picks on validation data, and keeps all the risk.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

from calibrant.analysis.calibration import Calibration, Model, what_it_needs
from calibrant.analysis.evidence import NLL_OF_CERTAINTY
from calibrant.analysis.plans import CalibratePlan
from calibrant.analysis.results import (
    ON_TEST,
    Evaluation,
    Metrics,
    Selection,
    metric_against_constant,
    row_name,
)
from calibrant.errors import CalibrantError
from calibrant.io.storage.dataclass_files import read_dataclass
from calibrant.messages import nearest
from calibrant.metrics.catalogue import gain, in_a_sentence, metric_title
from calibrant.posthoc.decisions import Pick
from calibrant.posthoc.ensemble import ensemble_name

BEST = "best"
SHARE_OF_TS = 0.8


@dataclass(frozen=True)
class Chosen:
    """`models` are those that could stand for the row. Validation data picks one of them."""

    row: str
    models: list[Model]
    calibrator: str | None
    pick: Pick = field(default_factory=Pick)


class Rows:
    """The rows of a study's results that can be exported."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration, self._study = calibration, calibration.study
        self._selection = read_dataclass(self._study.outputs / "selection.json", Selection)
        calibrators = (None, *calibration.calibrators)
        pairs = list(product([each.name for each in self._study.rows], calibrators))
        # Each maps a row's name to its uncalibrated row and its calibrator.
        self._single = {row_name(*pair): pair for pair in pairs}
        self._pooled = {
            row_name(ensemble_name(base, self._study.baseline), calibrator): (base, calibrator)
            for base, calibrator in pairs
        }
        self._every = self._single | self._pooled

    def choose(self, row: str, seed: int | None) -> Chosen:
        if row == BEST and row not in self._single:
            if seed is not None:
                raise CalibrantError("--seed: `best` picks its seed too. Name a row instead.")
            best = min(self._in_the_results(), key=self._rank)
            self._require_more_than_a_constant(best)
            return best
        found = self._named(row, seed)
        rows = {each.row: each for each in [*self._in_the_results(), self._named(row, None)]}
        candidates = list(rows.values())
        # A user who names the seed too could have named any seed of any row.
        counts = [1 if seed is None else len(each.models) for each in candidates]
        weights = [self._weight(each, candidates) for each in candidates]
        total = sum(weight * count for weight, count in zip(weights, counts, strict=True))
        return replace(found, pick=Pick(sum(counts), self._weight(found, candidates) / total))

    def _weight(self, chosen: Chosen, rows: list[Chosen]) -> float:
        """The row's part of its method's risk. The row with `ts`, the usual pick, gets most."""
        own = [
            each.calibrator for each in rows if self._method(each.row) == self._method(chosen.row)
        ]
        if "ts" not in own or len(own) == 1:
            return 1 / len(own)
        return SHARE_OF_TS if chosen.calibrator == "ts" else (1 - SHARE_OF_TS) / (len(own) - 1)

    def _method(self, row: str) -> tuple[str, bool]:
        """The row without its calibrator, and whether it is an ensemble."""
        return self._every[row][0], row in self._pooled

    def _named(self, row: str, seed: int | None) -> Chosen:
        if row.endswith(f"+{ON_TEST}"):
            raise CalibrantError(
                f"{row} has its temperature from test data. Export {row.removesuffix(ON_TEST)}ts, "
                "which has it from validation data."
            )
        is_pooled = row in self._pooled
        if row not in self._every:
            known = [BEST, *self._single, *(self._pooled if len(self._study.seeds) > 1 else ())]
            raise CalibrantError(f"the study has no row '{row}' to export. {nearest(row, known)}")
        base, calibrator = self._every[row]
        if calibrator and calibrator not in self._calibration.calibrators_of(base, is_pooled):
            raise CalibrantError(f"the study has no row {row}, since {what_it_needs(calibrator)}.")
        choice = self._selection.rows.get(base if is_pooled else row)
        if choice is None:
            raise CalibrantError(f"{row} has no results yet. Run `dvc repro`.")
        if choice.winner is None:
            raise CalibrantError(f"{row} has no model: every one of its runs diverged.")
        seeds = self._study.finished_seeds(choice.winner)
        if seed is not None and (is_pooled or seed not in seeds):
            problem = "pools all its seeds" if is_pooled else f"has the seeds {seeds}"
            raise CalibrantError(f"--seed: {row} {problem}.")
        if not is_pooled:
            models = [Model(choice.winner, (each,)) for each in seeds if seed in (None, each)]
            return Chosen(row, models, calibrator)
        if len(seeds) < 2:
            raise CalibrantError(f"{row} needs the row {base} at two seeds or more.")
        if self._study.record(choice.winner, seeds[0]).model is None:
            raise CalibrantError(f"{row} pools saved predictions. Export one of its seeds.")
        return Chosen(row, [Model(choice.winner, tuple(seeds), is_ensemble=True)], calibrator)

    def _in_the_results(self) -> list[Chosen]:
        """Every row of the results that can be exported."""
        ensembles = CalibratePlan.read(self._study.outputs / "plan/calibrate.json").ensembles
        found, refusals = [], []
        pooled = [row for row, (base, _) in self._pooled.items() if base in ensembles]
        for row in [*self._single, *pooled]:
            try:
                found.append(self._named(row, None))
            except CalibrantError as refusal:
                refusals.append(refusal)
        if not found:
            raise refusals[0]
        return found

    def _rank(self, chosen: Chosen) -> tuple[bool, float, float]:
        """A sort key: the mean validation metric of the row's seeds, best first, and then NLL."""
        metric, found = self._selection.metric, self._on_validation(chosen)
        value, nll = found.get(metric), found.get("nll")
        if value is None or nll is None:
            return True, math.inf, math.inf
        # Where no validation sample is wrong, a calibrator may win there by claiming certainty.
        claims_certainty = bool(chosen.calibrator) and nll <= NLL_OF_CERTAINTY
        return claims_certainty, round(-gain(metric, value), 12), nll

    def _on_validation(self, chosen: Chosen) -> Metrics:
        if chosen.row in self._pooled:
            # `select` does not measure ensembles.
            rows = self._evaluation.rows if self._evaluation else []
            return next((each.validation for each in rows if each.name == chosen.row), {})
        return self._selection.rows[chosen.row].validation

    def _require_more_than_a_constant(self, best: Chosen) -> None:
        constant = self._evaluation.constant if self._evaluation else None
        metric = metric_against_constant(self._selection.metric)
        ours = self._on_validation(best).get(metric)
        theirs = constant.validation[metric] if constant else None
        if ours is not None and theirs is not None and gain(metric, ours - theirs) <= 0:
            raise CalibrantError(
                f"no model beats a constant prediction on validation data. The best, {best.row}, "
                f"scores {ours:.3f} on {in_a_sentence(metric_title(metric))}, and the constant "
                f"{theirs:.3f}. To export it all the same, name that row in place of `best`."
            )

    def other_recommendation(self, chosen: Chosen) -> list[str]:
        """A note for `best`, if the verdict prefers another row."""
        verdict = self._evaluation.verdict if self._evaluation else None
        if not verdict or verdict.recommended in (None, chosen.row, f"{chosen.row}_test"):
            return []
        return [
            f"`best` is {chosen.row}, by validation data alone. The verdict also weighs the test "
            f"set and the cost, and recommends {verdict.recommended}, which you can export by name."
        ]

    def warnings(self, chosen: Chosen) -> list[str]:
        """What the study's verdict holds against the row's method."""
        evaluation = self._evaluation
        if not (evaluation and evaluation.verdict):
            return []
        useless = {
            evaluation.row(name).plain_name for name in evaluation.verdict.no_better_than_constant
        }
        if chosen.row not in {row_name(name, chosen.calibrator) for name in useless}:
            return []
        return [f"{chosen.row} is not shown to beat a constant prediction on the test samples."]

    @cached_property
    def _evaluation(self) -> Evaluation | None:
        file = self._study.outputs / "evaluation.json"
        return read_dataclass(file, Evaluation) if file.is_file() else None
