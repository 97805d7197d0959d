"""A checkpoint as a model folder like those that `train` leaves."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from calibrant.batches import source_class
from calibrant.config.base import load_settings
from calibrant.data.splits import at_most
from calibrant.errors import CalibrantError
from calibrant.imported.classes import output_order, require_skill
from calibrant.imported.state_dicts import load_backbone, read_checkpoint, saved_classes
from calibrant.models import Backbone, Classifier, build_backbone, fixed_preprocessing
from calibrant.runtime.messages import summarize_names
from calibrant.runtime.plugins import find_class
from calibrant.storage.model_folder import save_model
from calibrant.storage.samples import Samples

BATCH_SIZE = 32
MOST_SAMPLES_TRIED = 1000


def import_checkpoint(
    plan: dict[str, Any], seed: int, validation: Samples, device: torch.device, folder: Path
) -> None:
    path, spec, ours = Path(plan["checkpoint"]), plan["model"], validation.classes
    if (reads := plan["modality"]) != validation.modality:
        raise CalibrantError(f"it reads {reads}s, but the data is {validation.modality}s.")
    preprocessing, inputs = _preprocessing(plan, validation)
    theirs, backbone = preprocessing.pop("classes", None), build_backbone(spec, preprocessing)
    tried, source = at_most(validation, MOST_SAMPLES_TRIED), source_class(reads)
    unused: list[str] = []
    if path.is_dir():
        example = next(source(tried, preprocessing, torch.device("cpu")).in_order(2)).inputs
        head = backbone.load_whole(example)  # type: ignore[operator]
        weight, bias = head.weight.detach(), head.bias
    else:
        checkpoint = read_checkpoint(path)
        weight, bias, unused = load_backbone(backbone, checkpoint, plan["entry"])
        theirs = saved_classes(checkpoint)
    origin = "declared" if plan["classes"] else "read from it" if theirs else "the data's"
    rows = torch.cat([weight, weight[:, :1] * 0 if bias is None else bias.detach()[:, None]], dim=1)
    if len(rows) == 1 and len(ours) == 2:
        # One output is the logit of the second class.
        rows, theirs = torch.cat([0 * rows, rows]), theirs if len(theirs or ()) == 2 else None
    order = output_order(plan["classes"] or theirs, len(rows), ours)
    model = Classifier(backbone, _linear(rows[order])).eval()
    if not plan["allow_chance"]:
        model.place(device)
        with torch.no_grad():
            batches = source(tried, preprocessing, device).in_order(BATCH_SIZE)
            predicted = torch.cat([model(each.inputs).argmax(dim=1) for each in batches]).cpu()
        require_skill(np.array(order)[predicted.numpy()], tried.known_labels, order, ours, inputs)
    notes = [f"{plan['run']} is imported with {inputs}. Its class order is {origin}."]
    notes += [f"{path}: not used: {summarize_names(unused)}."] * bool(unused)
    own = {key: plan[key] for key in ("run", "model", "parts", "code")}
    record = {
        "plan": own | {"recipe": {"batch_size": BATCH_SIZE}},
        "seed": seed,
        "classes": list(ours),
        "modality": reads,
        "preprocessing": preprocessing,
        "imported": {"from": plan["outside"], "notes": notes},
        "diverged": None,
        "history": [],
    }
    save_model(folder, record, model)


def _preprocessing(plan: dict[str, Any], samples: Samples) -> tuple[dict[str, Any], str]:
    """With words on it. Nothing is fitted to the study's data, which the model never saw."""
    found, name = fixed_preprocessing(plan["model"]), plan["model"]["name"]
    if samples.modality == "text":
        return found, f"its own tokenizer and up to {found['max_tokens']} tokens"
    settings = load_settings(f"calibrant.models.{name}", plan["model"]["settings"])
    usual = find_class("calibrant.models", name, Backbone).usual_standardisation(settings)
    declared = {key: plan[key] for key in ("mean", "std") if plan[key]}
    origin = (
        "declared" if declared else "its own" if "mean" in found else "its architecture's usual"
    )
    height, width, channels = shape = samples.inputs.shape[1:]
    found = usual | found | declared | {"shape": list(shape)}
    if "mean" not in found:
        raise CalibrantError(
            "nothing says how its images were standardised. Declare `mean` and `std`, on a scale "
            "of 0 to 1. If they were only divided by 255, these are 0 and 1."
        )
    if len(found["mean"]) not in (1, 3):
        raise CalibrantError(
            "`mean` and `std` have one number, or one each for red, green and blue."
        )
    if len(found["mean"]) < channels:
        found |= {key: found[key] * channels for key in ("mean", "std")}
    mean, std = (", ".join(f"{each:.4g}" for each in found[key]) for key in ("mean", "std"))
    side = found.get("side") or plan["model"]["settings"].get("image_size")
    resized = f" resized to {side}" if side and (side, side) != (height, width) else ""
    return (
        found,
        f"images of {height}×{width} pixels{resized}, and {origin} mean [{mean}] and std [{std}]",
    )


def _linear(rows: Tensor) -> nn.Linear:
    """The last column is the bias."""
    head = nn.Linear(rows.shape[1] - 1, len(rows))
    head.load_state_dict({"weight": rows[:, :-1], "bias": rows[:, -1]})
    return head
