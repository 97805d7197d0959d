import shutil

import numpy as np
import pytest
from scipy.special import softmax

from calibrant.api import load_export
from calibrant.io.storage.samples import Samples
from tests.support.backbones import write_image_encoder

PIECES = "out/scratch/features/*/[0-9a-f]*.npz"  # and not the solved head beside them


@pytest.mark.slow
def test_one_embedding_serves_a_new_seed_a_shift_and_an_export(new_study, tmp_path):
    study = new_study
    write_image_encoder(study.root / "vit", side=16)
    study.set("model", {"name": "image_encoder", "pretrained": "vit", "frozen": True})
    study.set("runs", ["vanilla"])
    study.set("data.test_samples", 90)
    study.set("ood.noise.samples", 25)
    assert "warning: The images have 8 pixels" in study.run("calibrant", "run").text
    assert len(Samples.load(study.root / "data/split/ood-noise.npz")) == 25
    pieces = {file: file.stat().st_mtime_ns for file in study.root.glob(PIECES)}
    test = Samples.load(study.root / "data/split/test.npz")
    assert (len(pieces), len(test)) == (5, 90)

    np.savez(shop := study.root / "shop.npz", x=test.inputs[::-1], y=test.labels[::-1])
    study.set("shift", {"noise": {"corruption": "gaussian_noise", "severities": [5]}})
    study.set("shift.shop.path", "shop.npz")
    study.set("evaluate.detectors", ["rmds"])
    study.set("seeds", [0, 1])
    assert study.repro().trained == {"vanilla-1"}
    assert {file: file.stat().st_mtime_ns for file in pieces} == pieces
    assert len(list(study.root.glob(PIECES))) == 7
    found = study.metrics()["vanilla+ts"]
    assert abs(found["shift"]["shop"]["nll"] - found["nll"]) < 1e-4
    assert 'id="shift.noise"' in (study.root / "results/report.html").read_text()

    study.run("calibrant", "export", "ensemble", tmp_path / "export")
    files = study.root.glob("out/predictions/vanilla/seed-*/test.npz")
    expected = np.mean([softmax(np.load(file)["logits"], axis=1) for file in files], axis=0)
    shutil.move(study.root / "vit", tmp_path / "elsewhere")
    answers = load_export(tmp_path / "export").predict(test.inputs)
    np.testing.assert_allclose(answers.probabilities, expected, atol=1e-4)
    shutil.move(tmp_path / "elsewhere", study.root / "vit")

    np.savez(shop, x=test.inputs[:30], y=test.labels[:30])
    assert study.repro("split").ran == {"plan", "split"}
    assert len(Samples.load(study.root / "data/split/shift-shop.npz")) == 30
