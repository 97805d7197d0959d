"""Fitting an export's detector and thresholds, and measuring how they fare on each set."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from calibrant.analysis.likeness import measure_likeness
from calibrant.data.groups import one_of_each
from calibrant.errors import CalibrantError
from calibrant.export.certifying_data import read_certifying_samples
from calibrant.export.folder import PREDICTIONS, Description
from calibrant.export.request import Request
from calibrant.export.scoring import Scorer
from calibrant.export.study_sets import STALE, StudySets
from calibrant.posthoc.calibrators import Fitted
from calibrant.posthoc.decisions import Outputs
from calibrant.posthoc.decisions._rule import Promises, Rule
from calibrant.posthoc.decisions.abstention import Estimate
from calibrant.posthoc.detectors import detectors, with_ood_scores
from calibrant.runtime.messages import summarize_names
from calibrant.storage.files import read_json
from calibrant.storage.predictions import Predictions

ON_FEATURES = "combined"
TEST_SET = "the study's test set"


def certify(
    sets: StudySets, calibrator: Fitted | None, request: Request, estimate: Estimate
) -> tuple[Scorer, Description]:
    """`estimate` gives the threshold unless a guarantee does."""
    asked, samples, notes = request.promises, None, _data_notes(sets.root)
    # First, since a fault in it must show before the long work.
    if request.certify_on and PREDICTIONS not in sets.described:
        sets.require_samples("test")
        samples = read_certifying_samples(sets.root, request.certify_on)
    scorer, on_validation = _scorer(sets, calibrator, request)
    validation, test = scorer(on_validation), None

    def outputs(stem: str) -> Outputs:
        return scorer(sets.raw(stem, scorer.needs_features))

    groups, source = None, TEST_SET
    if samples is not None and request.certify_on:
        raw = sets.predicted(samples, request.certify_on.name, scorer.needs_features)
        held_out, groups, notes = scorer(raw), samples.groups, list(samples.notes)
    elif request.certify_on and request.read_predictions:
        saved, classes = sets.described[PREDICTIONS], tuple(sets.described["classes"])
        raw, notes = request.read_predictions(request.certify_on, saved, classes)
        held_out = scorer(raw)
        notes += ["A file of predictions has no groups, so each row counts."] * _has_groups(
            sets.root
        )
    else:
        held_out = test = outputs("test")
        if asked.decisions and _has_groups(sets.root):
            groups = sets.samples("test").groups
            if groups is None or len(groups) != len(held_out):
                raise CalibrantError(f"data.group_column {STALE}")
    if request.certify_on:
        source = request.certify_on.resolve().name
        notes += _absent_classes(held_out, sets.described["classes"], source)
    if groups is not None:
        held_out = held_out.take(one_of_each(groups))
    try:
        rule = Rule.certified(asked, held_out)
    except CalibrantError as error:
        counted = " Each group counts as one sample." * (groups is not None)
        mend = "To use other labelled data, name it with --certify-on."
        raise CalibrantError(f"{error}{counted} {mend}") from error
    if not asked.guarantee:
        rule = rule.aiming_at(estimate, validation)
    found = certificate(asked, rule, held_out, source, groups is not None) | {
        "statuses": bool(asked.decisions or request.onnx),
        "detector": scorer.detector,
        "estimate": None if asked.guarantee else estimate,
        "validation": rule.measure(validation),
        "test": rule.measure(outputs("test") if test is None else test),
        "likeness": measure_likeness(sets.calibration.study, sets.model.run, sets.model.seeds[0]),
        "notes": notes if asked.decisions else [],
    }
    for key, stems in (("ood", sets.ood), ("shift", sets.shifts)):
        found[key] = {name: rule.measure(outputs(stem)) for name, stem in stems.items()}
    return scorer, found


def certificate(
    asked: Promises, rule: Rule, held_out: Outputs, source: str, by_group: bool = False
) -> Description:
    found = {"on": source, "is_test": source == TEST_SET, "by_group": by_group}
    found["figures"] = rule.measure(held_out)
    return asdict(rule) | {"promises": asked, "certificate": found if asked.decisions else None}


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


def _absent_classes(held_out: Outputs, classes: list[str], source: str) -> list[str]:
    present = {*np.asarray(held_out.labels).tolist()}
    absent = [repr(name) for at, name in enumerate(classes) if at not in present]
    note = (
        f"{source} has no sample of {summarize_names(absent)}. The promises hold only where the "
        "classes are as common as they are there."
    )
    return [note] * bool(absent)


def _has_groups(root: Path) -> bool:
    plan = root / "out/plan/download.json"
    return plan.is_file() and bool(read_json(plan).get("group_column"))


def _data_notes(root: Path) -> list[str]:
    """Those on test samples that the model has seen."""
    file = root / "out/data-notes.json"
    notes = read_json(file)["notes"] if file.is_file() else []
    return [note for note in notes if " samples in test also occur in " in note]
