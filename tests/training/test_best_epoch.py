import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from calibrant.batches.point import PointBatches
from calibrant.io.storage.samples import Samples
from calibrant.training.checkpoints import Checkpoints
from calibrant.training.run import train_run
from tests.support.training import ADAM, make_plan

CPU = torch.device("cpu")
MLP = {"name": "mlp", "settings": {"width": 64, "depth": 2}}


def noisy(seed):
    """Labels that are mostly noise, so that the network soon overfits."""
    random = np.random.default_rng(seed)
    points = random.normal(size=(96, 8)).astype(np.float32)
    return Samples(points, np.int64(points[:, 0] > random.normal(0, 2, 96)), ("a", "b"), "point")


def train(keep, checkpoints=None):
    plan = make_plan(model=MLP, **ADAM, keep=keep)
    model, record = train_run(plan, 0, noisy(0), noisy(1), CPU, checkpoints)
    (batch,) = PointBatches(noisy(1), record.preprocessing, CPU).in_order(96)
    return cross_entropy(model(batch.inputs), batch.labels).item(), record


def test_the_kept_weights_are_those_of_the_lowest_validation_nll():
    (best, record), (last, of_last) = train("best"), train("last")
    curve = [epoch.validation["nll"] for epoch in record.history]
    assert record.history == of_last.history
    assert (record.kept_epoch, of_last.kept_epoch) == (1 + np.argmin(curve), None)
    assert (best, last) == pytest.approx((min(curve), curve[-1]), abs=1e-5)
    assert best < last - 0.1


def test_a_resumed_run_remembers_an_earlier_best_epoch(tmp_path):
    class StopLate(Checkpoints):
        def save_if_due(self, state):
            if len(state()["history"]) == 15:
                super().save_if_due(state)
                raise InterruptedError

    with pytest.raises(InterruptedError):
        train("best", StopLate(tmp_path))
    (resumed, record), (whole, _) = train("best", Checkpoints(tmp_path)), train("best")
    assert record.kept_epoch < 15
    assert resumed == whole
