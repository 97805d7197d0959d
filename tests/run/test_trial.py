"""A fault in a user's file shows before anything trains, with its file and line."""

import pytest

from calibrant.errors import CalibrantError
from calibrant.plugins import study_files
from calibrant.run.trial import due_trials
from calibrant.study.plans import write_plans
from calibrant.study.settings.study import load_study
from stages import trial
from tests.support.training import digits

METHOD = """import torch
from calibrant.methods import Output, Part
class Mine(Part):
"""
BUFFER = """    def before_training(self, model, train):
        model.register_buffer("shift", torch.randn(10))
    def predict(self, model, inputs, settings):
        return Output(model(inputs) + model.shift)
"""
MODEL = """from torch import nn
from calibrant.models import Backbone
MODALITY = "image"
class Mine(Backbone):
    def __init__(self, settings, preprocessing):
        super().__init__()
        self.width = 10
    def forward(self, images):
        return images.flatten(1)
"""
CALIBRATOR = """from calibrant.posthoc.calibrators import Calibrator
class Mine(Calibrator):
    needs_head = True
    def fit_on_features(self, train, validation):
        return {"w": train.head.weights}
"""
DETECTOR = """from calibrant.posthoc.detectors import Detector
class Mine(Detector):
    def score(self, state, scored):
        return scored.log_probabilities
"""
FITTED = """from calibrant.posthoc.detectors import Detector
class Mine(Detector):
    {}
    def fit(self, train, validation):
        return {}
    def score(self, state, scored):
        return self.k * scored.confidence
"""
METRIC = """from calibrant.metrics.plugins import Metric
class Mine(Metric):
    def value(self, results):
        return results.corect.mean()
"""
FAULTS = {
    "a slip in predict": (
        "methods",
        METHOD
        + "    def predict(self, model, inputs, settings):\n        return Output(modle(inputs))",
        r"methods/mine.py, line 5: NameError: name 'modle'",
    ),
    "a penalty for each sample": (
        "methods",
        METHOD + "    def penalty(self, logits, batch):\n        return logits.sum(1)",
        r"methods/mine.py, line 4: `penalty` must return one number.*the shape \(8,\)",
    ),
    "bare logits": (
        "methods",
        METHOD + "    def predict(self, model, inputs, settings):\n        return model(inputs)",
        r"methods/mine.py, line 4: `predict` must return an Output",
    ),
    "state outside the model": (
        "methods",
        METHOD
        + BUFFER.replace("model.register_buffer", "vars(self).setdefault").replace(
            "model.s", "self.s"
        ),
        r"methods/mine.py, line 7: AttributeError",
    ),
    "state that is not saved": (
        "methods",
        METHOD
        + "    def after_training(self, model, train):\n"
        + "        model.head.forward = lambda h: h[:, :10]",
        r"methods/mine.py: once saved and loaded, the model predicts otherwise",
    ),
    "a module added too late": (
        "methods",
        METHOD
        + "    def before_training(self, model, train):\n"
        + "        model.extra = torch.nn.Linear(2, 2)",
        r"methods/mine.py: .* extra.bias.*`adapt_model`",
    ),
    "a wrong width": ("models", MODEL, r"models/mine.py, line 8: `forward` .*\(samples, 10\)"),
    "a calibrator": ("posthoc/calibrators", CALIBRATOR, r"calibrators/mine.py, line 5: Attribute"),
    "a detector": ("posthoc/detectors", DETECTOR, r"detectors/mine.py, line 3: `score` must"),
    "a detector's state that cannot be saved": (
        "posthoc/detectors",
        FITTED.format("needs_features = True", "{'model': object()}"),
        r"detectors/mine.py, line 4: `fit` must return a dictionary of numbers",
    ),
    "a detector's state on itself": (
        "posthoc/detectors",
        FITTED.format("needs_features = True", "vars(self).update(k=1) or {}"),
        r"detectors/mine.py, line 7: AttributeError",
    ),
    "a fit that would never be called": (
        "posthoc/detectors",
        FITTED.format("pass", "{}"),
        r"detectors/mine.py, line 4: `fit` is called only with needs_features",
    ),
    "an own score for each class": (
        "methods",
        METHOD + "    def predict(self, model, inputs, settings):\n"
        "        return Output(z := model(inputs), ood_score='flat', own_score=z.std(0))",
        r"methods/mine.py, line 4: `predict` must return one own_score for each sample",
    ),
    "a metric": ("metrics/plugins", METRIC, r"plugins/mine.py, line 4: AttributeError"),
}
KEYS = {
    "methods": ("runs", ["vanilla", "mine"]),
    "models": ("model", {"name": "mine"}),
    "posthoc/calibrators": ("evaluate.calibrators", ["mine"]),
    "posthoc/detectors": ("evaluate.detectors", ["mine"]),
}


def add(study, folder, source):
    (study.root / f"pipeline/calibrant/{folder}/mine.py").write_text(source)
    if folder in KEYS:
        study.set(*KEYS[folder])


def try_them(study, monkeypatch):
    monkeypatch.chdir(study.root)
    digits()["train"].save(study.root / "data/split/train.npz")
    write_plans(load_study(study.root))
    with study_files(study.root):
        trial.main()


@pytest.mark.parametrize("case", FAULTS)
def test_a_fault_is_found_and_placed(new_study, monkeypatch, case):
    folder, source, words = FAULTS[case]
    add(new_study, folder, source)
    with pytest.raises(CalibrantError, match=words):
        try_them(new_study, monkeypatch)
    assert due_trials()


def test_a_buffer_from_before_training_is_loaded_and_a_file_is_tried_once(new_study, monkeypatch):
    add(new_study, "methods", METHOD + BUFFER)
    try_them(new_study, monkeypatch)
    assert due_trials() == []
    add(new_study, "methods", METHOD + BUFFER.replace("+", "-"))
    write_plans(load_study(new_study.root))
    assert [each.run for each in due_trials()] == ["mine"]


@pytest.mark.slow
@pytest.mark.parametrize("command", [("dvc", "repro"), ("calibrant", "run")])
def test_nothing_trains_before_it(new_study, command):
    add(new_study, *FAULTS["a metric"][:2])
    done = new_study.run(*command, check=False)
    assert done.status
    assert "error: pipeline/calibrant/metrics/plugins/mine.py, line 4: AttributeError" in done.text
    assert "    return results.corect.mean()" in done.text
    assert not list(new_study.root.glob("out/**/model.json"))
