"""An export as one torch module, from raw inputs to probabilities and a status, ready to trace.

The formulas are not here: each calibrator, detector and promise brings its own ONNX form. This file
joins them in the order in which `export/model.py` applies them.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from calibrant.export.column_limits import ColumnLimits
from calibrant.export.network import Network
from calibrant.export.onnx.inputs import ColumnChecks, Preparation, as_codes_in_onnx, constant
from calibrant.export.scoring import Scorer
from calibrant.posthoc.calibrators import State
from calibrant.posthoc.decisions import ANSWER, STATUSES, UNFAMILIAR, Outputs, Rule
from calibrant.posthoc.decisions.conformal import Sets
from calibrant.posthoc.ensemble import pool_in_onnx
from calibrant.posthoc.mean_field import mean_field_in_onnx
from calibrant.posthoc.onnx_form import TensorPredictions, TensorState
from calibrant.training.prediction import Predictor
from calibrant.training.solving import SolvedPredictor, height_of_features


class TensorScorer:
    """A `Scorer` on tensors, through the ONNX forms of its calibrator and its detector."""

    def __init__(self, scorer: Scorer) -> None:
        fitted = scorer.calibrator
        self._calibrator = fitted.calibrator if fitted else None
        self._calibrator_state = _tensor_state(fitted.state if fitted else {})
        self._detector = scorer.detecting
        self._detector_state = _tensor_state(scorer.detector_state)

    def probabilities(self, raw: TensorPredictions) -> Tensor:
        return self._calibrated(raw).logits.log_softmax(1).exp()

    def _calibrated(self, raw: TensorPredictions) -> TensorPredictions:
        if not self._calibrator:
            return raw
        return self._calibrator.apply_in_onnx(self._calibrator_state, raw)

    def __call__(self, raw: TensorPredictions) -> Outputs:
        calibrated = self._calibrated(raw)
        probabilities = calibrated.logits.log_softmax(1).exp()
        confidence, predicted = probabilities.amax(1), calibrated.logits.argmax(1)
        certainty = raw.logits.amax(1).exp() if raw.kind == "log_kernels" else confidence
        strangeness = self._strangeness(raw, calibrated)
        # `Outputs` is declared for arrays, but the promises read tensors just as well.
        tensors: list[Any] = [predicted, confidence, certainty, probabilities, strangeness]
        return Outputs(*tensors)

    def _strangeness(self, raw: TensorPredictions, calibrated: TensorPredictions) -> Tensor | None:
        if not self._detector:
            return None
        scores = None
        if not self._detector.needs_features:
            scores = self._detector.score_in_onnx(self._detector_state, calibrated)
        if scores is None:
            # A score that needs the logits' scale reads it from before a calibrator that drops it.
            scores = self._detector.score_in_onnx(self._detector_state, raw)
        return scores


class Deciding(nn.Module):
    """Applies the promises, at the end of a traced module. `outputs` names what that returns."""

    def __init__(self, scorer: Scorer, rule: Rule) -> None:
        super().__init__()
        self.scorer = TensorScorer(scorer)
        promises = [replace(each, threshold=constant(each.threshold)) for each in rule.promises]
        # Being unfamiliar comes last, and so overrules being unsure.
        self._promises = sorted(promises, key=lambda each: each.status_of_refused == UNFAMILIAR)
        self.outputs = ["probabilities", "confidence", "class_index", "status_index"]
        if rule.first(Sets):
            self.outputs.append("sets")

    def decided(self, outputs: Any, is_wild: Tensor | None = None) -> tuple[Tensor, ...]:
        status = torch.full_like(outputs.predicted, STATUSES.index(ANSWER))
        for promise in self._promises:
            refused = STATUSES.index(promise.status_of_refused)
            status = torch.where(promise.allows(outputs), status, refused)
        if is_wild is not None:
            status = torch.where(is_wild, STATUSES.index(UNFAMILIAR), status)
        found = {
            "probabilities": outputs.probabilities.float(),
            "confidence": outputs.confidence.float(),
            "class_index": outputs.predicted,
            "status_index": status,
        }
        for promise in self._promises:
            if isinstance(promise, Sets):
                found["sets"] = promise.members(outputs)
        return tuple(found[name] for name in self.outputs)


class Served(Deciding):
    """An export with a network.

    It changes the network's layers for tracing, so the network must not be used afterwards.
    """

    def __init__(
        self, network: Network, scorer: Scorer, rule: Rule, limits: ColumnLimits | None
    ) -> None:
        super().__init__(scorer, rule)
        self._network = network
        trained = [member for member in network.members if isinstance(member, Predictor)]
        self.models = nn.ModuleList(member.model for member in trained)
        self.frozen = network.frozen and network.frozen._backbone
        self._prepare = Preparation(network.record.modality, network.record.preprocessing)
        self._checks = ColumnChecks(limits) if limits else None
        for layer in list(self.modules()):
            _settle(layer)
        self.eval().requires_grad_(False)

    def forward(self, *given: Tensor) -> tuple[Tensor, ...]:
        is_wild = self._checks.is_wild(*given) if self._checks else None
        return self.decided(self.scorer(self._raw(given)), is_wild)

    def _raw(self, given: tuple[Tensor, ...]) -> TensorPredictions:
        inputs = self._prepare(*given)
        if self.frozen:
            inputs = self.frozen(inputs)
        members = []
        for member, factor in zip(self._network.members, self._network.factors, strict=True):
            if isinstance(member, SolvedPredictor):
                members.append(self._of_solved(member, given[0], inputs))
            elif isinstance(member, Predictor):
                members.append(mean_field_in_onnx(self._of_network(member, inputs), factor))
        return pool_in_onnx(members) if len(members) > 1 else members[0]

    def _of_solved(
        self, member: SolvedPredictor, given: Tensor, inputs: Tensor
    ) -> TensorPredictions:
        """`SolvedPredictor` on tensors. `inputs` are a backbone's features or a network's input."""
        if self.frozen:
            return TensorPredictions(
                member.solver.logits_in_onnx(inputs.double()), "logits", inputs
            )
        columns = member.record.preprocessing.get("columns")
        values = as_codes_in_onnx(given, columns) if columns else given.double()
        height = torch.full_like(inputs[:, :1], height_of_features(inputs.shape[1]))
        features = torch.cat([inputs, height], dim=1)
        return TensorPredictions(member.solver.logits_in_onnx(values), "logits", features)

    def _of_network(self, member: Predictor, inputs: Any) -> TensorPredictions:
        if self.frozen:
            assert member.record.frozen is not None
            inputs = inputs / member.record.frozen.preprocessing["scale"]
        passes: list[Tensor] = []
        with member.model.backbone.register_forward_hook(lambda _, __, out: passes.append(out)):
            output = member.predict(inputs)
        features = passes[0] if len(passes) == 1 else member.model.backbone(inputs)
        return TensorPredictions(
            output.logits.double(),
            output.kind,
            features,
            output.variance,
            output.mutual_information,
            output.own_score,
        )


def _tensor_state(state: State) -> TensorState:
    """Turn a fitted state into constants. Texts, such as a warning, are left out."""
    found: dict[str, Any] = {}
    for key, value in state.items():
        if value.dtype.kind in "iu" and value.ndim == 0:
            # The tracer cannot read a size, such as a number of neighbours, from a tensor.
            found[key] = int(value)
        elif value.dtype.kind in "biuf":
            found[key] = constant(value)
    return found


@torch.no_grad()
def _settle(layer: Any) -> None:
    """Compute once what depends on the weights alone."""
    for name in list(getattr(layer, "parametrizations", ())):
        parametrize.remove_parametrizations(layer, name)
    if hasattr(layer, "prepare_for_onnx"):
        layer.prepare_for_onnx()
