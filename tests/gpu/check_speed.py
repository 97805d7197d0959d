"""These record speeds, and judge none."""

import os
import time

import numpy as np
import pytest

from benchmarks.loops import Task, UsualLoop, our_loop, plan_of
from benchmarks.timing import ratio
from calibrant.io.storage.samples import Samples
from calibrant.run.estimate.network_timing import time_network
from calibrant.run.estimate.rates import Request
from tests.gpu.cases import DEVICE, FULL_SIZE, IS_TINY, full_size
from tests.support.data_files import noise_images


def test_our_loop_beside_the_usual_one(record_property):
    count = 128 if IS_TINY else 12_800
    images = Samples(noise_images(count), np.arange(count) % 100, tuple(map(str, range(100))))
    task = Task(plan_of("cifar100-small"), images, images.take(np.arange(count // 2)), DEVICE)
    workers = 0 if IS_TINY else min(8, os.cpu_count())
    loops, seconds = (UsualLoop(task, workers), our_loop(task)), ([], [])
    for _ in range(4):
        for loop, times in zip(loops, seconds, strict=True):
            started = time.perf_counter()
            loop()
            times.append(time.perf_counter() - started)
    usual, ours = (times[1:] for times in seconds)
    record_property("our images a second", f"{count / np.median(ours):,.0f}")
    record_property(f"times the usual loop with {workers} workers", ratio(usual, ours))
    assert loops[0]().isfinite().all()


@pytest.mark.parametrize("name", FULL_SIZE)
def test_an_architecture_at_its_presets_batch(tmp_path, record_property, name):
    plan, _ = full_size(name, tmp_path, 1)
    # ImageNet's preset is written for four GPUs, and this is one's share.
    size = 8 if IS_TINY else plan.recipe["batch_size"] // (4 if name.endswith("-s") else 1)
    plan, samples = full_size(name, tmp_path, size)
    plan.recipe.update(batch_size=size)
    request = Request(plan, {}, samples, 200 * size, 1, 0.1 if IS_TINY else 3, [])
    rates = time_network(request, DEVICE)
    record_property(f"samples a second at a batch of {size}", f"{size / rates.step:,.0f}")
    record_property("memory", f"{rates.memory / 1e9:.1f} GB")
    assert rates.memory > 0
