"""`calibrant audit` with promises or `--save`: turns an audited file into an export.

Such an export has no network. It holds a calibrator and thresholds, and reads the model's saved
predictions. The calibrator and the promises never share a sample, so the file may be split.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from calibrant.analysis.audit.comparing import Audit
from calibrant.analysis.audit.judging import AuditedModel
from calibrant.analysis.audit.marks import TRAINING, VALIDATION, marks_of
from calibrant.errors import CalibrantError
from calibrant.export.card import write_card
from calibrant.export.checking import require_same
from calibrant.export.description import (
    Description,
    Origin,
)
from calibrant.export.folder import as_read_back, write_description
from calibrant.export.onnx import write_graph
from calibrant.export.own_code import carry_member
from calibrant.export.scoring import Scorer, suitable_detector
from calibrant.io.storage.atomic import atomically
from calibrant.io.storage.prediction_form import PredictionForm, ReadingKeys
from calibrant.io.storage.prediction_record import PREDICTIONS
from calibrant.io.storage.top_labels import TopLabels
from calibrant.posthoc.calibrators import Fitted, as_predictions
from calibrant.posthoc.decisions import (
    Flags,
    HeldOut,
    Marks,
    Outputs,
    Promises,
    Rule,
    Usual,
    certify,
    require_unseen,
)

HALF = "Half of the file fits the calibrator, so it needs twice as many, or --validation."
ALL_MARKED = "If the model was neither trained nor tuned on such a row, mark it `test`."


@dataclass(frozen=True)
class Certified:
    model: AuditedModel
    scorer: Scorer
    description: Description

    def save(self, folder: Path, study: Path | None = None, onnx: bool = False) -> Description:
        """Write the export. `study` is the one whose own calibrators the audit could use."""
        with atomically(folder) as partial:
            partial.mkdir()
            name = self.description.calibrator
            own = carry_member(study, partial, "calibrators", name) if study else []
            if study:
                own += carry_member(study, partial, "detectors", self.description.detector)
            described = replace(self.description, own_code=sorted(set(own)))
            self.scorer.save(partial)
            loaded = Scorer.load(partial, as_read_back(described))
            require_same(loaded, self.scorer, self.model.test.content)
            if onnx:
                graph = write_graph(partial, described, self.model.test.content)
                described = replace(described, onnx=graph)
            write_card(partial, described)
            write_description(partial, described)
        return described


def certify_audit(audit: Audit, asked: Promises, detector: str | None = None) -> Certified:
    """Fit the promises `asked` to the audit's one file. Without any, only calibrate it."""
    model, *others = (each for seeds in audit.models.values() for each in seeds)
    if others or len(model.fits) > 1:
        raise CalibrantError("a promise and --save take one file, and one --calibrator at most.")
    if asked:
        _require_other_samples(model)
    file = model.test
    if file.has_flags_only and (asked.recall or asked.precision):
        raise CalibrantError(f"--recall and --precision need classes, and {file.path} names none.")
    (fitted,) = model.fits.values() or [None]
    every, marks = as_predictions(file.content), marks_of(file, model.validation)
    fitting = len(as_predictions(model.validation.content).logits) if model.validation else 0
    way_out = ALL_MARKED if (marks.unfit[TRAINING] | marks.unfit[VALIDATION]).any() else ""
    if fitted and not model.validation:
        # The audit's own fit is cross-fitted, so it has seen every sample and cannot be saved.
        fits = _fitting_rows(marks, must_leave_some=bool(asked))
        fitted, fitting = Fitted.on(every.take(fits), fitted.name), int(fits.sum())
        marks = replace(marks, unfit=marks.unfit | {"used to fit the calibrator": fits})
        way_out = way_out if marks.unfit[VALIDATION].any() else HALF
    if asked.unfamiliar:
        detector = suitable_detector(file.content, fitted, detector)
    scorer, rule, certificate = Scorer(fitted, detector), Rule(), None
    scored, has_classes = scorer(file.content), not file.has_flags_only
    held_out = HeldOut(scored, file.path.name, way_out, marks, has_classes=has_classes)
    ordinary = scored.take(~marks.unfit[TRAINING])
    independent = len(ordinary if marks.groups is None else np.unique(marks.groups))
    if asked:
        validation = _validation(model, scorer, held_out)
        if validation is not None:
            require_unseen(replace(held_out, way_out=""), validation.correct)
        rule, certificate = certify(asked, held_out, file.classes)
        ordinary, independent = held_out.unmarked, certificate.figures.samples
    saved = PredictionForm(
        reading=_reading(model),
        as_probabilities=file.as_probabilities,
        kind="top_labels" if isinstance(file.content, TopLabels) else every.kind,
        score_titles=list(file.score_titles),
    )
    description = Description(
        row=file.path.name,
        classes=list(file.classes),
        modality=PREDICTIONS,
        predictions=saved,
        origin=Origin(data=file.path.name, fitting_samples=fitting),
        calibrator=fitted.name if fitted else None,
        temperature=fitted(every.take(np.arange(1))).temperature if fitted else 1.0,
        warning=fitted.warning if fitted else None,
        detector=scorer.detector,
        statuses=True,
        usual=Usual.of(rule, ordinary, len(file.classes), independent),
        ood={name: rule.measure(scorer(each.content)) for name, each in model.ood.items()},
        checked_on=len(every.logits),
    )
    return Certified(model, scorer, description.with_rule(asked, rule, certificate))


def _fitting_rows(marks: Marks, must_leave_some: bool) -> Flags:
    """Mark the rows to fit the calibrator on, which are never those of training data.

    They are the rows marked as validation data if there are any. Otherwise they are all rows, or a
    random half of the groups if some must be left to certify on.
    """
    if marks.unfit[VALIDATION].any():
        return marks.unfit[VALIDATION]
    usable = ~marks.unfit[TRAINING]
    if must_leave_some:
        groups = np.arange(len(usable)) if marks.groups is None else marks.groups
        distinct, member_of = np.unique(groups[usable], return_inverse=True)
        is_drawn = np.random.RandomState(0).permutation(len(distinct)) % 2 == 1
        usable[usable] = is_drawn[member_of]
    if not usable.any():
        raise CalibrantError(f"no row is left to fit the calibrator on. {ALL_MARKED}")
    return usable


def _validation(model: AuditedModel, scorer: Scorer, held_out: HeldOut) -> Outputs | None:
    if model.validation:
        return scorer(model.validation.content)
    is_marked = held_out.marks.unfit[VALIDATION]
    return held_out.outputs.take(is_marked) if is_marked.any() else None


def _require_other_samples(model: AuditedModel) -> None:
    """Refuse a validation file that seems to hold the audited samples again."""
    if not model.validation:
        return
    ours, theirs = model.test.labels, model.validation.labels
    assert ours is not None
    # Two sets that are sorted by class, or that take the classes in turn, may agree by right.
    steps = np.unique(np.column_stack([ours[:-1], ours[1:]]), axis=0)
    is_shuffled = len(steps[steps[:, 0] != steps[:, 1]]) > len(np.unique(ours))
    if len(np.unique(ours)) == 2:
        changes = int(np.count_nonzero(np.diff(ours)))
        is_shuffled = 10 < changes < len(ours) - 1
    if model.overlaps or (is_shuffled and np.array_equal(ours, np.asarray(theirs))):
        sign = "the same scores" if model.overlaps else "the same labels, row for row"
        raise CalibrantError(
            f"the validation data has {sign} as the audited data, and a promise needs samples that "
            "nothing was fitted on. Leave out --validation, and the audited file is split."
        )


def _reading(model: AuditedModel) -> ReadingKeys:
    """The options with which `predict` will read further files of this model."""
    # An untitled column is named by its position, which may differ in a file without labels.
    columns = model.options.columns if model.test.columns.is_by_position else model.test.columns
    return ReadingKeys(model.options.kind, columns.label, columns.scores, columns.predicted)
