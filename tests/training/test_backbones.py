"""Backbones by name, from timm and transformers."""

import numpy as np
import pytest
import torch

from calibrant.errors import CalibrantError
from calibrant.io.storage.model_folder import save_model
from calibrant.io.storage.samples import Samples
from calibrant.training.prediction import Predictor
from calibrant.training.run import build_trainer, train_run
from tests.support.data_files import noise_images
from tests.support.hub import download_or_skip
from tests.support.training import make_plan

CPU = torch.device("cpu")
GREY = Samples(noise_images(4, (32, 32, 1)), np.arange(4) % 2, ("a", "b"))


def plan_for(name, method="vanilla", **settings):
    return make_plan(method, {"name": name, "settings": settings}, epochs=1, batch_size=4)


@pytest.mark.parametrize(
    ("architecture", "method"),
    [("test_vit", "mc_dropout"), ("test_efficientnet", "sngp"), ("test_convnext", "per")],
)
def test_timm_architectures_train_and_reopen(tmp_path, architecture, method):
    model, record = train_run(
        plan_for("timm", method, architecture=architecture), 0, GREY, GREY, CPU
    )
    assert record.diverged is None
    save_model(tmp_path, record, model)
    reopened = Predictor(tmp_path, {}, CPU).model
    images = torch.randn(3, 1, 32, 32)
    torch.testing.assert_close(reopened(images), model.eval()(images))


def test_an_unknown_architecture_gets_the_nearest():
    with pytest.raises(CalibrantError, match="Did you mean 'resnet18'"):
        build_trainer(plan_for("timm", architecture="resnett18"), 0, GREY, CPU)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("timm", "timm/resnet18.a1_in1k"),
        ("image_encoder", "microsoft/resnet-50"),
        ("image_encoder", "facebook/dinov2-small"),
    ],
)
def test_pretrained_features_are_the_librarys_own(kind, name):
    import timm
    import transformers

    download_or_skip(name)
    trainer = build_trainer(plan_for(kind, pretrained=name, image_size=56), 0, GREY, CPU)
    assert trainer.train.preprocessing["mean"] == [0.485, 0.456, 0.406]
    images = torch.randn(2, 3, 56, 56)
    if kind == "timm":
        expected = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval()(
            images
        )
    elif "dinov2" in name:
        # Its own classifier reads the class token beside the patches' mean.
        tokens = transformers.AutoModel.from_pretrained(name)(images).last_hidden_state
        expected = torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)
    else:
        expected = transformers.AutoModel.from_pretrained(name)(images).pooler_output.flatten(1)
    torch.testing.assert_close(
        trainer.model.eval().backbone(images), expected, atol=1e-3, rtol=1e-3
    )
