"""`calibrant export`: writes one of a study's models into a folder that works without the study.

It copies the model, fits its thresholds, and loads the copy again to check it against the study's
own predictions. The folder appears only once all of that has succeeded.
"""

from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from calibrant.analysis.calibration import Calibration, Model
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.errors import CalibrantError
from calibrant.export.card import write_card
from calibrant.export.certifying import Certifier
from calibrant.export.checking import check_export
from calibrant.export.choosing import Chosen, Rows
from calibrant.export.description import Description, Member, Origin
from calibrant.export.folder import read_preprocessing, require_unused, write_description
from calibrant.export.onnx import require_convertible, write_graph
from calibrant.export.own_code import carry_code, carry_member
from calibrant.export.request import DEFAULT_DETECTOR, Request
from calibrant.export.study_sets import StudySets
from calibrant.installation import PACKAGE_FOLDER
from calibrant.io.storage.atomic import atomically, copy
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.prediction_record import PredictionRecord
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.scoring import nll
from calibrant.posthoc.decisions.abstention import DEFAULT_COVERAGE, Estimate
from calibrant.study.code import StudyCode
from calibrant.study.recorded import Recorded
from calibrant.training.solving import SolvedPredictor

# The keys of `data` by which new labelled data is read. None names a file.
KEYS_FOR_A_RENEWAL = ("text_column", "label_column", "group_column", "class_folder", "unlabelled")


@dataclass(frozen=True)
class Written:
    """`notes` are for the terminal alone. Those on `--certify-on` name files, and no export may."""

    description: Description
    notes: list[str]


def write_export(
    root: Path,
    row: str,
    folder: Path,
    seed: int | None,
    coverage: float | None,
    accuracy: float | None,
    request: Request | None = None,
    require_fresh: Callable[[Path, str, list[int]], None] | None = None,
) -> Written:
    """Export `row` of the study at `root` into `folder`.

    `require_fresh` refuses a run whose results, at these seeds, are stale.
    """
    require_unused(folder)
    if not (root / "out/selection.json").is_file():
        raise CalibrantError("the study has no results yet. Run `dvc repro`, or `dvc pull`.")
    calibration, request = Calibration.load(PredictedStudy(root / "out")), request or Request()
    rows = Rows(calibration)
    chosen = rows.choose(row, seed)
    models, calibrator = chosen.models, chosen.calibrator
    record = calibration.study.record(models[0].run, models[0].seeds[0])
    if require_fresh:
        seeds = [*chain.from_iterable(model.seeds for model in models)]
        require_fresh(root, models[0].run, seeds)
    with atomically(folder) as partial:
        partial.mkdir()
        code = _code_that_ran(root, models[0], record.model, calibrator, calibration)
        own = carry_code(root, code, partial)
        if request.onnx:
            default = DEFAULT_DETECTOR if request.promises.unfamiliar and record.model else None
            plan = record.model.plan if record.model else None
            require_convertible(plan, calibrator, request.detector or default)
        model, described = _choose_seed(calibration, chosen, record)
        if not described.predictions:
            _copy_members(root, calibration.study, model, partial)
        columns = read_preprocessing(partial, described).get("columns")
        described = replace(described, columns=columns and list(columns))
        sets = StudySets(root, calibration, model, partial, described)
        certifier = Certifier(sets, calibration.fitted(model, calibrator), request, chosen.pick)
        described = certifier.describe(_estimate(coverage, accuracy))
        certifier.scorer.save(partial)
        own += carry_member(root, partial, "detectors", described.detector)
        described = replace(described, own_code=sorted(set(own)))
        described = replace(described, origin=_origin(sets, record.model))
        described = check_export(described, sets, certifier.scorer)
        if request.onnx:
            test = sets.raw("test") if described.predictions else sets.samples("test")
            described = replace(described, onnx=write_graph(partial, described, test))
        write_card(partial, described)
        write_description(partial, described)
    notes = rows.other_recommendation(chosen) if chosen.row != row else []
    return Written(described, [*notes, *rows.warnings(chosen), *certifier.reading_notes])


def _choose_seed(
    calibration: Calibration, chosen: Chosen, record: PredictionRecord
) -> tuple[Model, Description]:
    """Return the row's model with the lowest validation NLL, and a description that can load it."""

    def validation(model: Model) -> ScoredSet:
        return ScoredSet(calibration.predictions(model, chosen.calibrator, "validation"))

    model = min(chosen.models, key=lambda each: nll(validation(each)))
    fitted = calibration.fitted(model, chosen.calibrator)
    return model, Description(
        row=chosen.row,
        run=model.run,
        classes=record.classes,
        modality=record.modality,
        members=[Member(seed, calibration.factor(model.run, seed)) for seed in model.seeds],
        prediction=record.settings,
        predictions=record.form,
        calibrator=chosen.calibrator,
        temperature=validation(model).temperature,
        warning=fitted.warning if fitted else None,
    )


def _estimate(coverage: float | None, accuracy: float | None) -> Estimate:
    if accuracy is not None:
        return Estimate(accuracy, of_accuracy=True)
    return Estimate(coverage or DEFAULT_COVERAGE, is_asked=coverage is not None)


def _origin(sets: StudySets, record: ModelRecord | None) -> Origin:
    """Where the export came from. Saved predictions have no `record`, and so only their data."""
    columns, reading = sets.columns or {}, vars(sets.download.reading)
    origin = Origin(
        reading={key: reading[key] for key in KEYS_FOR_A_RENEWAL if reading[key] is not None},
        data=sets.download.name,
        time_column=sets.download.reading.time_column,
        independent=sets.download.reading.independent,
        stored_values=[name for name, column in columns.items() if "categories" in column],
    )
    if record is None:
        return origin
    spec = record.plan.model
    backbone = spec.settings.get("pretrained") or spec.settings.get("architecture")
    if backbone and backbone.startswith(("/", ".", "~")):
        backbone = Path(backbone).name
    shape = read_preprocessing(sets.folder, sets.described).get("shape")
    if record.plan.needs_torch:
        origin = replace(
            origin, model=spec.name, backbone=backbone, frozen=spec.frozen, shape=shape
        )
    if record.imported:
        return origin
    solver = record.plan.solver
    parts = [solver.name] if solver else [part.name for part in record.plan.parts]
    return replace(origin, training_samples=sets.size("train"), parts=parts)


def _code_that_ran(
    root: Path, model: Model, record: ModelRecord | None, calibrator: str | None, fit: Calibration
) -> dict[str, str]:
    """The study's files that the model and its calibrator need, with the digests they ran with.

    A file that has come to replace a built-in one since then gets no digest, and so is refused.
    """
    code = StudyCode(root)
    digests: dict[str, str] = {}
    if record:
        plan = record.plan
        modules = [f"calibrant.methods.{part.name}" for part in plan.parts]
        if plan.solver:
            modules.append(f"calibrant.solved.{plan.solver.name}")
        if plan.needs_torch:
            modules += [
                f"calibrant.models.{plan.model.name}",
                f"calibrant.batches.{record.modality}",
            ]
        if model.run in fit.study.trained:
            # After an upgrade, the model counts as made by a later plan than its record has.
            plan = Recorded(root).training_plan(model.run, model.seeds[0]) or plan
        digests = dict.fromkeys(code.of_modules(modules), "") | plan.code
    if calibrator:
        module = f"calibrant.posthoc.calibrators.{calibrator}"
        if not code.find(module):
            raise CalibrantError(f"the calibrator {calibrator} is gone. Run `dvc repro`.")
        own_file = f"{PACKAGE_FOLDER.as_posix()}/posthoc/calibrators/{calibrator}.py"
        files = [*code.of_modules([module]), *fit.code.keys() & {own_file}]
        digests |= {file: fit.code.get(file, "") for file in files}
    return digests


def _copy_members(root: Path, study: PredictedStudy, model: Model, folder: Path) -> None:
    for seed in model.seeds:
        source = study.model_folder(model.run, seed)
        record = ModelRecord.read(source)
        if not _is_same_model(record, study.model_record(model.run, seed)):
            raise CalibrantError(f"{source} is newer than its results. Run `dvc repro`.")
        _require_readable(source, record)
        copy(source, folder / source.name)
    if record.frozen:
        _copy_backbone(root, record, folder)


def _require_readable(model: Path, record: ModelRecord) -> None:
    """Report damage while the model is still the study's, where DVC can restore its files."""
    if record.plan.solver:
        SolvedPredictor(model, record)
        return
    # Imported here, since it needs torch.
    from calibrant.io.storage.model_folder import read_weights

    read_weights(model)


def _is_same_model(stored: ModelRecord, measured: ModelRecord) -> bool:
    """Whether the stored model is the one whose predictions were measured."""
    return (
        stored.plan == measured.plan
        and stored.classes == measured.classes
        and stored.history == measured.history
        and stored.chosen == measured.chosen
        and stored.imported == measured.imported
    )


def _copy_backbone(root: Path, record: ModelRecord, folder: Path) -> None:
    """Copy a frozen backbone, which the study stores once and not with each model."""
    from calibrant.machine.devices import detect_device
    from calibrant.training.pretrained.feature_cache import FeatureCache
    from calibrant.training.pretrained.frozen import WEIGHTS

    with chdir(root):
        cache = FeatureCache.of_model(record, detect_device("cpu"))
        copy(cache.folder / WEIGHTS, folder / WEIGHTS)
