import numpy as np

from calibrant.api import load_export
from calibrant.training.pretrained.embedded import Embedded
from tests.gpu.cases import DEVICE
from tests.support.backbones import features_by_hand, write_image_encoder
from tests.support.exports import export, trained_study
from tests.support.training import digits, easy_digits, make_plan


def test_embedding(tmp_path, monkeypatch, record_property):
    monkeypatch.chdir(tmp_path)
    encoder, train = write_image_encoder(tmp_path / "vit"), digits()["train"]
    model = {"name": "image_encoder", "settings": {"pretrained": "vit"}, "frozen": True}
    found = Embedded(make_plan(model=model), train, train, DEVICE).train.inputs
    gap = np.abs(found - features_by_hand(encoder, train.inputs)).max()
    record_property("features off", f"{gap:.1e}")
    assert gap < 1e-3


def test_an_export(tmp_path, record_property):
    _, images = trained_study(tmp_path, "vanilla", sets=easy_digits(), epochs=4)
    export(tmp_path, "vanilla+ts", tmp_path / "model", unfamiliar=0.2, sets=0.8)
    here, there = (
        load_export(tmp_path / "model", device=d).predict(images) for d in ("cpu", str(DEVICE))
    )
    gap = np.abs(there.probabilities - here.probabilities).max()
    record_property("probabilities off", f"{gap:.1e}")
    assert gap < 1e-3
    # A sample that lies on a threshold may fall to either side.
    assert np.mean(np.array(there.status) == np.array(here.status)) > 0.98
