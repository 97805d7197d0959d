"""Finds which models would train, has each distinct one timed, and returns the forecast."""

import json
import multiprocessing
import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.machine.libraries import TRAINING_LIBRARIES
from calibrant.run.doctor.hub import models_to_download
from calibrant.run.estimate.rates import Rates, Request
from calibrant.run.estimate.sets import Sets, data_downloads, find_sets
from calibrant.run.estimate.timing import time_model
from calibrant.run.estimate.totals import Estimate, add_up
from calibrant.run.forecast import TRAINING_DATA, forecast, is_current
from calibrant.run.jobs import Capacity
from calibrant.run.scratch import training_scratch
from calibrant.run.until_decided import models_to_come
from calibrant.study.guard import Guard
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
        downloads, models = data_downloads(study), models_to_download(study)
        sets = find_sets(study, partial(is_current, study))
        if until_decided:
            counts, later = models_to_come(study)
        else:
            counts, later = _models_to_train(study, sets.is_split), []
        timed = [runs[name] for name in runs if counts[name] or any(name in g for g, _ in later)]
        rates, to_start = _time_runs(study, timed, sets, capacity, announce)

        def total(wanted: Counter[str]) -> Estimate:
            predicts_train = "train" in sets_to_predict(study, sets.some.modality)
            return add_up(+wanted, runs, rates, sets, capacity.jobs, predicts_train, to_start)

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


def _models_to_train(study: Study, is_split: bool) -> Counter[str]:
    """The stale models, without those that an interrupted run has left finished in scratch."""
    stale = [each for each in forecast(study) if each.action == "train"]
    if is_split:
        plans, data = make_plans(study), Guard().hold_content(*map(Path, TRAINING_DATA.values()))

        def is_finished(run: str, seed: int) -> bool:
            plan = plans[f"train/{run}"]
            assert isinstance(plan, TrainingPlan)
            return training_scratch(plan, seed, data).result.is_dir()

        stale = [each for each in stale if not is_finished(each.run, each.seed)]
    return Counter(each.run for each in stale)


def _time_runs(
    study: Study, runs: list[Run], sets: Sets, capacity: Capacity, announce: Callable[[str], None]
) -> tuple[dict[str, Rates], float]:
    """Each run's rates, and the seconds that loading their libraries takes, once."""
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
    started = time.perf_counter()
    if distinct:
        with ProcessPoolExecutor(1, context) as process:
            process.submit(int).result()
    to_start = time.perf_counter() - started  # as the first job waits for those imports
    plans, rates = make_plans(study), {}
    frozen: dict[str, Rates] = {}
    stored = list(sets.sizes) if sets.is_split else []
    for key, run in distinct.items():
        announce(run.name.text)
        plan = plans[f"train/{run.name.text}"]
        assert isinstance(plan, TrainingPlan)
        size, processes = sets.sizes["train"], capacity.processes
        request = Request(plan, run.predict_settings, sets.some, size, processes, seconds, stored)
        backbone = json.dumps(run.model.to_json())
        request = replace(request, sharing=capacity.sharing, same_backbone=frozen.get(backbone))
        try:
            with ProcessPoolExecutor(1, context) as process:
                rates[key] = process.submit(time_model, request).result()
        except BrokenProcessPool:
            raise CalibrantError(
                f"the timing of {plan.run} was killed, as happens when the memory runs out."
            ) from None
        if run.model.frozen:
            frozen[backbone] = rates[key]
    return {run.name.text: rates[_what_decides_the_cost(run)] for run in runs}, to_start


def _what_decides_the_cost(run: Run) -> str:
    recipe = {key: value for key, value in run.recipe.items() if key not in COSTLESS}
    parts = [
        # A coefficient of 0 may turn a penalty off.
        (part.name, part.settings | {"coefficient": bool(part.settings.get("coefficient"))})
        for part in ([run.solver] if run.solver else run.parts)
    ]
    return json.dumps([run.model.to_json(), parts, recipe, run.predict_settings], sort_keys=True)
