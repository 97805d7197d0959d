"""The calibrators and detectors of `posthoc/`, as operations that a graph can hold.

All is in float64, as there. A test holds each of them to its original.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calibrant.export.scoring import Scorer
from calibrant.posthoc.calibrators import State

Constants = dict[str, Tensor]


@dataclass(frozen=True)
class Raw:
    """As `Predictions`, before the calibrator."""

    logits: Tensor
    kind: str
    features: Tensor
    variance: Tensor | None = None
    mutual_information: Tensor | None = None


def constant(value: Any) -> Tensor:
    """A plain number would pass through float32 on its way into the graph."""
    array = np.array(value)
    return torch.from_numpy(array if array.dtype == np.float32 else array.astype(np.float64))


class Scores:
    def __init__(self, scorer: Scorer) -> None:
        fitted, state = scorer.calibrator, scorer.detector_state
        self._calibrator, self._detector = fitted and fitted.name, scorer.detector
        self._fit, self._state = _constants(fitted.state if fitted else {}), _constants(state)
        self._neighbours = next(
            (int(state[k]) for k in ("k", "knn.k", "centres.k") if k in state), 0
        )

    def calibrated(self, z: Tensor) -> Tensor:
        """Log-probabilities."""
        fit = self._fit
        match self._calibrator:
            case "ts":
                z = z / fit["temperature"]
            case "svs" | "sms":
                share, weights = fit["share"], fit["weights"]
                x = ((1 - share) * (z / fit["temperature"]).softmax(1) + share / z.shape[1]).log()
                z = x + (x * weights if weights.ndim == 1 else x @ weights.T) + fit["bias"]
            case "platt":
                odds = fit["intercept"] + fit["slope"] * (z[:, 1] - z[:, 0])
                z = torch.stack([0 * odds, odds], dim=1)
            case "isotonic":
                found = _interpolated(z.softmax(1)[:, 1], fit["given"], fit["found"])
                found = found.maximum(fit["least"]).minimum(1 - fit["least"])
                z = torch.stack([1 - found, found], dim=1).log()
        return z.log_softmax(1)

    def strangeness(self, raw: Raw, calibrated: Tensor) -> Tensor:
        z = raw.logits / self._fit["temperature"] if self._calibrator == "ts" else raw.logits
        match self._detector:
            case "entropy":
                return entropy(calibrated).log()
            case "max_probability":
                top_two = calibrated.topk(2, dim=1).values
                # Without the top class, whose share may have rounded to 1.
                is_top = torch.arange(z.shape[1]) == calibrated.argmax(1)[:, None]
                others = torch.where(is_top, top_two[:, 1:] - 1000, calibrated)
                return others.logsumexp(1) - top_two[:, 0]
            case "energy":
                return -z.logsumexp(1)
            case "dempster_shafer":
                return math.log(z.shape[1]) - z.logsumexp(1)
            case "max_logit" | "max_kernel":
                return -z.amax(1)
            case "variance" | "mutual_information":
                found: Tensor = getattr(raw, self._detector).double()
                return found
            case "combined" | "combined_centres":
                return self._combined(raw)
        return self._distance(self._detector, self._state, raw.features)

    def _combined(self, raw: Raw) -> Tensor:
        total = torch.zeros_like(raw.logits[:, 0])
        for name in ("energy", "rmds", "knn", "centres"):
            own = {k.partition(".")[2]: v for k, v in self._state.items() if k.startswith(name)}
            if not own:
                continue
            is_energy, known = name == "energy", own["validation"]
            scores = (
                -raw.logits.logsumexp(1) if is_energy else self._distance(name, own, raw.features)
            )
            at_least = (known >= scores[:, None]).sum(1).double()
            beyond = (scores - scores.maximum(known[0]).minimum(known[-1])) / own["spread"]
            beyond = torch.where(beyond < 0, beyond / (1 + beyond.abs()) / (1 + len(known)), beyond)
            total = total + beyond - ((1 + at_least) / (1 + len(known))).log()
        return total

    def _distance(self, name: str | None, state: Constants, features: Tensor) -> Tensor:
        units = features.double()
        lengths = _squares(units).sqrt()[:, None]
        units = units / torch.where(lengths > 0, lengths, lengths + 1)
        if name in ("knn", "centres"):
            order = state["half_squares"] - units.float() @ state["train"].T
            nearest = order.topk(self._neighbours, dim=1, largest=False).indices[:, -1]
            return _squares(units - state["train"][nearest].double()).sqrt()
        points, means = (units - state["centre"]) @ state["axes"], state["means"]
        distance = _squares(points - means[(_squares(means) - 2 * points @ means.T).argmin(1)])
        if name == "rmds":
            return distance - (points * points / (1 + state["between"].clamp(min=0))).sum(1)
        return distance


def entropy(log_probabilities: Tensor) -> Tensor:
    return -(log_probabilities.exp() * log_probabilities).sum(1)


def _constants(state: State) -> Constants:
    found = {key: constant(value) for key, value in state.items() if value.dtype.kind in "iuf"}
    for key in (key for key in state if key.endswith(".validation")):
        found[key.replace("validation", "spread")] = constant(state[key].std() or 1)
    return found


def _squares(rows: Tensor) -> Tensor:
    return (rows * rows).sum(1)


def _interpolated(x: Tensor, given: Tensor, found: Tensor) -> Tensor:
    """numpy.interp, as the first value and the share of each step that x has climbed."""
    if len(given) == 1:
        return 0 * x + found[0]
    climbed = ((x[:, None] - given[:-1]) / (given[1:] - given[:-1])).clamp(0, 1)
    return found[0] + (climbed * (found[1:] - found[:-1])).sum(1)
