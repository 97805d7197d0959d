"""The rows of the results: all that tables and figures are made from."""

from functools import partial
from typing import Any

from calibrant.analysis import notes
from calibrant.analysis.calibration import Calibration
from calibrant.analysis.comparison import Samples, compare_rows, row_intervals
from calibrant.analysis.cost import ensemble_cost, run_cost
from calibrant.analysis.figure_data import training_curves
from calibrant.analysis.measurement import Model, measure_row
from calibrant.analysis.plane import heat_map, plane
from calibrant.analysis.predicted_study import SCALED, PredictedStudy
from calibrant.analysis.resampling import Resampler
from calibrant.analysis.sweeps import find_sweeps
from calibrant.posthoc.calibrators.ts import fit_temperature
from calibrant.posthoc.ensemble import ensemble_name, pool
from calibrant.storage.predictions import Predictions

# Not "+ts", so that a row whose temperature saw test data can never pass for one that did not.
SCALED_ON_TEST = "+ts_test"


def evaluate_study(
    study: PredictedStudy, calibration: Calibration, selection: dict[str, Any], plan: dict[str, Any]
) -> dict[str, Any]:
    class_names = study.record(study.runs[0], study.seeds[0])["classes"]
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
    remarks = [*notes.study_notes(study, len(class_names)), *notes.baseline_notes(table.rows)]
    remarks += notes.thin_evidence_notes(table.rows, len(study.seeds))
    return {
        **plan,
        "classes": len(class_names),
        "class_names": class_names,
        "seeds": study.seeds,
        "ood": study.ood,
        "scaled_suffix": table.suffix,
        "selection": selection,
        "rows": table.rows,
        "comparisons": compare_rows(table.rows, table.samples),
        "sweeps": sweeps,
        "plane": table.plane,
        "data_notes": [],
        "notes": list(dict.fromkeys(table.notes + remarks)),
    }


class _Rows:
    def __init__(
        self, study: PredictedStudy, calibration: Calibration, plan: dict[str, Any]
    ) -> None:
        self._study = study
        self._calibration = calibration
        self._resampler = Resampler(plan["ece_bins"])
        self._on_test = plan["temperature"] == "test_halves"
        self.suffix = SCALED_ON_TEST if self._on_test else SCALED
        self.rows: list[dict[str, Any]] = []
        self.samples: dict[str, Samples] = {}
        self.plane: dict[str, Any] | None = None
        self.notes = notes.divergence_notes(study)

    def add_run(self, row: dict[str, Any], choice: dict[str, Any], scaled: bool) -> None:
        winner = next(each for each in choice["candidates"] if each["name"] == choice["winner"])
        run, seeds = winner["name"], winner["seeds"]
        records = {seed: self._study.record(run, seed) for seed in seeds}
        models = {
            str(seed): Model(
                partial(self._calibration.predictions, self._study, run, seed),
                None
                if scaled and self._on_test
                else self._calibration.temperature(run, seed, scaled).value,
                record.get("weight_norm"),
                self._calibration.factor(run, seed),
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
            "cost": run_cost(self._study, run, seeds, [c["name"] for c in choice["candidates"]]),
        }
        self._add(identity, models, scaled)
        self.notes += [*filter(None, [choice["warning"]]), *remarks]
        self.notes += notes.factor_notes(self._study, run, seeds, self._calibration)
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

        title = f"{name} of {len(base['seeds'])}"
        identity = {
            **base,
            "name": name,
            "method": name,
            "baseline": of,
            "title": title,
            "training": None,
            "cost": ensemble_cost(base["cost"], len(base["seeds"])),
        }
        run, seeds = base["run"], base["seeds"]
        for scaled in (False, True):
            model, warning = self._ensemble(run, seeds, scaled)
            self.notes += [f"{name}{SCALED}: {warning}."] if warning else []
            self._add(identity, {"all": model}, scaled)
            # A comparison needs to know how much the ensemble owes to the luck of its seeds.
            smaller = {
                str(seed): self._ensemble(run, [s for s in seeds if s != seed], scaled)[0]
                for seed in seeds
            }
            _, left_out = measure_row(smaller, self._study.ood, self._resampler)
            samples = self.samples[name + self.suffix * scaled]
            for metric, sample in samples.items():
                samples[metric] = sample.with_members(left_out[metric].by_seed)

    def _ensemble(self, run: str, seeds: list[int], scaled: bool) -> tuple[Model, str | None]:
        """The model, and any warning about its temperature."""

        def load(stem: str) -> Predictions:
            member = partial(self._calibration.predictions, self._study, run)
            return pool(member(seed, stem) for seed in seeds)

        if not scaled or self._on_test:
            return Model(load, None if scaled else 1.0), None
        validation = load("validation")
        fitted = fit_temperature(validation.logits, validation.known_labels)
        return Model(load, fitted.value), fitted.warning

    def _add(self, identity: dict[str, Any], models: dict[str, Model], scaled: bool) -> None:
        names = {"name": identity["name"] + self.suffix * scaled, "unscaled_name": identity["name"]}
        measured, samples = measure_row(models, self._study.ood, self._resampler)
        measured["intervals"] = row_intervals(samples)
        self.samples[names["name"]] = samples
        load = next(iter(models.values())).load
        if not scaled and load("validation").points is not None:
            measured["heat_map"] = heat_map(load)
            self.plane = self.plane or plane(load, self._study.ood)
        self.rows.append({**identity, **names, "scaled": scaled, **measured})
