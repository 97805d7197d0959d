"""Fitting an export's detector and thresholds, and measuring how they fare on each set."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from calibrant.analysis.likeness import measure_likeness
from calibrant.errors import CalibrantError
from calibrant.export.column_limits import ColumnLimits
from calibrant.export.folder import PREDICTIONS, Description
from calibrant.export.held_out import read_certifying_samples, repeats_the_test_set, with_relatives
from calibrant.export.promised import TEST_SET, describe_promises
from calibrant.export.request import Request
from calibrant.export.scoring import Scorer
from calibrant.export.study_sets import StudySets
from calibrant.posthoc.calibrators import Fitted
from calibrant.posthoc.decisions import Flags, Outputs
from calibrant.posthoc.decisions._asked import Pick
from calibrant.posthoc.decisions._certifying import certify
from calibrant.posthoc.decisions._held_out import HeldOut, Marks
from calibrant.posthoc.decisions._objections import require_unseen
from calibrant.posthoc.decisions._rule import Rule
from calibrant.posthoc.decisions.abstention import Estimate
from calibrant.posthoc.detectors import detectors, with_ood_scores
from calibrant.runtime.messages import summarize_names
from calibrant.storage.predictions import Predictions
from calibrant.storage.samples import Samples

ON_FEATURES = "combined_centres"
OTHER_DATA = "To use other labelled data, name it with --certify-on."
MANY_WILD_ROWS = 0.02
# Of the errors on validation data. A model of the study has seen no test sample but by a copy.
FEWEST_ERRORS_OF_A_TRAINED_MODEL = 1 / 3


class Certifier:
    """For one model of a study."""

    def __init__(
        self, sets: StudySets, calibrator: Fitted | None, request: Request, pick: Pick
    ) -> None:
        self._sets, self._request, self._pick = sets, request, pick
        self._classes = sets.described["classes"]
        # On how the data of --certify-on was read. They name files, so they stay out of the export.
        self.reading_notes: list[str] = []
        # First, since a fault in these must show before the long work.
        request.promises.listed(self._classes)
        self._fresh: Samples | None = None
        if request.certify_on and PREDICTIONS not in sets.described:
            self._fresh = read_certifying_samples(sets, request.certify_on)
        self._limits = None
        if sets.columns:
            self._limits = ColumnLimits.fit(sets.columns, sets.samples("train"))
        self.scorer, on_validation = _scorer(sets, calibrator, request)
        self._validation = self._outputs("validation", on_validation)
        self._test = self._outputs("test")

    def describe(self, estimate: Estimate) -> Description:
        """`estimate` gives the threshold, unless a promise at a risk does."""
        asked, sets = self._request.promises, self._sets
        if asked:
            held_out, pick = self._held_out()
            self._require_unseen(held_out)
            aim = None if asked.has_a_risk else estimate
            rule, certificate = certify(asked, held_out, self._classes, self._validation, pick, aim)
        else:
            rule, certificate = Rule().aiming_at(estimate, self._validation), None
        found = describe_promises(asked, rule, certificate, self._classes) | {
            "statuses": bool(asked or self._request.onnx),
            "detector": self.scorer.detector,
            "limits": self._limits and self._limits.limits,
            "validation": rule.measure(self._validation),
            "test": rule.measure(self._test),
            "likeness": measure_likeness(
                sets.calibration.study, sets.model.run, sets.model.seeds[0]
            ),
        }
        if not certificate:
            found["by_class"] = rule.count_by_class(self._test, len(self._classes))
        for key, stems in (("ood", sets.ood), ("shift", sets.shifts)):
            found[key] = {name: rule.measure(self._outputs(stem)) for name, stem in stems.items()}
        return found

    def _outputs(self, stem: str, raw: Predictions | None = None) -> Outputs:
        found = self.scorer(raw or self._sets.raw(stem, self.scorer.needs_features))
        if self._limits:
            found = replace(
                found, is_wild=self._limits.is_wild(self._sets.samples(stem, len(found)))
            )
        return found

    def _held_out(self) -> tuple[HeldOut, Pick]:
        """With the model's share of the risk, if these samples may have helped to pick it."""
        sets, path = self._sets, self._request.certify_on
        if path is None:
            test = sets.samples("test", len(self._test))
            held_out = HeldOut(
                self._test, TEST_SET, self._way_out(test, self._test), Marks.load(sets.marks_file)
            )
            return with_relatives(held_out, test, sets, is_test=True), self._pick
        if self._fresh is None:
            return self._of_saved_predictions(path)
        self.reading_notes += self._fresh.notes
        outputs = self.scorer(sets.predicted(self._fresh, path.name, self.scorer.needs_features))
        if self._limits:
            outputs = replace(outputs, is_wild=self._limits.is_wild(self._fresh))
        # Then a row that was picked by its test results was picked by these samples too.
        is_the_test = repeats_the_test_set(self._fresh, sets)
        way_out = self._way_out(self._fresh, outputs)
        held_out = HeldOut(outputs, path.resolve().name, way_out, follows_validation=is_the_test)
        held_out = with_relatives(held_out, self._fresh, sets, is_test=False)
        return held_out, self._pick if is_the_test else Pick()

    def _of_saved_predictions(self, path: Path) -> tuple[HeldOut, Pick]:
        assert self._request.read_predictions
        sets = self._sets
        reading, classes = sets.described[PREDICTIONS], tuple(self._classes)
        raw, marks, self.reading_notes = self._request.read_predictions(path, reading, classes)
        is_validated = _are_among(raw, sets.raw("validation"))
        unfit = marks.unfit | {"also in the validation file": is_validated}
        held_out = HeldOut(self.scorer(raw), path.resolve().name, "", replace(marks, unfit=unfit))
        return held_out, self._pick if _are_among(raw, sets.raw("test")).any() else Pick()

    def _way_out(self, samples: Samples, outputs: Outputs) -> str:
        if not self._limits or (is_wild := outputs.wild_rows).mean() < MANY_WILD_ROWS:
            return OTHER_DATA
        causes = summarize_names(list(self._limits.wild_cells(samples)))
        return f"{is_wild.sum():,} of the samples get no answer, for {causes}. {OTHER_DATA}"

    def _require_unseen(self, held_out: HeldOut) -> None:
        if self._sets.model.run in self._sets.calibration.study.imports:
            require_unseen(held_out, self._validation)
        elif not self._sets.plan("download").get("independent"):
            require_unseen(held_out, self._validation, FEWEST_ERRORS_OF_A_TRAINED_MODEL)


def _scorer(
    sets: StudySets, calibrator: Fitted | None, request: Request
) -> tuple[Scorer, Predictions]:
    """With the validation predictions that it reads, whose features may take a pass to make."""
    plain, has_features = sets.raw("validation"), PREDICTIONS not in sets.described
    if not request.promises.unfamiliar:
        return Scorer(calibrator), plain
    name = request.detector or (ON_FEATURES if has_features else plain.ood_score)
    suitable = [*with_ood_scores(plain, calibrator).ood_scores]
    suitable += [key for key, each in detectors().items() if each.needs_features and has_features]
    if name not in suitable:
        raise CalibrantError(
            f"--detector: this row does not give what {name} reads. These suit it: "
            f"{', '.join(sorted(suitable))}."
        )
    if not detectors()[name].needs_features:
        return Scorer(calibrator, name), plain
    validation = sets.raw("validation", True)
    return Scorer(calibrator, name, detectors()[name].fit(sets.train(), validation)), validation


def _are_among(ours: Predictions, theirs: Predictions) -> Flags:
    """By their scores. Coarse scores repeat anyway, so of those only the same set is recognised."""
    rows, known = (
        [row.tobytes() for row in each.logits.astype(np.float32)] for each in (ours, theirs)
    )
    if sorted(rows) == sorted(known):
        return np.ones(len(rows), bool)
    distinct = set(known)
    found = np.array([row in distinct for row in rows])
    are_fine = len(distinct) > 0.9 * len(known)
    return found if are_fine and found.mean() > 0.1 else np.zeros(len(found), bool)
