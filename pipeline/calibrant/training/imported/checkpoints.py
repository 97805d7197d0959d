"""Turns a checkpoint that was trained elsewhere into a model and a record like those of `train`.

Prediction and export then treat it as any other model. A wrong class order or standardisation
raises no error by itself, so the model is first tried on validation data.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from calibrant.batches import source_class
from calibrant.config.base import load_settings
from calibrant.data.splits import at_most
from calibrant.errors import CalibrantError
from calibrant.io.objections.checkpoints import ignoring, is_for_training, require_all_used
from calibrant.io.output_order import output_order, require_skill
from calibrant.io.storage.import_plans import IMPORTED_PART, CheckpointEntry, CheckpointPlan
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import ModelSpec, PartSpec, TrainingPlan
from calibrant.messages import summarize_names
from calibrant.models import Backbone, Classifier, build_backbone, fixed_preprocessing
from calibrant.plugins import find_class
from calibrant.training.imported.checkpoint_files import (
    Tensors,
    read_checkpoint,
    saved_classes,
    saved_number,
    saved_standardisation,
)
from calibrant.training.imported.state_dicts import (
    Loaded,
    is_ignored,
    load_backbone,
    read_entries,
    require_matches,
    temperatures_beside,
)

BATCH_SIZE = 32
MOST_SAMPLES_TRIED = 1000
ROUNDING = 1e-3  # by which a declared mean or std may differ from a saved one


def import_checkpoint(
    planned: CheckpointPlan, seed: int, validation: Samples, device: torch.device
) -> tuple[Classifier, ModelRecord]:
    """Return the checkpoint's model, with its outputs in the order of the data's classes."""
    entry = planned.checkpoint
    plan = TrainingPlan(
        run=planned.run,
        model=entry.model,
        parts=[PartSpec(IMPORTED_PART)],
        recipe={"batch_size": BATCH_SIZE},
        code=planned.code,
        outside=planned.outside,
    )
    if entry.modality != validation.modality:
        raise CalibrantError(f"it reads {entry.modality}s, but the data is {validation.modality}s.")
    path = Path(entry.path)
    checkpoint = {} if path.is_dir() else read_checkpoint(path)
    tensors = read_entries(checkpoint, entry.ignore_tensors) if checkpoint else {"": {}}
    built_in = _take_standardisation(tensors, entry) if entry.modality == "image" else {}
    preprocessing, inputs_in_words = _preprocessing(plan.model, entry, validation, built_in)
    saved_names = preprocessing.pop("classes", None)
    backbone = build_backbone(plan.model, preprocessing)
    source = source_class(entry.modality)
    tried = at_most(validation, MOST_SAMPLES_TRIED)

    if path.is_dir():
        example = next(source(tried, preprocessing, torch.device("cpu")).in_order(2)).inputs
        loaded = _load_folder(backbone, example, entry)
    else:
        loaded = load_backbone(backbone, tensors, entry)
        saved_names = saved_classes(checkpoint)
    unused = loaded.unused | temperatures_beside(checkpoint, entry.ignore_tensors)
    require_all_used(unused, entry.temperature, entry.ignore_tensors)
    weight = loaded.weight.float()
    bias = weight.new_zeros(len(weight)) if loaded.bias is None else loaded.bias.float()
    if entry.temperature:
        weight, bias = weight / entry.temperature, bias / entry.temperature

    if entry.classes:
        origin = "declared"
    elif saved_names:
        origin = "read from it"
    else:
        origin = "the data's"
    classes = validation.classes
    if len(weight) == 1 and len(classes) == 2:
        # A single output is the logit of the second class. The first class gets a logit of 0.
        weight, bias = torch.cat([0 * weight, weight]), torch.cat([0 * bias, bias])
        if saved_names and len(saved_names) != 2:
            saved_names = None
    order = output_order(entry.classes or saved_names, len(weight), classes)
    model = Classifier(backbone, _linear(weight[order], bias[order])).eval()

    if not entry.allow_chance:
        model.place(device)
        with torch.no_grad():
            batches = source(tried, preprocessing, device).in_order(BATCH_SIZE)
            predicted = torch.cat([model(each.inputs).argmax(dim=1) for each in batches]).cpu()
        outputs = np.array(order)[predicted.numpy()]
        require_skill(outputs, tried.known_labels, order, classes, inputs_in_words)

    notes = [f"{plan.run} is imported with {inputs_in_words}. Its class order is {origin}."]
    if entry.temperature:
        notes.append(f"{plan.run}'s logits are divided by its temperature, {entry.temperature:g}.")
    if left_out := [*entry.ignore_tensors, *loaded.passed_over]:
        notes.append(f"{path}: not used: {summarize_names(left_out)}.")
    record = ModelRecord(
        plan=plan,
        seed=seed,
        classes=list(classes),
        modality=entry.modality,
        preprocessing=preprocessing,
        imported={"from": plan.outside, "notes": notes},
    )
    return model, record


def _load_folder(backbone: Backbone, example: Any, entry: CheckpointEntry) -> Loaded:
    """Load a folder of timm or transformers. `example` is a batch on which its head is checked."""
    head, names = backbone.load_whole(example)  # type: ignore[operator]
    require_matches(entry.ignore_tensors, names)
    names = [name for name in names if not is_ignored(name, entry.ignore_tensors)]
    passed_over = list(filter(is_for_training, names))
    unused = {
        name: saved_number(Path(entry.path), name) for name in names if name not in passed_over
    }
    return Loaded(head.weight, head.bias, unused, passed_over)


def _take_standardisation(found: dict[str, Tensors], entry: CheckpointEntry) -> dict[str, Any]:
    """Remove the mean and std of a layer that standardises the images, and return them.

    Declared ones must be the same, since it is not known whether they were meant to come before it.
    """
    taken: dict[str, Any] = {}
    for tensors in found.values():
        if not (saved := saved_standardisation(tensors)):
            continue
        names, mean, std = saved
        expected: dict[str, Any] = {"mean": entry.mean, "std": entry.std} if entry.mean else taken
        taken = {"mean": mean, "std": std}
        if not all(np.allclose(taken[key], expected[key], atol=ROUNDING) for key in expected):
            raise CalibrantError(
                f"the checkpoint holds {' and '.join(names)}, which differ from the mean "
                f"[{_listed(expected['mean'])}] and std [{_listed(expected['std'])}]. If they "
                f"standardise its images, declare them:\n  mean: [{_listed(mean)}]\n  std: "
                f"[{_listed(std)}]\nOtherwise add:\n  {ignoring(entry.ignore_tensors, names)}"
            )
        for name in names:
            del tensors[name]
    return taken


def _preprocessing(
    spec: ModelSpec, entry: CheckpointEntry, samples: Samples, built_in: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    """The model's preprocessing, and a description of it for messages and the report.

    Nothing is fitted to the study's data, which the model never saw. A declared mean and std come
    first, then those saved with the model, and then those that its architecture usually has.
    """
    found = fixed_preprocessing(spec) | built_in
    if samples.modality == "text":
        return found, f"its own tokenizer and up to {found['max_tokens']} tokens"

    settings = load_settings(f"calibrant.models.{spec.name}", spec.settings)
    usual = find_class("calibrant.models", spec.name, Backbone).usual_standardisation(settings)
    origin = "its own" if "mean" in found else "its architecture's usual"
    height, width, channels = samples.inputs.shape[1:]
    found = usual | found | {"shape": [height, width, channels]}
    if entry.mean:
        origin = "declared"
        found |= {"mean": entry.mean, "std": entry.std}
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
        found |= {"mean": found["mean"] * channels, "std": found["std"] * channels}

    images = f"images of {height}×{width} pixels"
    side = found.get("side") or spec.settings.get("image_size")
    if side and (side, side) != (height, width):
        images += f" resized to {side}"
    mean, std = _listed(found["mean"]), _listed(found["std"])
    return found, f"{images}, and {origin} mean [{mean}] and std [{std}]"


def _listed(numbers: list[float]) -> str:
    return ", ".join(f"{number:.4g}" for number in numbers)


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    head = nn.Linear(weight.shape[1], len(weight))
    head.load_state_dict({"weight": weight, "bias": bias})
    return head
