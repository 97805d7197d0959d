"""The learning rate at each step. Warm-up and milestones are shares of the run."""

import math

from calibrant.config.recipe import Recipe


def learning_rate(recipe: Recipe, step: int, total_steps: int) -> float:
    """`step` counts from 0."""
    warmup_steps = round(recipe.warmup * total_steps)
    if step < warmup_steps:
        return recipe.learning_rate * (step + 1) / warmup_steps
    if recipe.schedule == "cosine":
        done = (step - warmup_steps) / (total_steps - warmup_steps)
        return recipe.learning_rate * (1 + math.cos(math.pi * done)) / 2
    if recipe.schedule == "step":
        passed = sum(step >= round(share * total_steps) for share in recipe.milestones)
        return recipe.learning_rate * recipe.milestone_factor**passed
    return recipe.learning_rate
