"""An export as one torch module, from raw inputs to probabilities and a status."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from calibrant.batches._columns import SOFT_LIMIT
from calibrant.export.column_limits import ColumnLimits
from calibrant.export.network import Network
from calibrant.export.onnx.scores import Raw, Scores, constant, entropy
from calibrant.export.onnx.texts import MARKS_OF_A_CATEGORY
from calibrant.export.scoring import Scorer
from calibrant.inference.prediction import Predictor
from calibrant.posthoc.decisions import Outputs
from calibrant.posthoc.decisions._rule import ANSWER, STATUSES, UNFAMILIAR, UNSURE, Rule
from calibrant.posthoc.decisions.conformal import Sets
from calibrant.posthoc.decisions.unfamiliar import Unfamiliar


class Served(nn.Module):
    """It takes the network over, and changes it. `outputs` names what `forward` returns."""

    def __init__(
        self, network: Network, scorer: Scorer, rule: Rule, limits: ColumnLimits | None
    ) -> None:
        super().__init__()
        self._network, self._scores = network, Scores(scorer)
        self._promises = [replace(p, threshold=constant(p.threshold)) for p in rule.promises]
        self._has_a_detector = scorer.detector is not None
        self.models = nn.ModuleList(member.model for member in network.members)
        self.frozen = network.frozen and network.frozen._backbone
        self._prepare = _Preparation(network.record["modality"], network.record["preprocessing"])
        self._checks = limits and _ColumnChecks(limits)
        self.outputs = ["probabilities", "confidence", "class_index", "status_index"]
        if rule.first(Sets):
            self.outputs.append("sets")
        for layer in list(self.modules()):
            _settle(layer)
        self.eval().requires_grad_(False)

    def forward(self, *given: Tensor) -> tuple[Tensor, ...]:
        raw = self._raw(self._prepare(*given))
        probabilities = (calibrated := self._scores.calibrated(raw.logits)).exp()
        confidence, predicted = probabilities.amax(1), calibrated.argmax(1)
        certainty = raw.logits.amax(1).exp() if raw.kind == "log_kernels" else confidence
        strangeness = self._scores.strangeness(raw, calibrated) if self._has_a_detector else None
        tensors: list[Any] = [predicted, confidence, certainty, probabilities, strangeness]
        outputs, status = Outputs(*tensors), torch.full_like(predicted, STATUSES.index(ANSWER))
        # Being unfamiliar comes last, and so overrules being unsure.
        for promise in sorted(self._promises, key=lambda each: isinstance(each, Unfamiliar)):
            otherwise = UNFAMILIAR if isinstance(promise, Unfamiliar) else UNSURE
            status = torch.where(promise.allows(outputs), status, STATUSES.index(otherwise))
        if self._checks:
            status = torch.where(self._checks.is_wild(*given), STATUSES.index(UNFAMILIAR), status)
        sets = [each.members(outputs) for each in self._promises if isinstance(each, Sets)]
        return probabilities.float(), confidence.float(), predicted, status, *sets

    def _raw(self, inputs: Any) -> Raw:
        if self.frozen:
            inputs = self.frozen(inputs)
        first, *others = (
            self._of_member(member, factor, inputs)
            for member, factor in zip(self._network.members, self._network.factors, strict=True)
        )
        if not others:
            return first
        members = [each.logits.log_softmax(1) for each in (first, *others)]
        pooled = torch.stack(members).logsumexp(0).log_softmax(1)
        information = entropy(pooled) - torch.stack([*map(entropy, members)]).mean(0)
        return Raw(pooled, "log_probabilities", first.features, None, information.clamp(min=0))

    def _of_member(self, member: Predictor, factor: float | None, inputs: Any) -> Raw:
        if self.frozen:
            inputs = inputs / member.record["frozen"]["scale"]
        passes: list[Tensor] = []
        with member.model.backbone.register_forward_hook(lambda _, __, out: passes.append(out)):
            output = member.predict(inputs)
        features = passes[0] if len(passes) == 1 else member.model.backbone(inputs)
        logits = output.logits.double()
        if factor is not None and output.variance is not None:
            logits = logits / (1 + factor * output.variance.double()).sqrt()[:, None]
        return Raw(logits, output.kind, features, output.variance, output.mutual_information)


class _ColumnChecks:
    """`ColumnLimits`, on a table's cells as `texts.take_columns` lays them out."""

    def __init__(self, limits: ColumnLimits) -> None:
        # For each: the least and the largest value, and 1 if it takes no gaps.
        cells: list[tuple[float, float, float]] = []
        for name, limit in limits.limits.items():
            if name not in limits.categories:
                cells.append((limit.low, limit.high, not limit.takes_gaps))
                continue
            cells += [(0, 1, 0)] * len(limits.categories[name])
            cells += [(0, limit.takes_gaps, 0), (0, limit.takes_new_categories, 0)]
        self._low, self._high, self._has_no_gaps = map(constant, zip(*cells, strict=True))

    def is_wild(self, cells: Tensor) -> Tensor:
        beyond = (cells < self._low) | (cells > self._high)
        return (beyond.double() + cells.isnan().double() * self._has_no_gaps).sum(1) > 0


class _Preparation:
    """What the files of `batches/` do to a sample."""

    def __init__(self, modality: str, preprocessing: dict[str, Any]) -> None:
        self._modality, self._columns = modality, preprocessing.get("columns")
        if modality != "text":
            self._mean, self._std = (torch.tensor(preprocessing[key]) for key in ("mean", "std"))
        # A table arrives as its numbers, and a 0 or 1 for each category, for a gap and for a new
        # one.
        cells, order = list[tuple[float, float, float]](), []
        for fitted in (self._columns or {}).values():
            own = [(0.0, 1.0, 0.0)] * len(fitted.get("categories", ()))
            for cell in (
                own if "categories" in fitted else [(fitted["median"], fitted["spread"], 1.0)]
            ):
                order += [2 * len(cells), *[2 * len(cells) + 1] * fitted.get("gaps", False)]
                cells.append(cell)
            cells += [(0.0, 1.0, 0.0)] * (MARKS_OF_A_CATEGORY if "categories" in fitted else 0)
        self._cells, self._order = [*map(constant, zip(*cells, strict=True))], torch.tensor(order)

    def __call__(self, *given: Tensor) -> Any:
        if self._modality == "text":
            return dict(zip(("input_ids", "attention_mask"), given, strict=True))
        (inputs,) = given
        if self._modality == "image":
            return ((inputs.float() / 255 - self._mean) / self._std).permute(0, 3, 1, 2)
        if self._columns:
            median, spread, is_number = self._cells
            z = (torch.where(gaps := inputs.isnan(), median, inputs) - median) / spread
            z = z.clamp(-1e30, 1e30)
            z = z / (1 + is_number * z * z / SOFT_LIMIT**2).sqrt()
            inputs = torch.stack([z.float(), gaps.float()], dim=2).flatten(1)[:, self._order]
        return (inputs - self._mean) / self._std


@torch.no_grad()
def _settle(layer: Any) -> None:
    """Compute once what depends on the weights alone."""
    for name in list(getattr(layer, "parametrizations", ())):
        parametrize.remove_parametrizations(layer, name)
    if hasattr(layer, "prepare_for_onnx"):
        layer.prepare_for_onnx()
