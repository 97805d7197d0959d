"""Cuts the samples as they were read into the sets that a study trains and measures on."""

from dataclasses import replace

from calibrant.data.pictures import resized
from calibrant.data.plans import SplitPlan
from calibrant.data.sources.moons import grid_around
from calibrant.data.splits import at_most, hold_out, split_validation
from calibrant.errors import CalibrantError
from calibrant.io.storage.layout import GRID, HELD_OUT, ood_set
from calibrant.io.storage.samples import Samples


def prepare_sets(
    plan: SplitPlan, pool: Samples, test: Samples, ood: dict[str, Samples]
) -> dict[str, Samples]:
    """Return the sets by file stem. Training and validation samples come from `pool` alone."""
    _check_modalities(plan.models, pool, ood)
    pool, _ = hold_out(pool, plan.held_out_classes)
    test, held_out = hold_out(test, plan.held_out_classes)
    if plan.held_out_classes:
        if not len(held_out) or not len(test):
            raise CalibrantError(
                "params.yaml: data.held_out_classes: the test split must hold samples of these "
                "classes and of the others."
            )
        ood = {HELD_OUT: held_out, **ood}
    train, validation = split_validation(
        pool, plan.validation_size, plan.train_size, plan.split_seed
    )
    test = at_most(test, plan.test_samples)
    outside = {
        ood_set(name): conform(at_most(samples, plan.ood.get(name)), train)
        for name, samples in ood.items()
    }
    if train.modality == "point":
        outside[GRID] = grid_around([train, test, *outside.values()])
    return {"train": train, "validation": validation, "test": test, **outside}


def _check_modalities(models: dict[str, str], pool: Samples, ood: dict[str, Samples]) -> None:
    kinds = {f"model.name: {name} reads": modality for name, modality in models.items()}
    kinds |= {f"ood.{name}: this set holds": samples.modality for name, samples in ood.items()}
    for place, modality in kinds.items():
        if modality != pool.modality:
            raise CalibrantError(
                f"params.yaml: {place} {modality}s, but the data is {pool.modality}s. Change one."
            )


def conform(samples: Samples, train: Samples) -> Samples:
    """Give OOD images the size and channels of the training images."""
    shape = train.inputs.shape[1:]
    if train.modality == "image":
        return replace(samples, inputs=resized(samples.inputs, shape))
    if samples.inputs.shape[1:] != shape:
        raise CalibrantError(
            f"params.yaml: ood: a set has {samples.inputs.shape[1]} features, "
            f"and the data {shape[0]}."
        )
    return samples
