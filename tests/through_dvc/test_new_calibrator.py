"""The calibrator of docs/extending.md: one file, and one word in params.yaml."""

import csv
import re

import numpy as np
import pytest
from scipy.special import softmax

from calibrant.api import CalibrantError, load_export
from tests.support.studies import ROOT

PAGE = (ROOT / "docs/extending.md").read_text()
SOURCE = re.search(r"## A calibrator\n.*?```python\n(.*?)```", PAGE, re.S)[1]
FILE = "pipeline/calibrant/posthoc/calibrators/blend.py"


def expected_probabilities(study):
    """From the formula, with the share that a search of the same grid finds."""
    validation, test = (
        np.load(study.root / f"out/predictions/per=0.1/seed-0/{name}.npz")
        for name in ("validation", "test")
    )
    plain = softmax(validation["logits"].astype(float), axis=1)
    of_label, shares = plain[np.arange(len(plain)), validation["labels"]], np.arange(1, 51) / 100
    share = shares[np.log(np.outer(1 - shares, of_label) + shares[:, None] / 8).sum(1).argmax()]
    return (1 - share) * softmax(test["logits"].astype(float), axis=1) + share / 8, test["labels"]


def test_it_gets_its_rows_figures_verdicts_and_export_and_trains_nothing(study, tmp_path):
    before = study.metrics()
    (study.root / FILE).write_text(SOURCE)
    study.set("evaluate.calibrators", ["ts", "blend"])
    study.set("figures.formats", ["png", "svg"])
    done = study.repro()
    assert done.ran == {"plan", "calibrate", "select", "evaluate", "figures", "report"}

    after, (probabilities, labels) = study.metrics(), expected_probabilities(study)
    assert list(after)[:3] == ["vanilla", "vanilla+ts", "vanilla+blend"]
    assert {name: after[name] for name in before} == before
    nll = -np.log(probabilities[np.arange(len(labels)), labels]).mean()
    assert after["per+blend"]["nll"] == pytest.approx(nll, abs=1e-6)

    for figure in ("reliability", "entropy", "risk-coverage", "classes"):
        assert "+ blend" in (study.root / f"results/figures/{figure}.svg").read_text()
    with (study.root / "results/tables/comparisons.csv").open() as file:
        pairs = {(line["row"], line["against"]) for line in csv.DictReader(file)}
    assert {pair for pair in pairs if "blend" in pair[0]} == {
        ("vanilla+blend", "vanilla"),
        ("vanilla+blend", "vanilla+ts"),
        ("per+blend", "vanilla+ts"),
    }
    assert "Blending of vanilla: " in (study.root / "results/tables/results.md").read_text()

    exported = study.run("calibrant", "export", "per+blend", folder := tmp_path / "model")
    assert re.search(r"Validation\W+200\W+90\.0% ", exported.text)
    with pytest.raises(CalibrantError, match=r"blend\.py.*--trust-code"):
        load_export(folder)
    images = np.load(study.root / "data/split/test.npz")["inputs"]
    answers = load_export(folder, device="cpu", trust_code=True).predict(images)
    np.testing.assert_allclose(answers.probabilities, probabilities, atol=1e-4)

    study.replace(FILE, "0.01, 0.5, 50", "0.6, 0.9, 4")
    refused = study.run("calibrant", "export", "per+blend", tmp_path / "stale", check=False)
    assert "blend.py changed after the study ran" in refused.text
    assert not list(tmp_path.glob("*stale*"))
    assert study.repro("evaluate").ran == {"plan", "calibrate", "select", "evaluate"}
    assert study.metrics()["per+blend"]["nll"] != after["per+blend"]["nll"]
