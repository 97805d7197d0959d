import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax


def audit(*arguments):
    """Python lists its imports, which must not hold torch."""
    start = "from calibrant.cli.main import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", start, "audit", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert " torch\n" not in done.stderr
    return done


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [("cifar10", (0.9356, 0.0475035, 0.295799)), ("cifar100", (0.7148, 0.1848045, 0.398817))],
)
def test_the_published_resnet110(reference_data, name, expected):
    entry = json.loads(audit(reference_data / f"predictions/resnet110_{name}.csv", "--json").stdout)
    assert (entry["accuracy"], entry["ece"], entry["mce"]) == pytest.approx(expected, abs=1e-6)


def test_the_published_resnet20(reference_data):
    test, svhn = (reference_data / f"predictions/resnet20_{n}.npz" for n in ("cifar10", "svhn"))
    done = audit(test, "--validation", test, "--ood", f"svhn={svhn}", "--json")
    entry = json.loads(done.stdout)
    expected = {"accuracy": 0.9173, "nll": 0.372661, "brier": 0.134415, "ece": 0.053172}
    assert {name: entry[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert entry["temperature"] == pytest.approx(2.31877, abs=1e-5)
    assert entry["ood"]["svhn"]["auroc"] == pytest.approx(0.890755, abs=1e-6)
    assert entry["scaled"]["ece"] < entry["ece"]
    assert "taken for logits" in done.stderr
    assert "validation data equals the audited data" in done.stderr


@pytest.mark.parametrize("top_only", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_report_keeps_names_as_text(tmp_path, top_only):
    logits, names = 3 * np.random.default_rng(0).normal(size=(60, 2)), np.array(["<b>", "$x_$"])
    labels = names[np.arange(60) % 2]
    arrays = {"logits": logits, "classes": names}
    if top_only:
        arrays = {"predicted": names[logits.argmax(axis=1)], "confidence": np.full(60, 0.99)}
    np.savez(file := tmp_path / "<i>.npz", labels=labels, **arrays)
    scaling = [] if top_only else ["--validation", file]
    done = audit(file, *scaling, "--ood", f"far={file}", "--report", tmp_path / "report")
    assert "model is miscalibrated" in done.stdout
    page = (tmp_path / "report/report.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert "<i>" not in page
    assert page.count("data:image/png") == (4 if top_only else 5)


def test_the_printed_figures_fit_into_100_columns(tmp_path, calibrant):
    labels, names = np.arange(90) % 3, ["a" * 64, "b"]
    arguments = ["--calibrator", "ts", "--sets", 0.9]
    for seed, name in enumerate(names):
        logits = np.random.default_rng(seed).normal(size=(90, 3)) + np.eye(3)[labels]
        np.savez(file := tmp_path / f"{name}.npz", logits=logits, labels=labels)
        arguments += [f"{name}={file}", "--ood", f"{name}:{'far' * 20}={file}"]
    out = calibrant("audit", *arguments)[1]
    assert max(map(len, out.splitlines())) <= 100
    assert f"| {(logits.argmax(axis=1) == labels).mean():.3f} [" in out
    assert f" {softmax(logits, axis=1).max(axis=1).mean():.3f} |" in out
