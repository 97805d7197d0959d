"""The plan: a file for each step, with the settings and the code that affect it and no more.

A stage depends on its file, not on params.yaml, so it runs only when that file's bytes change.
"""

from pathlib import Path
from typing import Any

from calibrant.config.outside_weights import OutsideDigests
from calibrant.config.study import Study
from calibrant.runtime.digests import ImportGraph
from calibrant.storage.files import json_text
from calibrant.storage.predictions import GRID, ood_set

PLAN_FOLDER = Path("out/plan")
READING = ("name", "path", "text_column", "label_column", "image_size", "test_size")


def plan_files(root: Path, study: Study) -> dict[Path, str]:
    """Each file's path in the study, and its text."""
    data = study.data.model_dump()
    data["held_out_classes"].sort(key=str)
    plans: dict[str, dict[str, Any]] = {
        "download": {key: data.pop(key) for key in READING},
        **{f"ood/{name}": source.model_dump() for name, source in study.ood.items()},
        "split": {
            **data,
            "ood": list(study.ood),
            "models": {run.model["name"]: run.modality for run in study.runs},
        },
        "runs": {"seeds": study.seeds, "ood": study.ood_sets, "rows": _rows(study)},
        "select": _selection(study),
        "evaluate": {
            "data": study.data.name,
            "published": study.published and study.published.model_dump(),
            **study.evaluate.model_dump(),
        },
        "figures": study.figures.model_dump(),
    }
    imports, outside = ImportGraph(root), OutsideDigests(root)
    for run in study.runs:
        plans[f"train/{run.name.text}"] = {
            "run": run.name.text,
            "model": run.model,
            "parts": run.parts,
            "recipe": run.recipe,
            "code": imports.digests(["stages.train", *run.modules]),
            "outside": outside.of(run.model),
        }
        grid = [GRID] if run.modality == "point" else []
        plans[f"predict/{run.name.text}"] = {
            "seeds": study.seeds,
            "sets": ["validation", "test", *map(ood_set, study.ood_sets), *grid],
            "parts": run.predict_settings,
            "code": imports.digests(["stages.predict", *run.modules]),
        }
    return {
        PLAN_FOLDER / f"{name}.json": json_text(plan, sort_keys=True)
        for name, plan in plans.items()
    }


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
    return list(rows.values())
