"""Run under any release: train each case of a JSON file, and write a digest of its weights."""

import hashlib
import json
import sys
from pathlib import Path

import torch

from calibrant.training.run import train_run

try:
    from calibrant.io.storage.samples import Samples
    from calibrant.io.storage.training_plan import TrainingPlan
except ModuleNotFoundError:  # Up to release 0.3.0, plans and records were dictionaries.
    from calibrant.storage.samples import Samples

    TrainingPlan = None

CPU = torch.device("cpu")


def trained(plan, samples):
    """The model, and why it diverged if it did."""
    if TrainingPlan is None:
        model, record = train_run(plan, 0, samples, samples, CPU)
        return model, record["diverged"]
    model, record = train_run(TrainingPlan.from_json(plan), 0, samples, samples, CPU)
    return model, record.diverged


if __name__ == "__main__":
    digests = {}
    for name, (plan, data) in json.loads(Path(sys.argv[1]).read_text()).items():
        model, diverged = trained(plan, Samples.load(Path(data)))
        assert not diverged, name
        digests[name] = {
            key: hashlib.sha256(value.contiguous().numpy().tobytes()).hexdigest()
            for key, value in model.state_dict().items()
        }
    Path(sys.argv[2]).write_text(json.dumps(digests))
