"""`audit --save --onnx --unfamiliar`: a graph whose input is any model's scores."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import softmax

from calibrant import api
from tests.support.served import overconfident, saved

pytestmark = pytest.mark.slow
NAMES = np.array(["ant", "bee", "cat"])


def in_a_form(form, count, seed):
    """A file's columns, the graph's inputs, and the same inputs as Python takes them."""
    logits, labels = overconfident(count, seed)
    logits = logits.astype(np.float32)
    chances = softmax(logits, 1)
    top, confidence = chances.argmax(1), chances.max(1, keepdims=True)
    if form == "logits":
        columns = {f"logit_{name}": logits[:, at] for at, name in enumerate(NAMES)}
        return columns | {"label": NAMES[labels]}, {"scores": logits}, logits
    if form == "probabilities":
        chances = np.where(chances < 1e-6, np.float32(0), chances)
        columns = {f"p_{name}": chances[:, at] for at, name in enumerate(NAMES)}
        return columns | {"label": NAMES[labels]}, {"scores": chances}, chances
    if form == "one score":
        return (
            {"p": chances[:, 0], "label": 1 * (labels == 0)},
            {"scores": chances[:, :1]},
            chances[:, 0],
        )
    if form == "flags":
        columns = {"confidence": confidence[:, 0], "correct": top == labels}
        return columns, {"scores": confidence}, confidence[:, 0]
    columns = {"predicted": NAMES[top], "confidence": confidence[:, 0], "label": NAMES[labels]}
    pairs = [*zip(NAMES[top], confidence[:, 0], strict=True)]
    return columns, {"scores": confidence, "top_class": top}, pairs


@pytest.mark.parametrize(
    ("form", "calibrator"),
    [
        *(("logits", "sms"), ("probabilities", "ts"), ("one score", "isotonic")),
        *(("top labels", "platt"), ("flags", "platt")),
    ],
)
def test_the_graph_decides_as_the_export_does(tmp_path, calibrant, form, calibrator):
    file = saved(pd.DataFrame(in_a_form(form, 4000, 0)[0]), tmp_path / "a.csv")
    options = "--calibrator", calibrator, "--guarantee", 0.92, "--unfamiliar", 0.05, "--onnx"
    status, _, err = calibrant("audit", file, *options, "--save", tmp_path / "m")
    assert status == 0, err
    _, feed, inputs = in_a_form(form, 3000, 1)
    session = onnxruntime.InferenceSession(tmp_path / "m/model.onnx")
    confidence, statuses = session.run(["confidence", "status"], feed)
    expected = api.load_export(tmp_path / "m").predict(list(inputs))
    assert confidence == pytest.approx(expected.confidence, abs=1e-4)
    assert (statuses != expected.status).sum() <= 1
    # The steps of an isotonic fit tie many scores, which must all pass or all fail.
    assert 0.01 * (calibrator != "isotonic") <= (statuses == "unfamiliar").mean() < 0.07
    if form != "flags":
        assert list(session.run(["predicted"], feed)[0]) == expected.labels

    new = saved(pd.DataFrame(in_a_form(form, 3000, 2)[0]), tmp_path / "b.csv")
    status, _, err = calibrant("export", tmp_path / "m", tmp_path / "m2", "--certify-on", new)
    assert status == 0, err
    renewed = onnxruntime.InferenceSession(tmp_path / "m2/model.onnx").run(["status"], feed)[0]
    assert (renewed != api.load_export(tmp_path / "m2").predict(list(inputs)).status).sum() <= 1
