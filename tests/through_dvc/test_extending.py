"""One file of each kind, as docs/extending.md has them, in a thin study."""

import re

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import top_k_accuracy_score

from calibrant.api import load_export
from tests.support.studies import ROOT

pytestmark = pytest.mark.slow
PAGE = (ROOT / "docs/extending.md").read_text()
EXAMPLES = dict(
    re.findall(r"`(pipeline/calibrant/\S+\.py)`[^\n]*\n\n```python\n(.*?)```", PAGE, re.S)
)


def test_they_work_through_dvc_the_report_and_export(new_study, tmp_path):
    study = new_study
    assert len(EXAMPLES) == PAGE.count("```python") == 5
    for path, source in EXAMPLES.items():
        (study.root / path).write_text(source)
    study.set("model", {"name": "plain_cnn", "channels": 8})
    study.set("recipe.learning_rate", 0.02)
    study.set("runs", ["vanilla", "confidence_penalty=0.1", "evidential=0.1"])
    study.set("evaluate", {"calibrators": ["blend"], "metric": "top2"})
    assert study.repro("select").trained == {
        "vanilla-0",
        "confidence_penalty=0.1-0",
        "evidential=0.1-0",
    }

    study.set("evaluate.calibrators", ["blend", "laplace"])
    study.set("evaluate.detectors", ["centroid", "vim", "react"])
    study.set("shift", {"noisy": {"corruption": "gaussian_noise", "severities": [3]}})
    assert study.repro().trained == set()
    test = np.load(study.root / "out/predictions/confidence_penalty=0.1/seed-0/test.npz")
    expected = top_k_accuracy_score(test["labels"], test["logits"], k=2)
    assert study.metrics()["confidence_penalty"]["top2"] == pytest.approx(expected, abs=1e-6)
    assert study.read_json("results/verdict.json")["metric"] == "top2"
    report = (study.root / "results/report.html").read_text()
    for words in ("Top-2 accuracy ↑", "confidence_penalty+blend", "minus centroid", "+laplace"):
        assert words in report
    assert "top-2 accuracy" in study.run("calibrant", "run").text

    options = "--unfamiliar", 0.2, "--detector"
    study.run(
        "calibrant", "export", "confidence_penalty+blend", tmp_path / "own", *options, "centroid"
    )
    images = np.load(study.root / "data/split/test.npz")["inputs"]
    answers = load_export(tmp_path / "own", trust_code=True).predict(images)
    states = np.load(study.root / "out/calibration.npz")
    share = states["confidence_penalty=0.1/seed-0/blend/share"]
    blended = (1 - share) * softmax(test["logits"], axis=1) + share / 8
    np.testing.assert_allclose(answers.probabilities, blended, atol=1e-4)
    assert 0.1 < np.mean(np.array(answers.status) == "unfamiliar") <= 0.2

    study.run("calibrant", "export", "vanilla+laplace", tmp_path / "built-in", *options, "vim")
    found = load_export(tmp_path / "built-in", trust_code=True).predict(images).probabilities
    nll = -np.log(found[np.arange(len(images)), test["labels"]]).mean()
    assert nll == pytest.approx(study.metrics()["vanilla+laplace"]["nll"], abs=1e-4)

    study.replace("pipeline/calibrant/metrics/plugins/top2.py", "< 2", "< 3")
    assert not any(name.startswith(("train", "predict")) for name in study.repro().ran)
    assert study.metrics()["confidence_penalty"]["top2"] > expected
