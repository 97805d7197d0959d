"""Run under any release: train each case of a JSON file, and write a digest of its weights."""

import hashlib
import json
import sys
from pathlib import Path

import torch

from calibrant.storage.samples import Samples
from calibrant.training.run import train_run

if __name__ == "__main__":
    digests = {}
    for name, (plan, data) in json.loads(Path(sys.argv[1]).read_text()).items():
        samples = Samples.load(Path(data))
        model, record = train_run(plan, 0, samples, samples, torch.device("cpu"))
        assert not record["diverged"], name
        digests[name] = {
            key: hashlib.sha256(value.contiguous().numpy().tobytes()).hexdigest()
            for key, value in model.state_dict().items()
        }
    Path(sys.argv[2]).write_text(json.dumps(digests))
