import numpy as np
import pytest
from safetensors.numpy import load
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize


@pytest.mark.slow
def test_adding_one_trains_nothing_and_reads_the_heads_inputs(study):
    before = study.metrics()
    study.set("evaluate.detectors", ["knn", "combined"])
    assert not study.repro("evaluate").trained
    assert study.metrics() == before

    folder, weights = study.root / "out/predictions/vanilla/seed-0", load(study.weights())
    train, test, far = (
        np.load(folder / f"features/{name}.npz")["features"]
        for name in ("train", "test", "ood-held_out")
    )
    logits = test @ weights["head.weight"].T + weights["head.bias"]
    np.testing.assert_allclose(logits, np.load(folder / "test.npz")["logits"], atol=1e-4)
    k = np.bincount(np.load(folder / "train.npz")["labels"]).min() // 2
    distances = np.sort(cdist(normalize(np.r_[test, far]), normalize(train)))[:, k - 1]
    expected = roc_auc_score(np.arange(len(distances)) >= len(test), distances)
    lines = (study.root / "results/tables/ood_scores.csv").read_text().splitlines()
    (line,) = (each for each in lines if each.startswith("vanilla+ts,held_out,knn,"))
    assert abs(float(line.split(",")[3]) - expected) < 1e-3
