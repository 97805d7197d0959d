"""Takes one training step on the first visible GPU, and compares it with the same step on the CPU.

`doctor/gpus.py` runs this file as a process of its own, and reads the finding that it prints as
JSON.
"""

import json

import numpy as np
import torch
import torchvision  # noqa: F401 (It fails here if it was built for another PyTorch.)
from torch import Tensor, nn

from calibrant.batches.image import ImageBatches
from calibrant.config.recipe import Recipe
from calibrant.errors import OUT_OF_MEMORY
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import PartSpec
from calibrant.machine.devices import cuda_error, cuda_fault, device_name, gpu_fault
from calibrant.machine.float32 import full_float32
from calibrant.machine.torch_builds import install_command
from calibrant.methods._composed import Method
from calibrant.models import Backbone, Classifier
from calibrant.study.settings.defaults import defaults
from calibrant.training.loop import Trainer
from calibrant.training.progress import Progress

CPU = torch.device("cpu")
SAMPLES, WIDTH, CLASSES = 32, 32, 4
# The largest relative difference from the CPU: of the update in float32, and of the loss in half
# precision.
MOST_GAP, MOST_GAP_IN_HALF = 1e-2, 5e-2
Result = tuple[str, str, str]  # a finding's level, text and fix


class Network(Backbone):
    """A tiny model with each kind of kernel that the real ones rely on."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, WIDTH, 3, 2), nn.BatchNorm2d(WIDTH), nn.GELU())
        self.attention = nn.TransformerEncoderLayer(WIDTH, 2, WIDTH, 0, "gelu", batch_first=True)

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.attention(self.stem(images).flatten(2).mT).mean(dim=1)
        return features


def step(device: torch.device, precision: str = "float32") -> tuple[float, Tensor]:
    """Takes a step of the real training loop, and returns the loss and the weights' change."""
    images = np.random.default_rng(0).integers(256, size=(SAMPLES, 16, 16, 3), dtype=np.uint8)
    samples = Samples(images, np.arange(SAMPLES) % CLASSES, tuple(map(str, range(CLASSES))))
    batches = ImageBatches(samples, ImageBatches.fit_preprocessing(samples), device)
    torch.manual_seed(0)
    model = Classifier(Network(), nn.Linear(WIDTH, CLASSES))
    method = Method.from_plan([PartSpec(defaults().baseline)], CLASSES)
    recipe = Recipe.model_validate({"epochs": 1, "batch_size": SAMPLES, "precision": precision})

    def weights() -> Tensor:
        return torch.cat([each.detach().cpu().flatten() for each in model.parameters()])

    before = weights()
    with full_float32(device):
        loss = Trainer(model, method, batches, recipe, 0).run_epoch(1, Progress())["loss"]
    return loss, weights() - before


def compare(device: torch.device) -> Result:
    """Judges whether a step on the device gives what it gives on the CPU."""
    name = device_name(device)
    cpu_loss, cpu_update = step(CPU)
    try:
        _, update = step(device)
        loss_in_half, _ = step(device, "auto")
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        if any(words in cause for words in (*OUT_OF_MEMORY, "busy or unavailable")):
            return "note", f"the {name} is taken, so it cannot be tried", "See by whom: nvidia-smi"
        fix = f"Install the build that suits the driver: {install_command('auto')}"
        return "FAILED", f"PyTorch cannot run its kernels on the {name} ({cause:.200})", fix
    gap = float((update - cpu_update).norm() / cpu_update.norm())
    gap_in_half = abs(loss_in_half / cpu_loss - 1)
    # Written so that a gap of NaN fails too.
    if not (gap <= MOST_GAP and gap_in_half <= MOST_GAP_IN_HALF):
        text = f"a training step on the {name} is {max(gap, gap_in_half):.0%} off the CPU's"
        fix = "Use another GPU. Look for faults of its memory: nvidia-smi -q -d ECC"
        return "FAILED", text, fix
    return "ok", f"on the {name}, PyTorch {torch.__version__} trains as on the CPU", ""


def examine() -> Result:
    has_gpu = not cuda_error() and torch.cuda.device_count() > 0
    fault = gpu_fault(0) if has_gpu else cuda_fault()
    if fault:
        return "FAILED", *fault
    if has_gpu:
        return compare(torch.device("cuda", 0))
    step(CPU)
    return "ok", f"no GPU is visible, and PyTorch {torch.__version__} trains on the CPU", ""


if __name__ == "__main__":
    print(json.dumps(examine()))
