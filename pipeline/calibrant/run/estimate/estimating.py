"""Finds which models would train, has each distinct one timed, and returns the forecast."""

import json
import multiprocessing
import os
import shutil
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import chdir
from dataclasses import replace
from functools import partial

from calibrant.errors import CalibrantError
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.machine.libraries import TRAINING_LIBRARIES
from calibrant.run.doctor.hub import models_to_download
from calibrant.run.estimate.rates import Rates, Request
from calibrant.run.estimate.sets import Sets, data_downloads, find_sets
from calibrant.run.estimate.timing import time_model
from calibrant.run.estimate.totals import Estimate, add_up
from calibrant.run.forecast import forecast, is_current
from calibrant.run.jobs import Capacity
from calibrant.run.until_decided import models_to_come
from calibrant.study.plans import make_plans, sets_to_predict
from calibrant.study.settings.runs import Run
from calibrant.study.settings.study import Study

SECONDS_FOR_ALL, LEAST_SECONDS, MOST_SECONDS = 12.0, 0.5, 4.0  # of timed steps
# These keys of a recipe leave the cost of a step as it is.
COSTLESS = {"epochs", "learning_rate", "head_learning_rate", "vector_learning_rate", "momentum"}
COSTLESS |= {"weight_decay", "warmup", "schedule", "milestones", "base_batch_size"}


def estimate(
    study: Study, capacity: Capacity, until_decided: bool, announce: Callable[[str], None]
) -> Estimate:
    """`announce` gets the name of each run as its timing begins."""
    with chdir(study.code.root):
        runs = {run.name.text: run for run in study.runs}
        if until_decided:
            counts, later = models_to_come(study)
        else:
            counts = Counter(each.run for each in forecast(study) if each.action == "train")
            later = []
        downloads, models = data_downloads(study), models_to_download(study)
        sets = find_sets(study, partial(is_current, study))
        timed = [runs[name] for name in runs if counts[name] or any(name in g for g, _ in later)]
        rates = _time_runs(study, timed, sets, capacity, announce)

        def total(wanted: Counter[str]) -> Estimate:
            predicts_train = "train" in sets_to_predict(study, sets.some.modality)
            return add_up(+wanted, runs, rates, sets, capacity.jobs, predicts_train)

        found = least = total(counts)
        if until_decided:
            for grid, count in later:
                counts[max(grid, key=lambda run: total(Counter([run])).training_seconds)] += count
            found = replace(total(counts), least_training_seconds=least.training_seconds)
        for run in timed:
            if name := models.get(run.model.settings.get("pretrained", "")):
                downloads[name] = rates[run.name.text].pretrained_bytes
        return replace(
            found,
            disk=found.disk + sum(size or 0 for size in downloads.values()),
            free_disk=shutil.disk_usage(".").free,
            downloads=downloads,
            data_is_made_up=sets.is_made_up,
        )


def _time_runs(
    study: Study, runs: list[Run], sets: Sets, capacity: Capacity, announce: Callable[[str], None]
) -> dict[str, Rates]:
    distinct: dict[str, Run] = {}
    for run in runs:
        distinct.setdefault(_what_decides_the_cost(run), run)
    seconds = min(max(SECONDS_FOR_ALL / max(len(distinct), 1), LEAST_SECONDS), MOST_SECONDS)
    os.environ.update(capacity.environment)
    context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    libraries = study.code.libraries(module for run in runs for module in run.modules)
    # Each model gets a new process, for its peak memory, and those share the slow imports.
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    context.set_forkserver_preload(
        sorted(name for name in libraries if name.partition(".")[0] in TRAINING_LIBRARIES)
    )
    plans, rates = make_plans(study), {}
    stored = list(sets.sizes) if sets.is_split else []
    for key, run in distinct.items():
        announce(run.name.text)
        plan = plans[f"train/{run.name.text}"]
        assert isinstance(plan, TrainingPlan)
        size, processes = sets.sizes["train"], capacity.processes
        request = Request(plan, run.predict_settings, sets.some, size, processes, seconds, stored)
        try:
            with ProcessPoolExecutor(1, context) as process:
                rates[key] = process.submit(time_model, request).result()
        except BrokenProcessPool:
            raise CalibrantError(
                f"the timing of {plan.run} was killed, as happens when the memory runs out."
            ) from None
    return {run.name.text: rates[_what_decides_the_cost(run)] for run in runs}


def _what_decides_the_cost(run: Run) -> str:
    recipe = {key: value for key, value in run.recipe.items() if key not in COSTLESS}
    parts = [
        # A coefficient of 0 may turn a penalty off.
        (part.name, part.settings | {"coefficient": bool(part.settings.get("coefficient"))})
        for part in ([run.solver] if run.solver else run.parts)
    ]
    return json.dumps([run.model.to_json(), parts, recipe, run.predict_settings], sort_keys=True)
