"""A thin study's own files, as `dvc repro`, `export`, `predict` and `audit` see them."""

import json
import re

import numpy as np
import pytest
from scipy.special import softmax

from calibrant.api import CalibrantError, load_export
from tests.support.studies import ROOT, run

pytestmark = pytest.mark.slow
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)
BLEND = next(source for source in EXAMPLES if "(Calibrator)" in source)
DETECTOR = next(source for source in EXAMPLES if "(Detector)" in source)


def test_a_detector_and_a_replaced_method_reach_the_export(study, tmp_path):
    (study.root / "pipeline/calibrant/posthoc/detectors/centroid.py").write_text(DETECTOR)
    study.replace(study.adopt("methods/per.py"), "distances.mean()", "3 * distances.mean()")
    before = study.weights("per=0.1")
    study.set("evaluate.detectors", ["centroid"])
    assert study.repro().trained == {"per=0.1-0"}
    assert study.weights("per=0.1") != before
    assert ",centroid," in (study.root / "results/tables/ood_scores.csv").read_text()

    options = "--unfamiliar", 0.2, "--detector", "centroid"
    study.run("calibrant", "export", "per+ts", folder := tmp_path / "model", *options)
    own = json.loads((folder / "export.json").read_text())["own_code"]
    assert own == ["methods/per.py", "posthoc/detectors/centroid.py"]
    with pytest.raises(CalibrantError, match=r"centroid\.py.*--trust-code"):
        load_export(folder)
    images = np.load(study.root / "data/split/validation.npz")["inputs"]
    status = load_export(folder, trust_code=True).predict(images).status
    assert 0.05 < np.mean(np.asarray(status) == "unfamiliar") <= 0.25

    study.run("calibrant", "export", "vanilla+ts", tmp_path / "plain")
    assert not (tmp_path / "plain/code").exists()


def test_an_export_predicts_with_the_studys_own_source_of_batches(study, tmp_path):
    study.replace(study.adopt("batches/image.py"), "mul_(self._scale)", "mul_(-self._scale)")
    study.set("runs", ["vanilla"])
    study.repro("select")
    study.run("calibrant", "export", "vanilla", folder := tmp_path / "model")
    images = np.load(study.root / "data/split/test.npz")["inputs"]
    logits = np.load(study.root / "out/predictions/vanilla/seed-0/test.npz")["logits"]
    found = load_export(folder, trust_code=True).predict(images).probabilities
    np.testing.assert_allclose(found, softmax(logits, axis=1), atol=1e-4)


def test_a_built_in_that_was_replaced_after_the_run_stops_an_export(study, tmp_path):
    study.adopt("models/resnet.py")
    done = study.run("calibrant", "export", "vanilla", tmp_path / "model", check=False)
    assert "resnet.py changed after the study ran" in done.text


def test_audit_sees_a_studys_calibrator_and_saves_it(study, tmp_path):
    (study.root / "pipeline/calibrant/posthoc/calibrators/blend.py").write_text(BLEND)
    saved = study.root / "out/predictions/vanilla/seed-0"
    files = saved / "test.npz", "--validation", saved / "validation.npz", "--calibrator", "blend"
    outside = run("calibrant", "audit", *files, cwd=tmp_path, check=False)
    assert "no calibrator 'blend'" in outside.text
    study.run("calibrant", "audit", *files, "--save", tmp_path / "model")
    predicting = "calibrant", "predict", "model", saved / "test.npz"
    assert "--trust-code" in run(*predicting, cwd=tmp_path, check=False).text
    assert ",answer" in run(*predicting, "--trust-code", "--status", cwd=tmp_path).text


def test_a_stage_refuses_plans_that_another_calibrant_wrote(study):
    study.replace("out/plan/calibrant.json", '"build": "', '"build": "0.0.1+')
    done = study.repro("--force", "--single-item", "select", check=False)
    assert "was planned by Calibrant 0.0.1+" in done.text
    assert study.run("calibrant", "run").trained == set()
    assert study.is_clean()
