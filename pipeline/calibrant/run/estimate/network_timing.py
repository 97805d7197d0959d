"""Times a network's real steps, or a frozen backbone's passes, with random weights.

The batch grows from a few samples to its real size. Where the next size would take too long, or
would not fit, time and memory go on along a line instead. So a shared machine is never filled.
"""

import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, cycle
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import torch

from calibrant.batches import Batch, source_class
from calibrant.config.recipe import Recipe
from calibrant.io.storage.lazy_rows import LazyRows
from calibrant.io.storage.samples import Samples
from calibrant.machine.devices import device_name
from calibrant.machine.float32 import full_float32
from calibrant.models import build_backbone
from calibrant.run.estimate.rates import (
    Embedding,
    Line,
    Rates,
    Request,
    mean_seconds,
    peak_of_this_process,
    room_on_the_host,
    sizes_up_to,
)
from calibrant.training.batch_sizes import prediction_batch_size, with_batches_that_fit
from calibrant.training.checkpoints import Checkpoints
from calibrant.training.loop import Trainer
from calibrant.training.precision import autocast
from calibrant.training.pretrained.feature_cache import folder_of_features, stored_samples
from calibrant.training.pretrained.frozen import BATCH_SIZES
from calibrant.training.pretrained.starting_weights import fit_preprocessing
from calibrant.training.run import build_trainer
from calibrant.training.statistics import EpochStatistics

FIRST_SIZE, MOST_TEXTS = 4, 2048
SECONDS_OF_EMBEDDING = 6.0
SHARE_OF_THE_ROOM = 0.9  # that a run may count on


class Device:
    """Waits for the device, and reads its memory."""

    def __init__(self, device: torch.device, request: Request) -> None:
        self.is_gpu, self.name, self._device = device.type == "cuda", device_name(device), device
        free = torch.cuda.mem_get_info(device)[0] if self.is_gpu else room_on_the_host()
        self.room = request.room or free // request.sharing

    def wait(self) -> None:
        if self.is_gpu:
            torch.cuda.synchronize(self._device)

    def peak(self) -> int:
        return (
            torch.cuda.max_memory_reserved(self._device) if self.is_gpu else peak_of_this_process()
        )

    def timed(self, work: Callable[[], object], seconds: float) -> float:
        """The first call is not counted, since it starts loaders and chooses kernels."""
        work()
        if self.is_gpu:
            # cuDNN's search borrows all the memory that is free, and can do without.
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(self._device)
            work()
        return mean_seconds(work, seconds, self.wait)


def time_network(request: Request, place: torch.device) -> Rates:
    device, some = Device(place, request), _some(request)
    recipe = Recipe.model_validate(request.plan.recipe).model_dump()
    batch_size = min(recipe["batch_size"], request.train_size)
    at_a_time = math.ceil(batch_size / (recipe["accumulation"] * request.processes))
    plan = replace(request.plan, recipe=recipe | {"accumulation": 1}, averaging=None)
    started = perf_counter()
    trainer = build_trainer(plan, 0, some, place, fetches_weights=False)
    once = perf_counter() - started
    held = int(some.inputs.nbytes * (request.train_size / len(some) - 1))
    if some.modality == "image":
        held, whole = 0, _repeated(some, request.train_size)
        trainer.train = type(trainer.train)(whole, trainer.train.preprocessing, place)
    seconds, memory = _time_steps(trainer, at_a_time, device, request.seconds)

    weights = _bytes_of(trainer.model.parameters())
    extra = trainer.method.extra_work(request.train_size, request.predict_settings)
    tried, needed = seconds.sizes[-1], None
    at_the_end = (extra.saved_copies + 1) * weights
    if at_the_end + held > SHARE_OF_THE_ROOM * device.room:
        needed = 0
    elif memory.at(at_a_time) + held > SHARE_OF_THE_ROOM * device.room:
        spare = SHARE_OF_THE_ROOM * device.room - held - memory.at(0)
        fitting = int(spare / memory.slope) if memory.slope else 0
        needed = math.ceil(batch_size / (request.processes * fitting)) if fitting >= 2 else 0

    def per_sample(size: int, precision: Any) -> float:
        # No more than a step has shown to fit, allowing for the gradients that are not kept.
        batch = next(trainer.train.in_order(size if tried == at_a_time else min(size, tried)))
        with torch.no_grad(), precision:
            passing = partial(trainer.model.eval(), batch.inputs)
            return device.timed(passing, request.seconds / 6) / len(batch.labels)

    to_validate = per_sample(at_a_time, autocast(trainer.precision, place))
    size = prediction_batch_size(at_a_time, some.modality, place)
    one_pass = per_sample(min(size, 8 * at_a_time), full_float32(place))
    to_checkpoint, checkpoint_bytes = _time_a_checkpoint(trainer)
    return Rates(
        device=device.name,
        is_gpu=device.is_gpu,
        memory=int(max(memory.at(at_a_time), at_the_end)) + held,
        room=device.room,
        width=trainer.model.backbone.width,
        once=once,
        step=recipe["accumulation"] * seconds.at(at_a_time),
        to_validate=to_validate / request.processes,
        to_predict=extra.passes * one_pass,
        closing=extra.closing_samples * one_pass,
        to_checkpoint=to_checkpoint,
        model_bytes=extra.saved_copies * weights,
        checkpoint_bytes=checkpoint_bytes,
        pretrained_bytes=weights,
        needs_accumulation=needed,
    )


def _time_steps(trainer: Trainer, wanted: int, device: Device, budget: float) -> tuple[Line, Line]:
    """The seconds and the peak memory of a step, by the samples that it takes at a time."""
    seconds, memory = Line([], []), Line([], [])
    statistics, last = EpochStatistics(trainer.device), min(wanted, trainer.train.size)
    trainer.model.train()

    def stepper(size: int) -> Callable[[], object]:
        batches = _endless(trainer, size)
        # At a rate of 0, made-up samples cannot drive the weights to numbers that compute slowly.
        return lambda: trainer.step(next(batches), 0.0, statistics)

    for size in sizes_up_to(min(FIRST_SIZE, max(1, last // 2)) if last > 3 else last, last):
        if len(seconds.sizes) > 1 and (
            seconds.at(size) > budget or memory.at(size) > SHARE_OF_THE_ROOM * device.room
        ):
            break
        try:
            step = stepper(size)
            seconds.costs.append(device.timed(step, 0))
        except torch.OutOfMemoryError:
            if not seconds.sizes:
                raise
            # It needs more than the line promised: at least all that there is.
            return seconds, Line([memory.sizes[-1], size], [memory.costs[-1], device.room])
        seconds.sizes.append(size)
        memory.sizes.append(size)
        memory.costs.append(device.peak())
    # One step each was enough to find the way. The last size gets the time that is left.
    seconds.costs[-1] = mean_seconds(step, budget, device.wait)
    return seconds, memory


def _repeated(some: Samples, size: int) -> Samples:
    """A set as large as the real one, so that it is held, or read by loaders, as that will be."""
    rows = np.arange(size) % len(some)
    images = LazyRows(some.inputs.__getitem__, rows, some.inputs.shape[1:], some.inputs.dtype)
    return Samples(images.in_memory_if_small(), some.known_labels[rows], some.classes)


def _endless(trainer: Trainer, size: int) -> Iterator[Batch]:
    recipe: Recipe = trainer.recipe.model_copy(update={"batch_size": size})
    for epoch in count():
        yield from trainer.train.shuffled(recipe, torch.Generator().manual_seed(epoch))


def _time_a_checkpoint(trainer: Trainer) -> tuple[float, int]:
    state = {"model": trainer.model.state_dict(), "updater": trainer.updater.state_dict()}
    with tempfile.TemporaryDirectory() as folder:
        checkpoints, started = Checkpoints(Path(folder)), perf_counter()
        checkpoints.save_if_due(lambda: state)
        return perf_counter() - started, checkpoints.path.stat().st_size


def time_embedding(request: Request, place: torch.device) -> Rates:
    device, some, plan = Device(place, request), _some(request), request.plan
    sets = {stem: Samples.load(Path(f"data/split/{stem}.npz")) for stem in request.stored_sets}
    preprocessing = fit_preprocessing(plan, sets.get("train", some))
    backbone = build_backbone(plan.model, preprocessing)
    backbone.freeze()
    backbone.to(place, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def at(size: int) -> tuple[float, int]:
        whole_batches = some.take(np.arange(min(len(some), MOST_TEXTS) // size * size))
        started = perf_counter()
        source = source_class(some.modality)(whole_batches, preprocessing, place)
        to_prepare = (perf_counter() - started) / source.size  # For texts, that is tokenising.
        batches = cycle(source.in_order(size))
        width = backbone(next(batches).inputs).shape[1]
        seconds = mean_seconds(
            lambda: backbone(next(batches).inputs), SECONDS_OF_EMBEDDING, device.wait
        )
        return to_prepare + seconds / size, width

    with torch.no_grad(), full_float32(place):
        (seconds, width), _ = with_batches_that_fit(at, min(BATCH_SIZES[place.type], len(some)))
    folder, weights = folder_of_features(plan, preprocessing), _bytes_of(backbone.parameters())
    stored = {stem: stored_samples(folder, samples) for stem, samples in sets.items()}
    return Rates(
        device.name,
        device.is_gpu,
        device.peak(),
        device.room,
        width,
        pretrained_bytes=weights,
        embedding=Embedding(folder.name, seconds, weights, stored),
    )


def _some(request: Request) -> Samples:
    """Fewer texts than other samples, since all are tokenised first."""
    some = request.some
    most = max(MOST_TEXTS, request.plan.recipe.get("batch_size", 0))
    return some.take(np.arange(min(len(some), most))) if some.modality == "text" else some


def _bytes_of(tensors: Iterator[Any]) -> int:
    return sum(each.numel() * each.element_size() for each in tensors)
