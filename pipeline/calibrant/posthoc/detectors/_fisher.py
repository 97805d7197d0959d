"""Fisher's method, −Σ log p, which joins several detectors whose scores have different scales.

Each p is the share of that detector's validation scores that are at least as high. The state holds
each detector's own state, and its sorted validation scores, under keys such as `rmds.axes`.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from calibrant.posthoc.detectors import Detector, Floats, Predictions, ScoredSet, State
from calibrant.posthoc.onnx_form import Tensor, TensorPredictions, TensorState


class FisherCombination(Detector):
    """A part whose score these predictions do not define is left out."""

    needs_features = True
    parts: ClassVar[dict[str, Detector]]

    def fit(self, train: Predictions, validation: Predictions) -> State:
        states = {name: part.fit(train, validation) for name, part in self.parts.items()}
        return self.joined_state(states, validation)

    def joined_state(self, states: Mapping[str, State], validation: Predictions) -> State:
        """Join the fitted state of each part, and add the part's validation scores."""
        joined, held_out = dict[str, Any](), ScoredSet(validation)
        for name, part in self.parts.items():
            scores = part.score(states[name], held_out)
            if scores is not None:
                joined |= {f"{name}.{key}": value for key, value in states[name].items()}
                joined[f"{name}.validation"] = np.sort(scores)
        return joined

    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        total = np.zeros(len(scored))
        for name, part in self.parts.items():
            own = _state_of(name, state)
            scores = part.score(own, scored) if own else None
            if scores is not None:
                total += _surprise(scores, own["validation"])
        return total

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> "Tensor | None":
        total = predictions.logits.new_zeros(())
        for name, part in self.parts.items():
            own = _state_of(name, state)
            scores = part.score_in_onnx(own, predictions) if own else None
            if scores is not None:
                total = total + _surprise_in_onnx(scores, own["validation"])
        return total

    @property
    def has_onnx_form(self) -> bool:
        return super().has_onnx_form and all(part.has_onnx_form for part in self.parts.values())


def _state_of(part: str, joined: Mapping[str, Any]) -> dict[str, Any]:
    prefix = f"{part}."
    return {key.removeprefix(prefix): joined[key] for key in joined if key.startswith(prefix)}


def _surprise(scores: Floats, known: Floats) -> Floats:
    """−log p, extended past both ends of the known scores so that it keeps their order there.

    Below the known scores it falls by less than one rank. Far from the data, logits can grow
    without end, and their low energy must not outweigh the distances.
    """
    at_least = len(known) - np.searchsorted(known, scores)
    beyond = (scores - scores.clip(known[0], known[-1])) / (known.std() or 1)
    beyond = np.where(beyond < 0, beyond / (1 + np.abs(beyond)) / (1 + len(known)), beyond)
    return np.asarray(beyond - np.log((1 + at_least) / (1 + len(known))))


def _surprise_in_onnx(scores: Tensor, known: Tensor) -> Tensor:
    import torch

    at_least = (known >= scores[:, None]).sum(1).double()
    deviations = known - known.mean()
    spread = (deviations * deviations).mean().sqrt()
    spread = torch.where(spread > 0, spread, spread + 1)
    beyond = (scores - scores.maximum(known[0]).minimum(known[-1])) / spread
    beyond = torch.where(beyond < 0, beyond / (1 + beyond.abs()) / (1 + len(known)), beyond)
    return beyond - ((1 + at_least) / (1 + len(known))).log()
