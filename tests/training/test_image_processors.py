"""What an image encoder is given, against transformers' own processors."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from calibrant.io.storage.samples import Samples
from calibrant.io.storage.yaml_file import read_yaml
from calibrant.training.run import build_trainer
from tests.support.backbones import write_image_encoder
from tests.support.data_files import noise_images
from tests.support.studies import ROOT
from tests.support.training import make_plan

SQUARE, LARGER = {"height": 8, "width": 8}, {"height": 12, "width": 12}
PROCESSORS = {
    "BGR from 0 to 1": ("MobileViT", {"size": {"shortest_edge": 8}, "crop_size": SQUARE}),
    "normalised twice": ("EfficientNet", {"size": SQUARE, "image_std": [0.47, 0.48, 0.49]}),
    "with an offset": ("EfficientNet", {"size": SQUARE, "rescale_offset": True}),
    "a crop that is off": ("Beit", {"size": SQUARE, "crop_size": LARGER, "do_center_crop": False}),
    "from 0 to 255": ("ViT", {"size": SQUARE, "do_rescale": False, "do_normalize": False}),
    "plain": ("ViT", {"size": SQUARE, "image_mean": [0.485, 0.456, 0.406]}),
}


@pytest.mark.parametrize(("kind", "options"), PROCESSORS.values(), ids=PROCESSORS)
def test_the_pixels_are_the_processors(tmp_path, kind, options):
    write_image_encoder(tmp_path)
    (processor := getattr(transformers, f"{kind}ImageProcessor")(**options)).save_pretrained(
        tmp_path
    )
    samples = Samples(noise_images(4, (8, 8, 3)), np.arange(4) % 2, ("a", "b"))
    plan = make_plan(model={"name": "image_encoder", "settings": {"pretrained": str(tmp_path)}})
    trainer, given = build_trainer(plan, 0, samples, torch.device("cpu")), {}
    encoder = trainer.model.backbone.encoder
    encoder.register_forward_pre_hook(lambda _, __, named: given.update(named), with_kwargs=True)
    trainer.model(next(trainer.train.in_order(4)).inputs)
    expected = processor([*map(Image.fromarray, samples.inputs)], return_tensors="pt")
    torch.testing.assert_close(
        given["pixel_values"], expected["pixel_values"].float(), atol=1e-4, rtol=1e-4
    )


def test_the_presets_take_deit_from_where_it_has_imagenets_statistics():
    import timm

    def named(value):
        if isinstance(value, dict):
            yield from [value["pretrained"]] if "deit" in str(value.get("pretrained")) else ()
            yield from (name for each in value.values() for name in named(each))

    names = {name for file in ROOT.glob("presets/*.yaml") for name in named(read_yaml(file))}
    assert len(names) == 3
    for name in names:
        assert timm.get_pretrained_cfg(name.removeprefix("timm/")).mean == (0.485, 0.456, 0.406)
