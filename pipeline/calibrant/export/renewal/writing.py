"""Certifies an export's model again on new labelled data, and writes that as a new export."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.export.card import write_card
from calibrant.export.certifying import FEWEST_ERRORS_OF_A_TRAINED_MODEL
from calibrant.export.checking import require_same
from calibrant.export.checksums import CHECKSUMS
from calibrant.export.description import Description
from calibrant.export.folder import (
    CARD,
    DESCRIPTION,
    GRAPH,
    TOKENIZER,
    as_read_back,
    read_description,
    reading_an_export,
    require_unused,
    write_description,
)
from calibrant.export.onnx import require_convertible, write_graph
from calibrant.export.own_code import own_code
from calibrant.export.renewal.new_data import NewData, read_new_data
from calibrant.export.renewal.old_promises import old_promise_findings
from calibrant.export.renewal.refitting import better_calibrator, fitting_rows
from calibrant.export.request import Request
from calibrant.export.scoring import CALIBRATOR, DETECTOR, Scorer, suitable_detector
from calibrant.export.writing import Written
from calibrant.io.storage.atomic import atomically, copy
from calibrant.io.storage.layout import seed_folder
from calibrant.io.storage.model_record import read_record
from calibrant.io.storage.top_labels import OUTCOMES
from calibrant.posthoc.calibrators import as_predictions
from calibrant.posthoc.decisions import HeldOut, Promises, Usual, certify, require_unseen
from calibrant.posthoc.decisions.abstention import Estimate

A_THIRD = "Bring up to a third more than that, since a part is set aside."
WRITTEN_ANEW = (
    *(CARD, CHECKSUMS, DESCRIPTION, CALIBRATOR, DETECTOR),
    *(GRAPH, f"{GRAPH}.data", TOKENIZER),
)


def renew_export(
    model: Path, folder: Path, request: Request, say_findings: Callable[[list[str]], None]
) -> Written:
    """Write the export at `model` into `folder`, with its own promises or those of `request`.

    `say_findings` learns how the old promises fare, even if the new ones are then refused.
    """
    require_unused(folder)
    if folder.resolve().is_relative_to(model.resolve()):
        raise CalibrantError(f"{folder} is within {model}. Name a folder beside it.")
    old = read_description(model)
    asked = _promises(old, request)
    has_graph = request.onnx or (model / GRAPH).is_file()
    with atomically(folder) as partial:
        with own_code(model, old.own_code, request.trusts_code):
            with reading_an_export():
                before = Scorer.load(model, old)
            if has_graph:
                _require_convertible(model, old, request.detector or old.detector)
            assert request.certify_on is not None
            data = read_new_data(
                request.certify_on, model, old, request.label_column, before.needs_features
            )
            as_served = data.held_out(before, old.classes)
            say_findings(old_promise_findings(old, as_served))
            _require_unseen(old, as_served)
            scorer, made = _certified(old, before, data, asked, request.detector)
            _copy_the_model(model, partial)
            scorer.save(partial)
            require_same(Scorer.load(partial, as_read_back(made)), scorer, data.raw)
        if has_graph:
            made = replace(made, onnx=write_graph(partial, made, data.samples or data.raw))
        write_card(partial, made)
        write_description(partial, made)
    return Written(made, data.notes)


def _promises(old: Description, request: Request) -> Promises:
    asked = request.promises or old.promises
    if not asked:
        raise CalibrantError(
            "this export makes no promise to renew. Ask for one with --guarantee, --recall, "
            "--precision, --unfamiliar or --sets."
        )
    if tuple(old.classes) == OUTCOMES and (asked.recall or asked.precision):
        raise CalibrantError("--recall and --precision need classes, and this export names none.")
    if asked.sets and old.predictions and old.predictions.has_top_labels:
        raise CalibrantError("--sets needs every class's score, and this export has the top one's.")
    asked.listed(old.classes)  # A wrong class name must show before the long work.
    return asked


def _require_convertible(model: Path, old: Description, detector: str | None) -> None:
    plan = None
    if not old.predictions:
        plan = read_record(seed_folder(model, old.members[0].seed)).plan
    require_convertible(plan, old.calibrator, detector)


def _certified(
    old: Description, before: Scorer, data: NewData, asked: Promises, detector: str | None
) -> tuple[Scorer, Description]:
    estimate = None if asked.has_a_risk else old.rule.first(Estimate)
    fits = fitting_rows(data, old, asked, is_needed=bool(estimate))
    refitted = better_calibrator(data, fits, before.calibrator)
    scorer = Scorer(refitted or before.calibrator)
    if asked.unfamiliar and before.detects_by_features and detector in (None, old.detector):
        scorer = replace(before, calibrator=scorer.calibrator)
    elif asked.unfamiliar:
        name = suitable_detector(data.raw, scorer.calibrator, detector or old.detector)
        scorer = replace(scorer, detector=name)

    whole = data.held_out(scorer, old.classes)
    unfit = data.marks.unfit | {"set aside for the calibrator": fits}
    held_out = replace(
        whole, marks=replace(data.marks, unfit=unfit), way_out=A_THIRD * bool(fits.any())
    )
    part = whole.outputs.take(fits) if fits.any() else None
    rule, certificate = certify(asked, held_out, old.classes, part, estimate=estimate)

    fitted, first = scorer.calibrator, as_predictions(data.raw).take(np.arange(1))
    made = replace(
        Description(
            row=old.row,
            run=old.run,
            classes=old.classes,
            modality=old.modality,
            members=old.members,
            prediction=old.prediction,
            predictions=old.predictions,
            columns=old.columns,
            own_code=old.own_code,
            origin=replace(old.origin, renewed_on=data.name, is_refitted=bool(refitted)),
            calibrator=fitted.name if fitted else None,
            temperature=fitted(first).temperature if fitted else 1.0,
            warning=fitted.warning if fitted else None,
            detector=scorer.detector,
            limits=old.limits,
            statuses=True,
            checked_on=len(whole.outputs),
            is_random=old.is_random,
        ).with_rule(asked, rule, certificate),
        usual=Usual.of(rule, held_out.unmarked, len(old.classes), certificate.figures.samples),
    )
    if refitted:
        made = replace(made, origin=replace(made.origin, fitting_samples=int(fits.sum())))
    return scorer, made


def _require_unseen(old: Description, held_out: HeldOut) -> None:
    """An export holds no training sample, so only far too few errors can show that these are."""
    known = old.validation or (old.certificate.figures if old.certificate else None)
    if known and known.accuracy_of_all is not None:
        was_right = np.arange(known.samples) < round(known.accuracy_of_all * known.samples)
        require_unseen(held_out, was_right, FEWEST_ERRORS_OF_A_TRAINED_MODEL, "its earlier data")


def _copy_the_model(model: Path, folder: Path) -> None:
    folder.mkdir()
    for entry in sorted(model.glob("[!.]*")):
        if entry.name not in WRITTEN_ANEW:
            copy(entry, folder / entry.name)
