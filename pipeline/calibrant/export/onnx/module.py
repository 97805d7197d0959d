"""An export as one torch module, from raw inputs to probabilities and a status."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from calibrant.batches._columns import SOFT_LIMIT
from calibrant.export.network import Network
from calibrant.export.onnx.scores import Raw, Scores, constant, entropy
from calibrant.export.scoring import Scorer
from calibrant.inference.prediction import Predictor
from calibrant.posthoc.decisions._rule import ANSWER, STATUSES, UNFAMILIAR, UNSURE, Rule


class Served(nn.Module):
    """It takes the network over, and changes it. `outputs` names what `forward` returns."""

    def __init__(self, network: Network, scorer: Scorer, rule: Rule) -> None:
        super().__init__()
        self._network, self._scores = network, Scores(scorer)
        self._limits = {k: constant(v) for k, v in vars(rule).items() if v is not None}
        self.models = nn.ModuleList(member.model for member in network.members)
        self.frozen = network.frozen and network.frozen._backbone
        self._prepare = _Preparation(network.record["modality"], network.record["preprocessing"])
        self.outputs = ["probabilities", "confidence", "class_index", "status_index"]
        self.outputs += ["sets"] * (rule.set_threshold is not None)
        for layer in list(self.modules()):
            _settle(layer)
        self.eval().requires_grad_(False)

    def forward(self, *given: Tensor) -> tuple[Tensor, ...]:
        raw = self._raw(self._prepare(*given))
        probabilities = (calibrated := self._scores.calibrated(raw.logits)).exp()
        confidence, predicted = probabilities.amax(1), calibrated.argmax(1)
        certainty = raw.logits.amax(1).exp() if raw.kind == "log_kernels" else confidence
        is_sure = certainty >= self._limits["threshold"]
        status = torch.where(is_sure, STATUSES.index(ANSWER), STATUSES.index(UNSURE))
        if "unfamiliar_above" in self._limits:
            known = self._scores.strangeness(raw, calibrated) <= self._limits["unfamiliar_above"]
            status = torch.where(known, status, STATUSES.index(UNFAMILIAR))
        found = probabilities.float(), confidence.float(), predicted, status
        if "set_threshold" in self._limits:
            return *found, probabilities >= self._limits["set_threshold"]
        return found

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


class _Preparation:
    """What the files of `batches/` do to a sample."""

    def __init__(self, modality: str, preprocessing: dict[str, Any]) -> None:
        self._modality, self._columns = modality, preprocessing.get("columns")
        if modality != "text":
            self._mean, self._std = (torch.tensor(preprocessing[key]) for key in ("mean", "std"))
        # A table arrives as its numbers, and a 0 or 1 for each category.
        cells, order = list[tuple[float, float, float]](), []
        for fitted in (self._columns or {}).values():
            own = [(0.0, 1.0, 0.0)] * len(fitted.get("categories", ()))
            for cell in (
                own if "categories" in fitted else [(fitted["median"], fitted["spread"], 1.0)]
            ):
                order += [2 * len(cells), *[2 * len(cells) + 1] * fitted.get("gaps", False)]
                cells.append(cell)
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
