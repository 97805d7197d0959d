"""Fits the detector and the thresholds of a study's export, and measures them on each set.

The statistics are in `posthoc/decisions`. This file finds the samples for them: the study's test
set, or the data of `--certify-on`.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from calibrant.analysis.likeness import measure_likeness
from calibrant.errors import CalibrantError
from calibrant.export.column_limits import ColumnLimits
from calibrant.export.description import Description
from calibrant.export.held_out import read_certifying_samples, repeats_the_test_set, with_relatives
from calibrant.export.request import DEFAULT_DETECTOR, Request
from calibrant.export.scoring import Scorer, calibrates_by_features, suitable_detector
from calibrant.export.study_sets import StudySets
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.messages import summarize_names
from calibrant.posthoc.calibrators import Fitted, require_arrays
from calibrant.posthoc.decisions import (
    Answered,
    Flags,
    HeldOut,
    Marks,
    Outputs,
    Pick,
    Rule,
    Usual,
    certify,
    require_unseen,
)
from calibrant.posthoc.decisions.abstention import Estimate
from calibrant.posthoc.detectors import find_detector

TEST_SET = "the study's test set"
OTHER_DATA = "To use other labelled data, name it with --certify-on."
MANY_WILD_ROWS = 0.02
# As a share of its errors on validation data. The study's own model can have seen a test sample
# only through a duplicate, so it takes stronger evidence to suspect that than of an imported one.
FEWEST_ERRORS_OF_A_TRAINED_MODEL = 1 / 3


class Certifier:
    """It fits one model's `scorer` when it is made. `describe` then fits the thresholds."""

    def __init__(
        self, sets: StudySets, calibrator: Fitted | None, request: Request, pick: Pick
    ) -> None:
        self._sets, self._request, self._pick = sets, request, pick
        self._classes = sets.described.classes
        self.reading_notes: list[str] = []
        # A wrong class name or an unreadable file must show before the long work.
        request.promises.listed(self._classes)
        self._fresh: Samples | None = None
        if request.certify_on and not sets.described.predictions:
            self._fresh = read_certifying_samples(sets, request.certify_on)
        self._limits = None
        if sets.columns:
            self._limits = ColumnLimits.fit(sets.columns, sets.samples("train"))
        self.scorer, on_validation = _scorer(sets, calibrator, request)
        self._validation = self._outputs("validation", on_validation)
        self._test = self._outputs("test")

    def describe(self, estimate: Estimate) -> Description:
        """Return the export's description with its rule, and with its figures on each set.

        `estimate` gives the threshold, unless a promise at a risk does.
        """
        asked, sets = self._request.promises, self._sets
        if asked:
            held_out, pick = self._held_out()
            self._require_unseen(held_out)
            aim = None if asked.has_a_risk else estimate
            rule, certificate = certify(asked, held_out, self._classes, self._validation, pick, aim)
            ordinary, independent = held_out.unmarked, certificate.figures.samples
        else:
            rule, certificate = Rule().aiming_at(estimate, self._validation), None
            ordinary, independent = self._test, _independent_samples(sets, len(self._test))

        def measured(stems: dict[str, str]) -> dict[str, Answered]:
            return {name: rule.measure(self._outputs(stem)) for name, stem in stems.items()}

        described = sets.described.with_rule(asked, rule, certificate)
        return replace(
            described,
            statuses=bool(asked or self._request.onnx),
            detector=self.scorer.detector,
            limits=self._limits.limits if self._limits else None,
            by_class=described.by_class or rule.count_by_class(self._test, len(self._classes)),
            usual=Usual.of(rule, ordinary, len(self._classes), independent),
            validation=rule.measure(self._validation),
            test=rule.measure(self._test),
            likeness=measure_likeness(sets.calibration.study, sets.model.run, sets.model.seeds[0]),
            ood=measured(sets.ood),
            shift=measured(sets.shifts),
        )

    def _outputs(self, stem: str, raw: Predictions | None = None) -> Outputs:
        found = self.scorer(raw or self._sets.raw(stem, self.scorer.needs_features))
        if self._limits:
            found = replace(
                found, is_wild=self._limits.is_wild(self._sets.samples(stem, len(found)))
            )
        return found

    def _held_out(self) -> tuple[HeldOut, Pick]:
        """Return the certifying samples, and the model's share of the risk on them.

        The risk is shared with other models only if these samples may have helped to pick this one.
        """
        sets, path = self._sets, self._request.certify_on
        if path is None:
            test = sets.samples("test", len(self._test))
            way_out, marks = self._way_out(test, self._test), Marks.load(sets.marks_file)
            held_out = HeldOut(self._test, TEST_SET, way_out, marks, is_test=True)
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
        sets = self._sets
        assert self._request.read_predictions
        assert sets.described.predictions
        form, classes = sets.described.predictions, tuple(self._classes)
        raw, marks, self.reading_notes = self._request.read_predictions(path, form, classes)
        is_validated = _are_among(raw, sets.raw("validation"))
        unfit = marks.unfit | {"also in the validation file": is_validated}
        held_out = HeldOut(self.scorer(raw), path.resolve().name, "", replace(marks, unfit=unfit))
        return held_out, self._pick if _are_among(raw, sets.raw("test")).any() else Pick()

    def _way_out(self, samples: Samples, outputs: Outputs) -> str:
        """The advice with which a refusal ends. It names wild cells if many rows have any."""
        is_wild = outputs.wild_rows
        if not self._limits or is_wild.mean() < MANY_WILD_ROWS:
            return OTHER_DATA
        causes = summarize_names(list(self._limits.wild_cells(samples)))
        return f"{is_wild.sum():,} of the samples get no answer, for {causes}. {OTHER_DATA}"

    def _require_unseen(self, held_out: HeldOut) -> None:
        if self._sets.model.run in self._sets.calibration.study.imports:
            require_unseen(held_out, self._validation.correct)
        elif not self._sets.download.reading.independent:
            require_unseen(held_out, self._validation.correct, FEWEST_ERRORS_OF_A_TRAINED_MODEL)


def _independent_samples(sets: StudySets, size: int) -> int:
    """The number of groups in the test set, or its `size` if it has none."""
    groups = sets.samples("test").groups if sets.has_samples("test") else None
    return size if groups is None else len(np.unique(groups))


def _scorer(
    sets: StudySets, calibrator: Fitted | None, request: Request
) -> tuple[Scorer, Predictions]:
    """Fit the scorer. Also return the validation predictions, whose features are costly."""
    plain = sets.raw("validation", calibrates_by_features(calibrator))
    if not request.promises.unfamiliar:
        return Scorer(calibrator), plain
    has_features = not sets.described.predictions
    name = request.detector or (DEFAULT_DETECTOR if has_features else None)
    name = suitable_detector(plain, calibrator, name, has_features)
    detector = find_detector(name)
    if not detector.needs_features:
        return Scorer(calibrator, name), plain
    train, validation = sets.train(), sets.raw("validation", True)
    if detector.needs_head and train.head is None:
        raise CalibrantError(
            f"--detector: {name} needs a model whose logits come from one linear layer, and this "
            f"one's do not. Leave --detector out, for {DEFAULT_DETECTOR}."
        )
    state = detector.fit(train, validation)
    require_arrays(detector.fit, state)
    return Scorer(calibrator, name, state), validation


def _are_among(ours: Predictions, theirs: Predictions) -> Flags:
    """Mark the rows of `ours` that are samples of `theirs`, judging by equal scores.

    Coarse scores are often equal by chance, so with those only a copy of the entire set counts.
    """
    rows = [row.tobytes() for row in ours.logits.astype(np.float32)]
    known = [row.tobytes() for row in theirs.logits.astype(np.float32)]
    if sorted(rows) == sorted(known):
        return np.ones(len(rows), bool)
    distinct = set(known)
    found = np.array([row in distinct for row in rows])
    are_fine = len(distinct) > 0.9 * len(known)
    return found if are_fine and found.mean() > 0.1 else np.zeros(len(found), bool)
