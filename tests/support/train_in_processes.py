"""Run under torchrun: each process trains the plans of a JSON file, and saves its own weights."""

import json
import os
import sys
from pathlib import Path

import torch
from torch import distributed

from calibrant.errors import CalibrantError
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.machine.process_group import ProcessGroup
from calibrant.methods.l1 import L1
from calibrant.methods.vanilla import Vanilla
from calibrant.training.run import train_run
from tests.support.training import digits


def note_the_group(*_):
    found["alone when finishing"] = not distributed.is_initialized()


def draw_for_itself(part, model, batch):
    model.head.bias.data += 0.01 * rank


if __name__ == "__main__":
    folder, rank, found = Path(sys.argv[1]), int(os.environ["RANK"]), {}
    Vanilla.after_training = note_the_group
    for at, (name, plan) in enumerate(json.loads((folder / "plans.json").read_text()).items()):
        meeting = (folder / f"meeting-{at}").as_uri()
        distributed.init_process_group("gloo", meeting, rank=rank, world_size=2)
        if name == "drifting":
            L1.after_step = draw_for_itself
        sets, group = (digits()["train"], digits()["validation"]), ProcessGroup(rank, 2)
        try:
            model, record = train_run(
                TrainingPlan.from_json(plan), 0, *sets, torch.device("cpu"), None, group
            )
            found[name] = dict(model.named_parameters()), record.history[-1].validation
        except CalibrantError as error:
            found[name] = str(error)
        if distributed.is_initialized():
            distributed.destroy_process_group()
    torch.save(found, folder / f"{rank}.pt")
