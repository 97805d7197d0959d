import numpy as np
import pytest
import torch

from calibrant.errors import CalibrantError, explain
from calibrant.io.storage.samples import Samples
from calibrant.training.checkpoints import Checkpoints
from calibrant.training.run import train_run
from tests.support.full_disk import full_from
from tests.support.training import EVERY_METHOD, VIT, WHITENED, digits, make_plan

CPU = torch.device("cpu")
A3 = {"optimizer": "lamb", "randaugment": 6, "mixup": 0.1, "cutmix": 1.0, "crop_scale": 0.5}


class StopAfterTheFirst(Checkpoints):
    def save_if_due(self, state):
        super().save_if_due(state)
        raise InterruptedError


def train(plan, checkpoints=None, samples=None):
    few = samples or digits()["train"].take(np.arange(64))
    model, record = train_run(plan, 0, few, few, CPU, checkpoints)
    return model.state_dict(), record.history


def assert_same(first, second, tolerance=0):
    torch.testing.assert_close(first[0], second[0], rtol=0, atol=tolerance)
    assert tolerance or first[1] == second[1]


@pytest.mark.parametrize(
    ("method", "recipe"),
    [
        *((name, {}) for name in EVERY_METHOD),
        ("tgp", A3),
        ("cobilir", {"precision": "float16"}),
        ("per", {"optimizer": "muon", "model": WHITENED, "flip": "alternating"}),
    ],
)
def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path, capsys, method, recipe):
    plan = make_plan(method, epochs=3, **{"flip": True} | recipe)
    with pytest.raises(InterruptedError):
        train(plan, StopAfterTheFirst(tmp_path))
    assert_same(train(plan, Checkpoints(tmp_path)), train(plan))
    assert "Resuming from epoch 1 of 3" in capsys.readouterr().out


def test_a_damaged_checkpoint_is_not_used(tmp_path, capsys):
    plan = make_plan(epochs=2)
    expected = train(plan, Checkpoints(tmp_path))
    file = tmp_path / "checkpoint.pt"
    file.write_bytes(file.read_bytes()[:5000])
    assert_same(train(plan, Checkpoints(tmp_path)), expected)
    assert "damaged" in capsys.readouterr().err


def test_a_full_disk_is_named_and_keeps_the_last_checkpoint(tmp_path):
    Checkpoints(tmp_path).save_if_due(lambda: {"epoch": 1})

    with (
        full_from(tmp_path, 1),
        pytest.raises(CalibrantError, match=r"No space left on device.*last good one is kept"),
    ):
        Checkpoints(tmp_path).save_if_due(lambda: {"epoch": 2})
    assert Checkpoints(tmp_path).load() == {"epoch": 1}
    assert [file.name for file in tmp_path.iterdir()] == ["checkpoint.pt"]


def test_running_out_of_memory_is_explained(device):
    with pytest.raises(RuntimeError) as caught:
        torch.empty(2**50, device=device)
    assert "recipe.accumulation" in explain(caught.value)
    assert explain(RuntimeError("a fault in the code")) is None


@pytest.mark.parametrize("recipe", [{"flip": True, "crop_padding": 1}, A3])
def test_images_on_disk_train_as_those_in_memory(tmp_path, monkeypatch, recipe):
    digits()["train"].take(np.arange(64)).save(tmp_path / "train.npz")
    monkeypatch.setenv("CALIBRANT_SET_MEMORY", "0")
    on_disk = Samples.load(tmp_path / "train.npz")
    assert not isinstance(on_disk.inputs, np.ndarray)
    plan = make_plan(epochs=2, **recipe)
    assert_same(train(plan, samples=on_disk), train(plan))


@pytest.mark.parametrize("method", ["vanilla", "l1", "mixup", "duq"])
def test_accumulation_changes_nothing_without_batch_norm(method):
    recipe = {"epochs": 2, "optimizer": "sgd", "learning_rate": 0.05}
    whole, in_three = (train(make_plan(method, VIT, accumulation=n, **recipe)) for n in (1, 3))
    assert_same(in_three, whole, tolerance=1e-5)
    assert in_three[1][1].train == pytest.approx(whole[1][1].train, abs=1e-4)
