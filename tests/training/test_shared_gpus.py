"""What goes wrong on a shared GPU server, with stand-ins for its cards and its limits."""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from calibrant.errors import explain
from calibrant.io.storage.model_folder import save_model
from calibrant.io.storage.samples import Samples
from calibrant.machine import devices
from calibrant.machine.processes import MEMBER
from calibrant.training.prediction import Predictor
from calibrant.training.pretrained import feature_cache
from calibrant.training.pretrained.starting_weights import fit_preprocessing
from calibrant.training.run import train_run
from tests.support.backbones import features_by_hand, write_image_encoder
from tests.support.exports import MLP
from tests.support.machines import program
from tests.support.studies import ROOT, run
from tests.support.training import digits, make_plan

CPU = torch.device("cpu")
# A limit on the size of files makes /dev/shm refuse a batch, as a full one does.
WITH_A_SMALL_SHM = """
import resource, signal, numpy as np, torch
from calibrant.batches import _host
from calibrant.machine.process_group import SINGLE_PROCESS
signal.alarm(60)
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
_host.loader_count = lambda device: 2
images = np.random.default_rng(0).integers(256, size=(48, 64, 64, 3), dtype=np.uint8)
rows = np.split(np.arange(48), 3)
found = _host.host_batches(images, rows, [0, 1, 2], None, SINGLE_PROCESS, torch.device("cpu"))
assert np.array_equal(torch.cat(list(found)), images)
print("all arrived")
"""


@pytest.mark.slow
def test_loaders_need_no_shared_memory():
    assert "all arrived" in run(sys.executable, "-Bc", WITH_A_SMALL_SHM, cwd=ROOT).text


@pytest.fixture
def three_gpus(tmp_path, monkeypatch):
    """CUDA counts them in another order than nvidia-smi. Its second is the emptiest."""
    program(tmp_path, monkeypatch, "nvidia-smi", "print('GPU-a, 900\\nGPU-b, 4000\\nGPU-c, 70000')")
    monkeypatch.setattr(devices, "cuda_error", lambda: None)
    monkeypatch.setattr(devices, "gpu_fault", lambda index: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    cards = [SimpleNamespace(uuid=uuid) for uuid in "acb"]
    monkeypatch.setattr(torch.cuda, "get_device_properties", cards.__getitem__)
    cached = devices._emptiest_gpu, devices._nobody_else_has_started_cuda
    for function in cached:
        function.cache_clear()
    yield
    for function in cached:
        function.cache_clear()


@pytest.mark.usefixtures("three_gpus")
class TestTheChoiceOfAGpu:
    def test_the_emptiest_is_taken_unless_one_is_named(self):
        assert [devices.detect_device(n).index for n in (None, "cuda", "cuda:0")] == [1, 1, 0]

    def test_a_program_that_has_started_cuda_keeps_its_own(self, monkeypatch):
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
        assert devices.detect_device().index == 0

    def test_the_processes_of_one_run_count_from_the_first(self, monkeypatch):
        monkeypatch.setenv(MEMBER, "folder")
        assert [devices.detect_device(first=rank).index for rank in range(3)] == [0, 1, 2]

    def test_without_a_compiler_no_kernel_goes_to_triton(self, monkeypatch):
        triton = torch.backends.python_native.triton
        monkeypatch.setattr(triton, "enabled", True)
        monkeypatch.setattr(shutil, "which", lambda name: None)
        devices.detect_device("cuda:0")
        assert not triton.enabled


def test_running_out_of_memory_names_the_way_to_another_device():
    assert "CALIBRANT_DEVICE" in explain(torch.OutOfMemoryError("CUDA out of memory."))


def with_room_for(backbone, most):
    """Returns the sizes of the batches that get through."""
    sizes = []

    def check(_, given):
        if len(given[0]) > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        sizes.append(len(given[0]))

    backbone.register_forward_pre_hook(check)
    return sizes


def test_prediction_takes_large_batches_and_halves_those_that_do_not_fit(tmp_path):
    images = digits()["train"]
    points = Samples(
        np.float32(images.inputs.reshape(320, -1)), images.labels, images.classes, "point"
    )
    plan = make_plan(model=MLP, epochs=1, batch_size=14, learning_rate=0.01)
    model, record = train_run(plan, 0, points, points, CPU)
    save_model(tmp_path, record, model)
    expected = Predictor(tmp_path, {}, CPU)(points).logits
    predictor = Predictor(tmp_path, {}, CPU)
    sizes = with_room_for(predictor.model.backbone, 200)
    np.testing.assert_allclose(predictor(points).logits, expected, atol=1e-5)
    assert sizes == [128, 128, 64]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encoder = write_image_encoder(tmp_path / "vit")
    plan = make_plan(
        model={"name": "image_encoder", "settings": {"pretrained": "vit"}, "frozen": True}
    )
    return feature_cache.FeatureCache(
        plan, fit_preprocessing(plan, digits()["train"]), CPU
    ), encoder


def test_embedding_halves_a_batch_that_does_not_fit(cache):
    (features, encoder), few = cache, digits()["train"].take(np.arange(20))
    sizes = with_room_for(features._backbone("image")._backbone, 3)
    found = features.embed(few, "train").inputs
    np.testing.assert_allclose(found, features_by_hand(encoder, few.inputs), atol=1e-4)
    assert sizes == [2] * 10


def test_embedding_looks_at_each_pieces_file_a_few_times(cache, monkeypatch):
    monkeypatch.setattr(feature_cache, "SAMPLES_A_PIECE", 4)
    looks, is_file = [], Path.is_file
    monkeypatch.setattr(Path, "is_file", lambda path: looks.append(path) or is_file(path))
    cache[0].embed(digits()["train"], "train")
    assert len(looks) < 8 * 80
