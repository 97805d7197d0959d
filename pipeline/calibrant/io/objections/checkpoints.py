"""Objections to importing a checkpoint of which some tensors would not be used.

A model without one of its tensors still runs, and a temperature does not even change its accuracy.
So only what training alone needs, as its name shows, is passed over.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from os.path import commonprefix

from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import name_in_words
from calibrant.messages import summarize_names

FOR_TRAINING = re.compile(
    r"(^|_)(loss(es)?|criterion|(class|pos)_weights?|metrics?|acc|accuracy|f1|auroc|auc|precision"
    r"|recall|confusion|optimi[sz]er|scheduler|ema|n_averaged|teacher|queue|epoch|step"
    r"|total_ops|total_params|aux\d?|auxiliary)(_|$)"
)
TEMPERATURE = re.compile(r"(^|_)(temperature|temp|t|tau)$")
MOST_LISTED = 6


def is_for_training(name: str, backbone_prefix: str = "") -> bool:
    """Whether a tensor's name marks it as a loss's, a metric's or another aid's of training.

    The part of the name that it shares with the backbone, such as `ema.`, shows nothing.
    """
    own = name.removeprefix(shared_prefix([name, backbone_prefix]))
    return bool(FOR_TRAINING.search(name_in_words(own)))


def shared_prefix(names: Sequence[str]) -> str:
    """Return the modules that all these tensors lie in, such as `model.backbone.`."""
    letters = commonprefix(names)  # noqa: RUF071 (these are no paths)
    return letters[: letters.rfind(".") + 1]


def is_temperature(name: str) -> bool:
    return bool(TEMPERATURE.search(name_in_words(name)))


def ignoring(declared: Sequence[str], names: Sequence[str]) -> str:
    """Return the key that leaves these tensors out too. Many are named by their layers."""
    if len(names) > MOST_LISTED:
        names = sorted({re.sub(r"\.[^.]+$", ".*", name) for name in names})
    return f"ignore_tensors: {json.dumps([*declared, *names], ensure_ascii=False)}"


def require_all_used(
    unused: Mapping[str, float | None], temperature: float | None, ignored: Sequence[str]
) -> None:
    """Raise unless the `unused` tensors are none, or just what `temperature` stands for.

    `unused` has the value of each tensor that is a single number, and None for any other.
    """
    numbers = {name: value for name, value in unused.items() if value is not None}
    named = [name for name in numbers if is_temperature(name) or len(numbers) == 1]
    if temperature is not None:
        unused = {name: value for name, value in unused.items() if name not in named}
    if not unused:
        return
    lines = ""
    for name in named if temperature is None else ():
        value = numbers[name]
        if "log" in name_in_words(name).split("_") and abs(value) < math.log(1e30):
            lines += f"\n  temperature: {math.exp(value):.7g}   # it divides them by exp({name})"
        elif value > 0:
            lines += f"\n  temperature: {value:.7g}   # the model divides its logits by {name}"
            if not is_temperature(name):
                lines += f"\n  temperature: {1 / value:.7g}   # it multiplies them by {name}"
    raise CalibrantError(
        "the checkpoint holds tensors that the imported model would not use, and that may change "
        f"its outputs: {summarize_names(list(unused))}. If they are layers, check `model`, or "
        f"import the model's predictions. Otherwise add to this import:{lines}\n  "
        f"{ignoring(ignored, list(unused))}   # import the model without them"
    )
