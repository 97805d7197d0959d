"""The training curves, as TensorBoard itself reads them."""

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from calibrant.run.curves import Curves
from calibrant.training.checkpoints import Checkpoints
from calibrant.training.progress import Watchers
from calibrant.training.run import train_run
from tests.support.training import digits, make_plan


def curve(folder, tag="validation/nll"):
    events = EventAccumulator(str(folder))
    events.Reload()
    return [(each.step, each.value) for each in events.Scalars(tag)]


def expected(history):
    return [(each["epoch"], pytest.approx(each["validation"]["nll"])) for each in history]


def test_they_grow_during_training_and_survive_a_resume_without_repeats(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder, few = tmp_path / "out/curves/vanilla/seed-0", digits()["train"].take(np.arange(64))

    class KilledInTheThirdEpoch(Checkpoints):
        """Its last checkpoint is of the first epoch."""

        def save_if_due(self, state):
            epochs = len(state()["history"])
            assert len(curve(folder)) == epochs
            if epochs == 1:
                super().save_if_due(state)
            if epochs == 3:
                raise InterruptedError

    def train(checkpoints):
        watchers = Watchers(Curves("vanilla", 0).update)
        cpu = torch.device("cpu")
        return train_run(make_plan(epochs=4), 0, few, few, cpu, checkpoints, watchers=watchers)[1]

    with pytest.raises(InterruptedError):
        train(KilledInTheThirdEpoch(tmp_path))
    assert curve(folder) != []
    record = train(Checkpoints(tmp_path))
    assert curve(folder) == expected(map(vars, record.history))


def test_a_study_has_them_and_they_make_no_stage_stale(study):
    folder = study.root / "out/curves/per=0.1/seed-0"
    assert curve(folder) == expected(
        study.read_json("out/models/per=0.1/seed-0/model.json")["history"]
    )
    next(folder.iterdir()).unlink()
    assert study.is_clean()
