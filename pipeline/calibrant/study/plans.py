"""The plan: a file for each step, with the settings and the code that affect it and no more.

A stage depends on its file, not on params.yaml, so it runs only when that file's bytes change.
"""

from pathlib import Path
from typing import Any

from calibrant.installation import build
from calibrant.io.storage.files import json_text, write_text
from calibrant.io.storage.predictions import GRID, ood_set, shift_set
from calibrant.io.storage.remembered import remembered_digest
from calibrant.study.guard import INSTALLED, PLAN_FOLDER, PLANNED_BY
from calibrant.study.settings.declarations import Catalogue
from calibrant.study.settings.frozen import EMBEDDING_MODULE
from calibrant.study.settings.outside_weights import OutsideDigests
from calibrant.study.settings.shifts import corruption_modules
from calibrant.study.settings.study import Study
from calibrant.study.watched import watch

READING = (
    *("name", "path", "text_column", "label_column", "image_size", "test_size", "class_folder"),
    *("unlabelled", "validation_split", "ignore_columns", "category_columns", "modality"),
    *("group_column", "time_column", "independent"),
)
Plans = dict[str, dict[str, Any]]


def write_plans(study: Study) -> None:
    plans = make_plans(study)
    for path, text in _texts(plans).items():
        write_text(study.code.root / path, text)
    code, weights = ({f for p in plans.values() for f in p.get(k, ())} for k in ("code", "outside"))
    watch(study.code.root, [file for file in code if not file.startswith(INSTALLED)], weights)


def plan_files(study: Study) -> dict[Path, str]:
    """Each file's path in the study, and its text."""
    return _texts(make_plans(study))


def make_plans(study: Study) -> Plans:
    def code(stage: str, *found_by_name: str) -> dict[str, Any]:
        return {"code": study.code.of_stage(stage, found_by_name)}

    data: dict[str, Any] = study.data.model_dump() | {"modality": study.modality}
    data["held_out_classes"].sort(key=str)
    calibrators = [f"calibrant.posthoc.calibrators.{name}" for name in study.evaluate.calibrators]
    study.code.libraries(calibrators)
    folder = Catalogue(study.code, "posthoc.detectors")
    detectors = [f"{folder.package}.{name}" for name in folder.names]
    drawing = {**study.figures.model_dump(), "looks": study.defaults.looks}
    as_the_data = {key: data[key] for key in ("class_folder", "unlabelled")}
    shift_files = [file for each in study.shift.values() for file in each["files"]]
    severities = {name: each["severities"] for name, each in study.shift.items()}
    shifted = [shift_set(name, s) for name in severities for s in severities[name] or [None]]
    study.code.libraries(corruption_modules(study.shift))
    plans: Plans = {
        "download": {key: data.pop(key) for key in READING} | code("download"),
        **{
            f"ood/{name}": each.model_dump(exclude={"samples"}) | code("download")
            for name, each in study.ood.items()
        },
        "split": {
            **data,
            "ood": list(study.ood),
            "ood_samples": {name: each.samples for name, each in study.ood.items() if each.samples},
            "shift": {name: each | as_the_data for name, each in study.shift.items()},
            "outside": {f: remembered_digest(study.code.root / f) for f in shift_files},
            "models": {run.model["name"]: run.modality for run in study.runs},
            **code("split", *corruption_modules(study.shift)),
        },
        "runs": {
            "seeds": study.seeds,
            "seeds_by_run": study.seeds_by_run,
            "ood": study.ood_sets,
            "rows": _rows(study),
            "baseline": study.defaults.baseline,
            "imports": {each.name: len(each.members) for each in study.imports},
        },
        "calibrate": study.evaluate.model_dump(include={"calibrators", "ensembles", "detectors"})
        | code("calibrate", *calibrators, *detectors),
        "select": _selection(study) | code("select", *calibrators),
        "evaluate": {
            "data": study.data.name,
            "display_names": study.display_names,
            "shift": severities,
            "notes": study.notes,
            "published": study.published and study.published.model_dump(),
            **study.evaluate.model_dump(exclude={"calibrators"}),
            **code("evaluate", *calibrators, *detectors),
        },
        "figures": drawing | code("figures"),
        "report": drawing | code("report"),
    }
    if not study.code.is_checkout:
        plans[PLANNED_BY.stem] = {"build": build()}
    outside = OutsideDigests(study.code.root)
    sets = ["validation", "test", *map(ood_set, study.ood_sets), *shifted]
    for_detectors = ["train"] * bool(study.evaluate.detectors)
    plans["imports"] = _imports(study, [*sets, *for_detectors], outside)
    for run in study.runs:
        study.code.libraries(run.modules)
        plans[f"train/{run.name.text}"] = {
            "run": run.name.text,
            "model": run.model,
            "parts": run.parts,
            "recipe": run.recipe,
            "outside": outside.of(run.model),
            "code": study.code.of_training(run.modules),
            # The code that works out the training set's means, which all runs then share.
            "averaging": study.code.summary(run.modules[1:2]),
        }
        if run.model.get("frozen"):
            # Not all of the run's code: other methods, and an edit of the loop, keep the features.
            embedding = [EMBEDDING_MODULE, *run.modules[:2]]
            plans[f"train/{run.name.text}"]["embedding"] = study.code.summary(embedding)
        seeds = study.seeds_of(run.name.text)
        for seed in study.seeds:
            plans[f"cells/{run.name.text}/seed-{seed}"] = {"trains": seed in seeds}
        plans[f"predict/{run.name.text}"] = {
            "seeds": seeds,
            "left_out": [seed for seed in study.seeds if seed not in seeds],
            "sets": [*sets, *[GRID] * (run.modality == "point"), *for_detectors],
            "parts": run.predict_settings,
            **code("predict", *run.modules),
        }
    return plans


def _imports(study: Study, sets: list[str], outside: OutsideDigests) -> dict[str, Any]:
    """Each model's plan is whole, so that a change to one import leaves the others alone."""
    plan: dict[str, Any] = {"rows": {}, "code": {}, "outside": {}}
    for row in study.imports:
        for member in row.members:
            own: dict[str, Any] = member.plan | {"run": row.name, "sets": sets}
            own["code"] = study.code.of_stage("imports", member.modules)
            own["outside"] = {f: remembered_digest(study.code.root / f) for f in member.files}
            if "checkpoint" in own:
                study.code.libraries(member.modules)
                own["outside"] |= outside.of(own["model"])
            else:
                own["cut"] = study.data.model_dump(include={"held_out_classes", "test_samples"})
            plan["rows"].setdefault(row.name, []).append(own)
            plan |= {key: plan[key] | own[key] for key in ("code", "outside")}
    return plan


def _texts(plans: Plans) -> dict[Path, str]:
    return {PLAN_FOLDER / f"{n}.json": json_text(plan, sort_keys=True) for n, plan in plans.items()}


def _selection(study: Study) -> dict[str, Any]:
    bins = study.evaluate.ece_bins if study.select.metric == "ece" else None
    return {"metric": study.select.metric, "ece_bins": bins}


def _rows(study: Study) -> list[dict[str, Any]]:
    """In the order of `runs`, each with its competing runs by rising coefficient."""
    rows: dict[str, dict[str, Any]] = {}
    for run in study.runs:
        row = rows.setdefault(
            run.row,
            {
                "name": run.row,
                "method": run.name.method,
                "overrides": run.name.overrides,
                "baseline": run.baseline,
                "runs": [],
            },
        )
        row["runs"].append({"name": run.name.text, "coefficient": run.coefficient})
        row["runs"].sort(key=lambda entry: entry["coefficient"] or 0)
    for each in study.imports:
        runs = [{"name": each.name, "coefficient": None}]
        rows[each.name] = {"name": each.name, "method": each.name, "overrides": {}, "runs": runs}
        rows[each.name]["baseline"] = each.baseline
    return list(rows.values())
