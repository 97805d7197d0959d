"""An export as one torch module, from raw inputs to probabilities and a status, ready to trace.

The formulas are not here: each calibrator, detector and promise brings its own ONNX form. This file
joins them in the order in which `export/model.py` applies them.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from calibrant.batches._columns import SOFT_LIMIT
from calibrant.export.column_limits import ColumnLimits
from calibrant.export.network import Network
from calibrant.export.onnx.texts import MARKS_OF_A_CATEGORY
from calibrant.export.scoring import Scorer
from calibrant.posthoc.calibrators import State
from calibrant.posthoc.decisions import ANSWER, STATUSES, UNFAMILIAR, Outputs, Rule
from calibrant.posthoc.decisions.conformal import Sets
from calibrant.posthoc.ensemble import pool_in_onnx
from calibrant.posthoc.mean_field import mean_field_in_onnx
from calibrant.posthoc.onnx_form import TensorPredictions, TensorState
from calibrant.training.prediction import Predictor


def constant(value: Any) -> Tensor:
    """Return a tensor for the graph. A plain number would be rounded to float32 on its way in."""
    array = np.array(value)
    return torch.from_numpy(array if array.dtype == np.float32 else array.astype(np.float64))


class TensorScorer:
    """A `Scorer` on tensors, through the ONNX forms of its calibrator and its detector."""

    def __init__(self, scorer: Scorer) -> None:
        fitted = scorer.calibrator
        self._calibrator = fitted.calibrator if fitted else None
        self._calibrator_state = _tensor_state(fitted.state if fitted else {})
        self._detector = scorer.detecting
        self._detector_state = _tensor_state(scorer.detector_state)

    def __call__(self, raw: TensorPredictions) -> Outputs:
        calibrated = raw
        if self._calibrator:
            calibrated = self._calibrator.apply_in_onnx(self._calibrator_state, raw)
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


class Served(nn.Module):
    """The module that is traced. `outputs` names what `forward` returns.

    It changes the network's layers for tracing, so the network must not be used afterwards.
    """

    def __init__(
        self, network: Network, scorer: Scorer, rule: Rule, limits: ColumnLimits | None
    ) -> None:
        super().__init__()
        self._network, self._scorer = network, TensorScorer(scorer)
        promises = [replace(each, threshold=constant(each.threshold)) for each in rule.promises]
        # Being unfamiliar comes last, and so overrules being unsure.
        self._promises = sorted(promises, key=lambda each: each.status_of_refused == UNFAMILIAR)
        self.models = nn.ModuleList(member.model for member in network.members)
        self.frozen = network.frozen and network.frozen._backbone
        self._prepare = _Preparation(network.record.modality, network.record.preprocessing)
        self._checks = _ColumnChecks(limits) if limits else None
        self.outputs = ["probabilities", "confidence", "class_index", "status_index"]
        if rule.first(Sets):
            self.outputs.append("sets")
        for layer in list(self.modules()):
            _settle(layer)
        self.eval().requires_grad_(False)

    def forward(self, *given: Tensor) -> tuple[Tensor, ...]:
        outputs: Any = self._scorer(self._raw(self._prepare(*given)))
        status = torch.full_like(outputs.predicted, STATUSES.index(ANSWER))
        for promise in self._promises:
            refused = STATUSES.index(promise.status_of_refused)
            status = torch.where(promise.allows(outputs), status, refused)
        if self._checks:
            status = torch.where(self._checks.is_wild(*given), STATUSES.index(UNFAMILIAR), status)
        sets = [each.members(outputs) for each in self._promises if isinstance(each, Sets)]
        probabilities, confidence = outputs.probabilities.float(), outputs.confidence.float()
        return probabilities, confidence, outputs.predicted, status, *sets

    def _raw(self, inputs: Any) -> TensorPredictions:
        if self.frozen:
            inputs = self.frozen(inputs)
        members = [
            mean_field_in_onnx(self._of_member(member, inputs), factor)
            for member, factor in zip(self._network.members, self._network.factors, strict=True)
        ]
        return pool_in_onnx(members) if len(members) > 1 else members[0]

    def _of_member(self, member: Predictor, inputs: Any) -> TensorPredictions:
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
        )


class _ColumnChecks:
    """`ColumnLimits` on tensors, for a table's cells as `texts.take_columns` lays them out."""

    def __init__(self, limits: ColumnLimits) -> None:
        # For each cell: its least and its largest value, and 1 if it may not be NaN.
        cells: list[tuple[float, float, float]] = []
        for name, limit in limits.limits.items():
            if name not in limits.categories:
                cells.append((*limit.bounds, not limit.takes_gaps))
                continue
            cells += [(0, 1, 0)] * len(limits.categories[name])
            cells += [(0, limit.takes_gaps, 0), (0, limit.takes_new_categories, 0)]
        self._low, self._high, self._has_no_gaps = map(constant, zip(*cells, strict=True))

    def is_wild(self, cells: Tensor) -> Tensor:
        beyond = (cells < self._low) | (cells > self._high)
        return (beyond.double() + cells.isnan().double() * self._has_no_gaps).sum(1) > 0


class _Preparation:
    """What the files of `batches/` do to a sample before the network reads it."""

    def __init__(self, modality: str, preprocessing: dict[str, Any]) -> None:
        self._modality, columns = modality, preprocessing.get("columns")
        self._table = _TablePreparation(columns) if columns else None
        if modality != "text":
            self._mean, self._std = (torch.tensor(preprocessing[key]) for key in ("mean", "std"))

    def __call__(self, *given: Tensor) -> Any:
        if self._modality == "text":
            return dict(zip(("input_ids", "attention_mask"), given, strict=True))
        (inputs,) = given
        if self._modality == "image":
            return ((inputs.float() / 255 - self._mean) / self._std).permute(0, 3, 1, 2)
        if self._table:
            inputs = self._table(inputs)
        return (inputs - self._mean) / self._std


class _TablePreparation:
    """From a table's cells to the network's inputs.

    A column of numbers arrives as one cell. A column of categories arrives as a 0 or 1 for each
    category, then one for a gap and one for a new value. Every cell gives two candidates, its
    scaled value and whether it is NaN, and the network's inputs are picked from those.
    """

    def __init__(self, columns: dict[str, Any]) -> None:
        unscaled = (0.0, 1.0, 0.0)
        cells: list[tuple[float, float, float]] = []  # the median, the spread, and 1 for a number
        picked = []
        for fitted in columns.values():
            has_categories = "categories" in fitted
            if has_categories:
                own = [unscaled] * len(fitted["categories"])
            else:
                own = [(fitted["median"], fitted["spread"], 1.0)]
            for cell in own:
                picked.append(2 * len(cells))
                if fitted.get("gaps"):
                    picked.append(2 * len(cells) + 1)
                cells.append(cell)
            if has_categories:
                cells += [unscaled] * MARKS_OF_A_CATEGORY
        self._median, self._spread, self._is_number = map(constant, zip(*cells, strict=True))
        self._picked = torch.tensor(picked)

    def __call__(self, cells: Tensor) -> Tensor:
        gaps = cells.isnan()
        z = (torch.where(gaps, self._median, cells) - self._median) / self._spread
        z = z.clamp(-1e30, 1e30)
        z = z / (1 + self._is_number * z * z / SOFT_LIMIT**2).sqrt()
        return torch.stack([z.float(), gaps.float()], dim=2).flatten(1)[:, self._picked]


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
