"""Finds a backbone's tensors and a linear head in a checkpoint, however they are nested.

Tensors are matched by name, under any prefix. They are matched by their order only if the user says
so, since two networks can have tensors of the same shapes.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from torch import Tensor

from calibrant.errors import CalibrantError
from calibrant.io.objections.checkpoints import (
    ignoring,
    is_for_training,
    is_temperature,
    shared_prefix,
)
from calibrant.io.storage.import_plans import CheckpointEntry
from calibrant.messages import summarize_names
from calibrant.models import Backbone
from calibrant.training.imported.checkpoint_files import (
    WRAPPERS,
    Tensors,
    dictionaries,
    full_name,
    tensors_in,
)

# Counters and constants, which some versions of a library save and others do not.
UNLEARNED = re.compile(
    r"(num_batches_tracked|position_ids|token_type_ids|relative_position_index)$"
)


@dataclass(frozen=True)
class Match:
    """A copy of the backbone in a checkpoint, with its tensors' `keys` in the backbone's order."""

    dictionary: str
    prefix: str
    keys: list[str]

    @property
    def title(self) -> str:
        """What the key `entry` calls it."""
        return f"{self.dictionary}.{self.prefix}".strip(".") or "."


@dataclass(frozen=True)
class Loaded:
    """A checkpoint's head, the tensors that may matter but were not used, and those that do not."""

    weight: Tensor
    bias: Tensor | None
    unused: dict[str, float | None]  # with its value, if a tensor is a single number
    passed_over: list[str]


def read_entries(checkpoint: Mapping[Any, Any], ignored: Sequence[str]) -> dict[str, Tensors]:
    """Return the checkpoint's dictionaries of tensors, without those of `ignore_tensors`."""
    found = {name: tensors_in(content) for name, content in dictionaries(checkpoint)}
    names = [*_saved_temperatures(checkpoint), *(key for each in found.values() for key in each)]
    names += map(str, checkpoint)
    require_matches(ignored, names)
    return {
        name: {
            key: tensor
            for key, tensor in tensors.items()
            if not (UNLEARNED.search(key) or is_ignored(key, ignored))
        }
        for name, tensors in found.items()
    }


def is_ignored(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def require_matches(patterns: Sequence[str], names: Sequence[str]) -> None:
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise CalibrantError(f"`ignore_tensors`: '{pattern}' matches no spare tensor.")


def temperatures_beside(
    checkpoint: Mapping[Any, Any], ignored: Sequence[str]
) -> dict[str, float | None]:
    """Return a temperature that was saved beside the state dict, and not in it."""
    saved = _saved_temperatures(checkpoint)
    return {name: value for name, value in saved.items() if not is_ignored(name, ignored)}


def _saved_temperatures(checkpoint: Mapping[Any, Any]) -> dict[str, float | None]:
    found = {}
    for dictionary, content in dictionaries(checkpoint):
        # The tensors of a network are accounted for when it is loaded.
        is_network = any(str(key).endswith(".weight") for key in content)
        for key, value in content.items():
            name, is_tensor = full_name(dictionary, key), isinstance(value, Tensor)
            if not is_temperature(str(key)) or is_for_training(name) or (is_network and is_tensor):
                continue
            values = value.flatten().tolist() if is_tensor else value
            values = values if isinstance(values, list) else [values]
            # A temperature of 1 changes nothing.
            if values and isinstance(values[0], int | float) and values != [1]:
                found[name] = float(values[0]) if len(values) == 1 else None
    return found


def load_backbone(backbone: Backbone, found: dict[str, Tensors], entry: CheckpointEntry) -> Loaded:
    """Copy the checkpoint's tensors into the backbone, and return the head and the rest."""
    own = {k: v for k, v in backbone.state_dict().items() if not UNLEARNED.search(k)}
    # A backbone may hold a library's network under one name, which the checkpoint knows nothing of.
    if len({name.partition(".")[0] for name in own}) == 1:
        own = {name.partition(".")[2]: tensor for name, tensor in own.items()}
    matches = _by_order(own, found) if entry.match_by_order else _by_name(own, found)
    if not matches:
        raise _no_match(own, found, entry.match_by_order)
    match = _chosen(matches, entry.weights_key)
    theirs = dict(found[match.dictionary])
    copies = _of_other_copies(theirs, match, matches)
    for (name, tensor), key in zip(own.items(), match.keys, strict=True):
        if (given := theirs.pop(key)).shape != tensor.shape:
            raise CalibrantError(
                f"{name} has the shape {tuple(given.shape)} in the checkpoint, and "
                f"{tuple(tensor.shape)} in `model`. Check the architecture, `image_size`, and "
                "that `mean` has a number for each of the model's channels."
            )
        tensor.copy_(given)
    passed_over = [key for key in theirs if key in copies or is_for_training(key, match.prefix)]
    for key in passed_over:
        del theirs[key]
    layer = _head(theirs, backbone.width, entry.ignore_tensors)
    weight, bias = theirs.pop(f"{layer}weight").flatten(1), theirs.pop(f"{layer}bias", None)
    unused = {key: float(each) if each.numel() == 1 else None for key, each in theirs.items()}
    return Loaded(weight, bias, unused, passed_over)


def _by_name(own: Tensors, found: dict[str, Tensors]) -> list[Match]:
    candidates = _with_the_first_name(own, found)
    return [each for each in candidates if found[each.dictionary].keys() >= {*each.keys}]


def _with_the_first_name(own: Tensors, found: dict[str, Tensors]) -> list[Match]:
    """Return a match for each prefix under which the backbone's first tensor is found."""
    first = next(iter(own))
    prefixes = [
        (name, key.removesuffix(first))
        for name, tensors in found.items()
        for key in tensors
        if f".{key}".endswith(f".{first}")
    ]
    return [Match(name, prefix, [prefix + key for key in own]) for name, prefix in prefixes]


def _by_order(own: Tensors, found: dict[str, Tensors]) -> list[Match]:
    """Find each run of tensors with the backbone's shapes and last names, such as `weight`."""

    def outline(tensors: Tensors) -> list[tuple[str, tuple[int, ...]]]:
        return [(key.rpartition(".")[2], tuple(each.shape)) for key, each in tensors.items()]

    wanted, matches = outline(own), []
    for name, tensors in found.items():
        keys, theirs = list(tensors), outline(tensors)
        for start in range(len(keys) - len(own) + 1):
            if theirs[start : start + len(own)] == wanted:
                run = keys[start : start + len(own)]
                matches.append(Match(name, shared_prefix(run), run))
    return matches


def _no_match(own: Tensors, found: dict[str, Tensors], by_order: bool) -> CalibrantError:
    if by_order:
        return CalibrantError(
            "`match_by_order`: no run of the checkpoint's tensors has the shapes of `model`'s, in "
            "their order. Check `model`, or import the model's predictions."
        )
    if runs := _by_order(own, found):
        pairs = zip(runs[0].keys, own, strict=True)
        theirs, ours = next((key, name) for key, name in pairs if key != runs[0].prefix + name)
        return CalibrantError(
            "the checkpoint's tensors have the shapes of `model`'s, in the same order, but other "
            f"names: {theirs} stands where `model` has {ours}. If these are the same layers, add "
            "to this import:\n  match_by_order: true"
        )
    largest = Match(max(found, key=lambda name: len(found[name])), "", list(own))
    nearest = next(iter(_with_the_first_name(own, found)), largest)
    theirs_all = found[nearest.dictionary]
    lacking = [name for name, key in zip(own, nearest.keys, strict=True) if key not in theirs_all]
    return CalibrantError(
        f"the checkpoint lacks {summarize_names(lacking)}, of the {len(own):,} tensors that "
        f"`model` names. Its tensors are: {summarize_names(list(theirs_all)) or 'none'}. Check "
        "`model` and the layers' names, or import the model's predictions."
    )


def _chosen(matches: list[Match], title: str | None) -> Match:
    wanted = title and (WRAPPERS.sub("", title).strip(".") or ".")
    chosen = [each for each in matches if wanted in (None, each.title)]
    if len(chosen) != 1:
        lines = "".join(f"\n  entry: '{each.title}'" for each in matches)
        raise CalibrantError(f"say which of the checkpoint's models is meant:{lines}")
    return chosen[0]


def _of_other_copies(tensors: Tensors, chosen: Match, matches: list[Match]) -> set[str]:
    """Return the tensors that are to another copy of the model what one is to the chosen copy."""
    found: set[str] = set()
    for other in matches:
        if other.dictionary != chosen.dictionary or other == chosen:
            continue
        found.update(other.keys)
        # Of `backbone.` and `ema.backbone.`, the models themselves lie under `` and `ema.`.
        ours, its = re.findall(r"[^.]*\.", chosen.prefix), re.findall(r"[^.]*\.", other.prefix)
        while ours and its and ours[-1] == its[-1]:
            del ours[-1], its[-1]
        our_root, its_root = "".join(ours), "".join(its)
        for key in tensors:
            is_ours = key.startswith(our_root) and len(our_root) > len(its_root)
            counterpart = our_root + key.removeprefix(its_root)
            if (
                key.startswith(its_root)
                and not is_ours
                and counterpart != key
                and counterpart in tensors
            ):
                found.add(key)
    return found


def _head(left: Tensors, width: int, ignored: Sequence[str]) -> str:
    """Return the prefix of the one linear layer among the tensors that the backbone has left."""
    weights = [key for key, each in left.items() if key.endswith("weight") and each.ndim > 1]
    fitting = [key.removesuffix("weight") for key in weights if left[key][0].numel() == width]
    if len(weights) == len(fitting) == 1:
        return fitting[0]
    lines = ""
    # Layers that all read the features may be several heads, and others lie behind one another.
    if len(fitting) == len(weights) and all(len(left[key]) != width for key in weights):
        for layer in fitting:
            others = [f"{each}*" for each in fitting if each != layer]
            lines += (
                f"\n  {ignoring(ignored, others)}   # the logits are {layer.strip('.')}'s alone"
            )
    raise CalibrantError(
        f"beside the backbone, the checkpoint must hold one linear layer on {width} features. It "
        f"has: {summarize_names(list(left), most=6) or 'nothing'}. Check `model`. For another "
        "head, import a folder that timm or transformers saved, or the model's predictions."
        + (f" Or add one of these to this import:{lines}" if lines else "")
    )
