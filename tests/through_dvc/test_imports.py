import csv
import io

import numpy as np
import pytest
import torch
from scipy.special import log_softmax, softmax

from calibrant.api import load_export
from calibrant.io.storage.samples import Samples
from tests.support.outside_models import ARCHITECTURE, IMAGENET, pixels, trained_timm
from tests.support.watched_stages import uncovered, watched_stages

SHIPPED = {"checkpoint": "../best.pt", "model": {"name": "timm", "architecture": ARCHITECTURE}}


def outside(study, seed=0):
    """Trains a network and saves it with its predictions. Returns the test set and its logits."""
    sets = {
        s: Samples.load(study.root / f"data/split/{s}.npz") for s in ("train", "validation", "test")
    }
    model = trained_timm(sets["train"].inputs, sets.pop("train").labels, seed)
    torch.save(model.state_dict(), study.root.parent / "best.pt")
    for name, samples in sets.items():
        logits = model(pixels(samples.inputs, **IMAGENET)).numpy()
        file = study.root.parent / f"{name}-{seed}.npz"
        np.savez(file, probabilities=softmax(logits.astype(float), axis=1), labels=samples.labels)
    return samples, logits


def by_hand(test, logits):
    nll = -log_softmax(logits, axis=1)[range(len(test)), test.labels].mean()
    return pytest.approx([(logits.argmax(axis=1) == test.labels).mean(), nll], abs=1e-4)


def measured(study, row):
    return [study.metrics()[row][name] for name in ("accuracy", "nll")]


@pytest.mark.slow
def test_imports_beside_trained_rows_and_alone(finished_checkout, tmp_path):
    study = finished_checkout.copy(tmp_path / "study")
    test, logits = outside(study)
    saved = {"validation": "../validation-0.npz", "test": "../test-0.npz"}
    study.set(
        "imports", {"shipped": SHIPPED | {"mean": [0] * 3, "std": [255] * 3}, "vendor": saved}
    )
    study.set("evaluate.detectors", ["energy", "rmds"])
    study.set("shift", {"blur": {"corruption": "gaussian_noise", "severities": [3]}})
    assert "near chance" in study.run("calibrant", "run", check=False).text
    study.set("imports.shipped", SHIPPED | IMAGENET)
    assert study.run("calibrant", "run").trained == set()
    assert measured(study, "shipped") == by_hand(test, logits)
    assert measured(study, "vendor") == by_hand(test, logits)
    assert study.metrics()["vendor"]["ood"]["noise"]["auroc"] is None
    assert "shipped,noise,rmds," in (study.root / "results/tables/ood_scores.csv").read_text()
    assert (
        "\nshipped+ts,vanilla+ts,nll,"
        in (study.root / "results/tables/comparisons.csv").read_text()
    )
    assert study.is_clean()

    expected = softmax(logits / study.means()["shipped+ts"]["temperature"], axis=1)
    for row, inputs in (("shipped", test.inputs), ("vendor", softmax(logits, axis=1))):
        study.run("calibrant", "export", f"{row}+ts", tmp_path / row)
        found = load_export(tmp_path / row).predict(inputs).probabilities
        np.testing.assert_allclose(found, expected, atol=1e-3)
    study.run("calibrant", "predict", tmp_path / "vendor", "../test-0.npz", "--output", "../a.csv")
    answers = csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text()))
    assert [float(a["confidence"]) for a in answers] == pytest.approx(
        expected.max(axis=1), abs=1e-3
    )

    _, newer = outside(study, seed=1)
    with study.params() as params:
        del params["model"], params["recipe"], params["methods"]
        params["runs"] = []
        params["imports"]["vendor"] = {k: [v, v.replace("0", "1")] for k, v in saved.items()}
        params["evaluate"]["ensembles"] = ["vendor"]
    study.repro()
    assert measured(study, "shipped") == by_hand(test, newer)
    pooled = np.log((softmax(logits, axis=1) + softmax(newer, axis=1)) / 2)
    assert measured(study, "vendor+ensemble") == by_hand(test, pooled)
    assert study.read_json("results/verdict.json")["recommended"] in study.metrics()
    # Plain DVC sees that the checkpoint was replaced.
    torch.save(torch.load(tmp_path / "best.pt") | {"epoch": 2}, tmp_path / "best.pt")
    assert "imports" in study.repro("imports", imports_into=tmp_path / "logs").ran
    assert uncovered(study, watched_stages(study, tmp_path / "logs")["imports"]) == set()
