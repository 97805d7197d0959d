"""The interface that a new method is written against."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from calibrant.batches.image import ImageBatches
from calibrant.config.recipe import Recipe
from calibrant.errors import CalibrantError
from calibrant.methods import Output, Part
from calibrant.methods._composed import Method
from calibrant.training.loop import Trainer
from calibrant.training.progress import Progress
from tests.support.training import digits, make_plan


class EveryHook(Part):
    def adapt(self, backbone):
        self.settings.append("adapt")

    def head(self, width, classes):
        self.settings.append("head")
        return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, classes))

    def before_training(self, model, train):
        self.settings.append("before_training")

    def prepare(self, batch, classes):
        self.settings.append("prepare")
        return replace(batch, inputs=batch.inputs.requires_grad_())

    def loss(self, logits, batch):
        self.settings.append("loss")
        return super().loss(logits, batch)

    def penalty(self, logits, batch):
        """A gradient penalty, which needs a second backward pass through the model."""
        self.settings.append("penalty")
        (gradient,) = torch.autograd.grad(logits.sum(), batch.inputs, create_graph=True)
        return gradient.square().mean()

    def after_step(self, model, batch):
        self.settings.append("after_step")

    def after_training(self, model, train):
        self.settings.append("after_training")

    def predict(self, model, inputs, settings):
        return Output(model(inputs), variance=torch.ones(len(inputs)))


def test_every_hook_runs_in_order():
    calls = []
    plan = make_plan(epochs=1, batch_size=160)
    method = Method({"vanilla": Part(None), "l1": EveryHook(calls)}, 10)
    preprocessing = ImageBatches.fit_preprocessing(digits()["train"])
    source = ImageBatches(digits()["train"], preprocessing, torch.device("cpu"))
    model = method.build_model(plan.model, preprocessing)
    Trainer(model, method, source, Recipe(**plan.recipe), 0).fit(source, Progress())

    step = ["prepare", "loss", "penalty", "after_step"]
    assert calls == ["adapt", "head", "before_training", *step, *step, "after_training"]
    assert isinstance(model.head[0], nn.LayerNorm)
    assert method.predictor(model, {})(torch.zeros(3, 1, 8, 8)).variance.shape == (3,)


def test_two_parts_cannot_both_bring_a_loss():
    with pytest.raises(CalibrantError, match="a and b both define `loss`"):
        Method({"a": EveryHook([]), "b": EveryHook([])}, 10)
