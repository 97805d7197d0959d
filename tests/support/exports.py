"""Models trained in this process and laid out as a study, to be exported."""

import csv
import io

import numpy as np
import torch

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.plans import CalibratePlan
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.selection import select_rows
from calibrant.api import load_export
from calibrant.data.plans import DownloadPlan, Reading, SplitPlan
from calibrant.data.preparation import prepare_sets
from calibrant.data.reading import read_data
from calibrant.export.request import Request
from calibrant.export.writing import write_export
from calibrant.io.storage.dataclass_files import write_dataclass
from calibrant.io.storage.files import write_json
from calibrant.io.storage.model_folder import save_model
from calibrant.posthoc.decisions import Promises
from calibrant.run.solving_job import solve_into
from calibrant.training.prediction import save_predictions
from calibrant.training.run import train_run
from tests.support.saved import EVALUATION
from tests.support.training import ADAM, digits, make_plan

CPU = torch.device("cpu")
SETTINGS = {"mc_dropout": {"passes": 3}, "gp_head": {"factors": [5]}}
MLP = {"name": "mlp", "settings": {"width": 16, "depth": 1}}
CUTS = SplitPlan(held_out_classes=[], validation_size=0.25, train_size=None, split_seed=0)


def trained_study(root, method, seeds=(0,), sets=None, calibrators=("ts",), **plan):
    sets = sets or {name: each.take(np.arange(100)) for name, each in digits().items()}
    plan = make_plan(method, **{"epochs": 2} | plan)
    settings = {part.name: SETTINGS.get(part.name, {}) for part in plan.parts}
    for name, samples in sets.items():
        samples.save(root / f"data/split/{name}.npz")
    others, train = {k: v for k, v in sets.items() if k != "train"}, root / "data/split/train.npz"
    if "laplace" in calibrators:
        others = sets
    for seed in seeds:
        folder = root / f"out/models/{method}/seed-{seed}"
        if plan.solver:
            solve_into(folder, plan, seed, [train, train.with_stem("validation")])
        else:
            model, record = train_run(plan, seed, sets["train"], sets["validation"], CPU)
            save_model(folder, record, model)
        target = root / f"out/predictions/{method}/seed-{seed}"
        save_predictions(folder, settings, others, CPU, target, train)
    row = {"name": method, "method": method, "baseline": "vanilla", "overrides": {}}
    rows = [row | {"runs": [{"name": method, "coefficient": None}]}]
    ood = [name.removeprefix("ood-") for name in sets if name.startswith("ood-")]
    runs = {"seeds": list(seeds), "ood": ood, "rows": rows, "baseline": "vanilla"}
    plans = {
        "download": DownloadPlan("digits", "digits.yaml", Reading()).to_json(),
        "split": CUTS.to_json(),
        "runs": runs | {"seeds_by_run": {}, "imports": {}},
        "calibrate": CalibratePlan(list(calibrators), ensembles=[], detectors=[]).to_json(),
        "evaluate": EVALUATION,
    }
    for name, content in plans.items():
        write_json(root / f"out/plan/{name}.json", content)
    calibration = Calibration.fit(study := PredictedStudy(root / "out"), list(calibrators), [])
    calibration.save({})
    write_dataclass(root / "out/selection.json", select_rows(calibration, "nll", None))
    return study, sets["test"].inputs


def export(root, row, folder, certify_on=None, detector=None, onnx=False, **promises):
    request = Request(Promises(**promises), certify_on, detector, onnx)
    return write_export(root, row, folder, None, None, None, request).description


def patients(count, seed=0, first=0):
    """A table's rows, three of each patient. A column is named as an output of the graph."""
    random, rows = np.random.default_rng(seed), []
    for at in range(count):
        is_ill, status = (
            random.random() < 0.5,
            random.choice(["HS-grad", "İzmir Straße", "1.0", ""]),
        )
        dose = random.normal(3 * is_ill + (status == "HS-grad"))
        age = "" if random.random() < 0.1 else f"{random.integers(20, 80)}"
        cells = {"patient": f"P{first + at // 3}", "dose": f"{dose:.3f}", "status": str(status)}
        rows.append(cells | {"age": age, "label": "ill" if is_ill else "well"})
    return rows


def write_rows(path, rows):
    path.write_text("\n".join([",".join(rows[0]), *(",".join(r.values()) for r in rows)]) + "\n")
    return path


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def table_study(root, method="vanilla", calibrators=("ts",), seeds=(0,)):
    """On 1,500 rows of `patients`, split by patient."""
    root.mkdir(exist_ok=True)
    file = write_rows(root / "a.csv", patients(1500))
    reading = {"group_column": "patient", "test_size": 0.5}
    return study_of(root, file, reading, method, calibrators, seeds, model=MLP, epochs=4)


def study_of(root, file, reading=None, method="vanilla", calibrators=("ts",), seeds=(0,), **plan):
    """Of a table, read and split as the stages do. `reading` has keys of `data`."""
    reading = reading or {}
    raw = read_data("own", file, modality="point", **reading)
    for name, samples in raw.items():
        samples.save(root / f"data/raw/{name}.npz")
    sets = prepare_sets(CUTS, raw["train"], raw["test"], {})
    sets.pop("grid", None)
    trained_study(root, method, seeds, sets, calibrators, **ADAM | {"model": MLP} | plan)
    download = DownloadPlan("clinic", str(file), Reading(**reading))
    write_json(root / "out/plan/download.json", download.to_json())
    return root


def on_fresh_rows(folder, frame):
    """The share of a DataFrame's rows that an export answers, and of those that it gets right."""
    answers = load_export(folder, device="cpu").predict(frame)
    right = np.array(answers.labels) == frame["label"].astype(str).to_numpy()
    return (~answers.abstain).mean(), right[~answers.abstain].mean()
