"""Measures and compares the audited models with the functions of a study's `evaluate` stage.

The result is an ordinary `Evaluation`, so a study's tables and figures serve an audit too.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from calibrant.analysis.audit.judging import AuditedModel
from calibrant.analysis.audit.marks import marks_of
from calibrant.analysis.comparison import primary_comparisons, secondary_comparisons
from calibrant.analysis.evidence import Evidence
from calibrant.analysis.measurement import measure_row
from calibrant.analysis.resampling import Resampler
from calibrant.analysis.results import Evaluation, Identity
from calibrant.analysis.verdict import decide
from calibrant.io.predictions.prediction_file import PredictionFile
from calibrant.messages import summarize_names


@dataclass
class Audit:
    """`models` has a list for each name, with one model a seed. The first name is the baseline."""

    models: dict[str, list[AuditedModel]]
    notes: list[str]

    def __post_init__(self) -> None:
        every = [model for seeds in self.models.values() for model in seeds]
        self._first, self._is_single = every[0], len(every) == 1
        self.files: list[PredictionFile] = [file for model in every for file in model.files]
        of_the_models = [note for model in every for note in model.notes]
        self.notes = list(dict.fromkeys([*of_the_models, *self.notes]))

    @cached_property
    def entry(self) -> dict[str, Any]:
        """What --json prints."""
        if self._is_single:
            return self._first.entry
        found = {name: _mean([each.entry for each in seeds]) for name, seeds in self.models.items()}
        verdict = self.evaluation.verdict
        return {"models": found, "comparisons": self.evaluation.comparisons, "verdict": verdict}

    @cached_property
    def evaluation(self) -> Evaluation:
        first = self._first
        resampler = Resampler(first.options.bins, groups=marks_of(first.test).groups)
        rows, spreads = [], {}
        for name, models in self.models.items():
            for calibrator in first.scored:
                identity = self._identity(name, calibrator)
                scored = {str(at): iter([m.scored[calibrator]]) for at, m in enumerate(models)}
                row, spreads[identity.name] = measure_row(
                    identity, scored, resampler, first.options.sets
                )
                rows.append(row)
        # Temperature scaling is the plainest, and so the one to beat.
        fits = sorted(first.fits.values(), key=lambda fit: fit.name != "ts")
        titles = {fit.name: fit.calibrator.title for fit in fits}
        metric = "nll" if all("nll" in each for each in spreads.values()) else "accuracy"
        evidence = Evidence(rows, spreads, metric, next(iter(titles), None))
        primary = primary_comparisons(evidence)
        file_names = [each.test.path.name for seeds in self.models.values() for each in seeds]
        return Evaluation(
            data=summarize_names(file_names),
            ece_bins=first.options.bins,
            set_coverage=first.options.sets,
            class_names=list(first.test.classes),
            ood=list(first.ood),
            calibrators=titles,
            rows=rows,
            comparisons=primary + secondary_comparisons(evidence),
            verdict=decide(evidence, primary) if primary else None,
            data_notes=self.notes,
        )

    def _identity(self, name: str, calibrator: str | None) -> Identity:
        models, fit = self.models[name], self._first.fits.get(calibrator)
        # Files have no seeds, so they get numbers: 1 and 2 for two files, 3 to 5 for three, and so
        # on. Names with equally many files are then paired in order, and any others share no seed.
        start = sum(range(len(models)))
        return Identity(
            plain_name=name,
            method=name,
            baseline=next(iter(self.models)),
            run=name,
            title=name,
            calibrator=calibrator,
            changes_class=bool(fit and fit.calibrator.changes_class),
            seeds=list(range(start, start + len(models))) if len(models) > 1 else [],
            validation=_mean([model.on_validation(calibrator) for model in models]),
        )


def _mean(values: list[Any]) -> Any:
    """Average nested dictionaries of metrics. A metric that is None for one seed is None."""
    if any(each is None for each in values):
        return None
    if isinstance(values[0], dict):
        return {key: _mean([each.get(key) for each in values]) for key in values[0]}
    return fmean(values)
