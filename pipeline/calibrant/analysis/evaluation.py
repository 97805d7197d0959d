"""The rows of the results: all that tables and figures are made from."""

from functools import partial
from typing import Any

from calibrant.analysis import notes
from calibrant.analysis.calibration import Calibration
from calibrant.analysis.ensemble import ensemble_name, pool
from calibrant.analysis.figure_data import training_curves
from calibrant.analysis.measurement import Model, measure_row
from calibrant.analysis.saved_study import SCALED, SavedStudy
from calibrant.analysis.sweeps import find_sweeps
from calibrant.analysis.temperature import fit_temperature
from calibrant.storage.predictions import Predictions

# Not "+ts", so that a row whose temperature saw test data can never pass for one that did not.
SCALED_ON_TEST = "+ts_test"


def evaluate_study(
    study: SavedStudy, calibration: Calibration, selection: dict[str, Any], plan: dict[str, Any]
) -> dict[str, Any]:
    classes = len(study.record(study.runs[0], study.seeds[0])["classes"])
    table = _Rows(study, calibration, plan)
    for row in study.rows:
        if selection["rows"][row["name"]]["winner"] is None:
            table.notes.append(f"{row['name']} has no row: every one of its runs diverged.")
            continue
        for scaled in (False, True):
            table.add_run(row, selection["rows"][row["name"] + SCALED * scaled], scaled)
    sweeps = find_sweeps([row for row in table.rows if not row["scaled"]])
    for name in plan["ensembles"]:
        table.add_ensemble(name)
    return {
        **plan,
        "classes": classes,
        "seeds": study.seeds,
        "ood": study.ood,
        "scaled_suffix": table.suffix,
        "selection": selection,
        "rows": table.rows,
        "sweeps": sweeps,
        "notes": list(dict.fromkeys(table.notes + notes.study_notes(study, classes))),
    }


class _Rows:
    def __init__(self, study: SavedStudy, calibration: Calibration, plan: dict[str, Any]) -> None:
        self._study = study
        self._calibration = calibration
        self._ece_bins = plan["ece_bins"]
        self._on_test = plan["temperature"] == "test_halves"
        self.suffix = SCALED_ON_TEST if self._on_test else SCALED
        self.rows: list[dict[str, Any]] = []
        self.notes = notes.divergence_notes(study)

    def add_run(self, row: dict[str, Any], choice: dict[str, Any], scaled: bool) -> None:
        winner = next(each for each in choice["candidates"] if each["name"] == choice["winner"])
        run, seeds = winner["name"], winner["seeds"]
        records = {seed: self._study.record(run, seed) for seed in seeds}
        models = {
            str(seed): Model(
                partial(self._study.predictions, run, seed),
                None
                if scaled and self._on_test
                else self._calibration.temperature(run, seed, scaled).value,
                record.get("weight_norm"),
            )
            for seed, record in records.items()
        }
        collapsed, remarks = notes.learning_notes(self._study, run, seeds)
        histories = [record["history"] for record in records.values()]
        identity = {
            **{key: row[key] for key in ("name", "method", "baseline", "overrides")},
            "title": run,
            "run": run,
            "coefficient": winner["coefficient"],
            "recipe": records[seeds[0]]["plan"]["recipe"],
            "seeds": seeds,
            "diverged_seeds": len(self._study.seeds) - len(seeds),
            "collapsed_seeds": len(collapsed),
            "training": None if scaled else training_curves(histories),
        }
        self._add(identity, models, scaled)
        self.notes += [*filter(None, [choice["warning"]]), *remarks]
        if scaled and not self._on_test:
            self.notes += notes.temperature_notes(
                row["name"] + SCALED, run, seeds, self._calibration
            )

    def add_ensemble(self, of: str) -> None:
        name = ensemble_name(of)
        base = next((row for row in self.rows if row["name"] == of), None)
        if base is None or len(base["seeds"]) < 2:
            self.notes.append(f"{name} is left out: it needs the row {of} at two seeds or more.")
            return

        def load(stem: str) -> Predictions:
            return pool(self._study.predictions(base["run"], s, stem) for s in base["seeds"])

        temperature = None
        if not self._on_test:
            validation = load("validation")
            fitted = fit_temperature(validation.logits, validation.known_labels)
            temperature = fitted.value
            self.notes += [f"{name}{SCALED}: {fitted.warning}."] if fitted.warning else []
        title = f"{name} of {len(base['seeds'])}"
        identity = {
            **base,
            "name": name,
            "method": name,
            "baseline": of,
            "title": title,
            "training": None,
        }
        self._add(identity, {"all": Model(load, 1.0)}, scaled=False)
        self._add(identity, {"all": Model(load, temperature)}, scaled=True)

    def _add(self, identity: dict[str, Any], models: dict[str, Model], scaled: bool) -> None:
        names = {"name": identity["name"] + self.suffix * scaled, "unscaled_name": identity["name"]}
        measured = measure_row(models, self._study.ood, self._ece_bins)
        self.rows.append({**identity, **names, "scaled": scaled, **measured})
