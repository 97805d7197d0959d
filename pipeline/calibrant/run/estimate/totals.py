"""Adds the timings of a study's distinct models up to its time, memory and disk."""

import heapq
import math
from collections import Counter
from dataclasses import dataclass, field

from calibrant.io.storage.layout import shift_set
from calibrant.run.estimate.rates import Embedding, Rates
from calibrant.run.estimate.sets import Sets
from calibrant.study.settings.runs import Run
from calibrant.training.nearness import MOST_TRAINING_SAMPLES
from calibrant.training.prediction_files import MOST_TRAINING_FEATURES

SHARE_FOR_CHECKPOINTS = 0.03  # `Checkpoints` keeps to this
STORED_TWICE = 2  # in the study, and in DVC's cache
SPARE_TIME, MINUTES_A_STEP = 1.5, 10  # of a time limit


@dataclass(frozen=True)
class RunCost:
    """The times are one model's, in seconds."""

    run: str
    models: int
    training_seconds: float
    prediction_seconds: float
    peak_memory: int
    needs_accumulation: int | None


@dataclass(frozen=True)
class Estimate:
    """The fields are the keys of `--json`, which docs/machines.md explains."""

    models: int
    training_seconds: float
    embedding_seconds: float
    prediction_seconds: float
    wall_seconds: float
    jobs: int
    peak_memory: int
    free_memory: int
    disk: int
    slurm_minutes: int
    device: str | None
    runs: list[RunCost]
    free_disk: int = 0
    downloads: dict[str, int | None] = field(default_factory=dict)
    least_training_seconds: float | None = None
    data_is_made_up: bool = False


def add_up(
    counts: Counter[str],
    runs: dict[str, Run],
    rates: dict[str, Rates],
    sets: Sets,
    jobs: int,
    predicts_train: bool,
    to_start: float = 0.0,
) -> Estimate:
    """`counts` has how many models each run would train, and `jobs` how many train at a time."""
    predicted = {name: size for name, size in sets.sizes.items() if name != "train"}
    if predicts_train:
        predicted["train"] = min(sets.sizes["train"], MOST_TRAINING_FEATURES)
    costs = [
        _run_cost(runs[name], count, rates[name], sets, sum(predicted.values()))
        for name, count in counts.items()
    ]
    used = [rates[name] for name in counts]
    frozen = {each.embedding.folder: each for each in used if each.embedding}
    before_training = before_predicting = 0.0
    disk = 0.0
    for folder, each in frozen.items():
        assert each.embedding is not None
        missing = _without_features(each.embedding, sets)
        for_training = missing["train"] + missing["validation"]
        before_training += for_training * each.embedding.seconds_a_sample
        before_predicting += (missing.total() - for_training) * each.embedding.seconds_a_sample
        before_training += max(
            r.head_start for r in used if r.embedding and r.embedding.folder == folder
        )
        disk += 4 * each.width * missing.total() + each.embedding.backbone_bytes * bool(
            for_training
        )

    with_features = sum(n for name, n in predicted.items() if not name.startswith(shift_set("")))
    for name, count in counts.items():
        numbers = len(sets.some.classes) * sum(predicted.values())
        if predicts_train:
            numbers += rates[name].width * with_features
        disk += STORED_TWICE * count * (rates[name].model_bytes + 4 * numbers)
    jobs = max(1, min(jobs, counts.total()))
    # A checkpoint is replaced atomically, so for a moment there are two.
    disk += 2 * jobs * max((each.checkpoint_bytes for each in used), default=0)
    if not sets.is_split and counts:
        # As it was read, and as it was split.
        disk += 2 * STORED_TWICE * sets.bytes_a_sample * sum(sets.sizes.values())

    lengths = [c.training_seconds + c.prediction_seconds for c in costs for _ in range(c.models)]
    embedding = before_training + before_predicting
    longest = max(lengths, default=0) + embedding
    largest = max(used, key=lambda each: each.memory / each.room, default=None)
    return Estimate(
        models=counts.total(),
        training_seconds=to_start
        + before_training
        + sum(c.models * c.training_seconds for c in costs),
        embedding_seconds=embedding,
        prediction_seconds=before_predicting + sum(c.models * c.prediction_seconds for c in costs),
        wall_seconds=to_start + embedding / jobs + _finish(lengths, jobs),
        jobs=jobs,
        peak_memory=largest.memory if largest else 0,
        free_memory=largest.room if largest else 0,
        disk=round(disk),
        slurm_minutes=MINUTES_A_STEP * math.ceil(SPARE_TIME * longest / 60 / MINUTES_A_STEP),
        device=max(used, key=lambda each: each.is_gpu).device if used else None,
        runs=costs,
    )


def _run_cost(run: Run, models: int, rates: Rates, sets: Sets, predicted: int) -> RunCost:
    train, seconds = sets.sizes["train"], rates.once + rates.closing
    if not run.solver:
        steps, epochs = max(1, train // run.recipe["batch_size"]), run.recipe["epochs"]
        epoch = steps * rates.step + sets.sizes["validation"] * rates.to_validate
        seconds += epochs * (epoch + min(rates.to_checkpoint, SHARE_FOR_CHECKPOINTS * epoch))
    # Some training samples go through the model too, to measure how near the other sets lie.
    predicting = (
        predicted * rates.to_predict + min(train, MOST_TRAINING_SAMPLES) * rates.to_validate
    )
    return RunCost(
        run.name.text, models, seconds, predicting, rates.memory, rates.needs_accumulation
    )


def _without_features(embedding: Embedding, sets: Sets) -> Counter[str]:
    return Counter(sets.sizes) - Counter(embedding.stored)


def _finish(lengths: list[float], jobs: int) -> float:
    """When the last job ends, if each starts in turn as soon as there is room."""
    ends = [0.0] * jobs
    for length in lengths:
        heapq.heapreplace(ends, ends[0] + length)
    return max(ends)
