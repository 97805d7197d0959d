"""The learning rate at each step. Warm-up and milestones are shares of the run."""

import math

from calibrant.config.recipe import Recipe


def learning_rate(recipe: Recipe, step: int, total_steps: int) -> float:
    """The rate for `step`, which counts from 0."""
    peak = recipe.learning_rate
    if recipe.base_batch_size:
        # The linear scaling rule of Goyal et al., 2017.
        peak *= recipe.batch_size / recipe.base_batch_size
    warmup_steps = round(recipe.warmup * total_steps)
    if step < warmup_steps:
        return peak * (step + 1) / warmup_steps
    done = (step - warmup_steps) / (total_steps - warmup_steps)
    if recipe.schedule == "linear":
        return peak * (1 - done)
    if recipe.schedule == "cosine":
        return peak * (1 + math.cos(math.pi * done)) / 2
    if recipe.schedule == "step":
        passed = sum(step >= round(share * total_steps) for share in recipe.milestones)
        return peak * recipe.milestone_factor**passed
    return peak
