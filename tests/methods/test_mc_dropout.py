import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import entropy

from calibrant.io.storage.training_plan import ModelSpec
from calibrant.methods._composed import Method
from tests.support.training import VIT, make_plan

PLAN = make_plan("mc_dropout")


def predictor(model, passes):
    return Method.from_plan(PLAN.parts, 2).predictor(model, {"mc_dropout": {"passes": passes}})


def test_probabilities_are_averaged_not_logits():
    passes = [[10.0, 0], [0, 2.0]]

    class TwoPasses(torch.nn.Module):
        remaining = iter(passes)

        def forward(self, _):
            return torch.tensor([next(self.remaining)])

    output = predictor(TwoPasses(), 2)(None)
    assert output.logits.exp()[0, 0].item() == pytest.approx(0.560, abs=5e-4)
    each = softmax(passes, axis=1)
    expected = entropy(each.mean(axis=0)) - np.mean(entropy(each, axis=1))
    assert output.mutual_information.item() == pytest.approx(expected, abs=1e-6)
    assert output.kind == "log_probabilities"


def test_passes_differ_and_batch_norm_keeps_its_statistics():
    torch.manual_seed(0)
    model = Method.from_plan(PLAN.parts, 2).build_model(PLAN.model, {"mean": [0]})
    before = {name: value.clone() for name, value in model.eval().state_dict().items()}
    images = torch.randn(4, 1, 8, 8)
    predict = predictor(model, 1)
    assert not torch.equal(predict(images).logits, predict(images).logits)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(model(images), model(images))


def test_dropout_inside_fused_attention_is_on_in_the_passes():
    model = Method.from_plan(PLAN.parts, 2).build_model(
        ModelSpec(**VIT), {"shape": [8, 8, 1], "mean": [0]}
    )
    for name, layer in model.named_modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0.5 * name.endswith("attn_drop")
    output = predictor(model.eval(), 8)(torch.randn(4, 1, 8, 8))
    assert (output.mutual_information > 1e-5).all()
    assert not any(layer.training for layer in model.modules())
