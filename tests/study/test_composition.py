"""The schema must carry composed methods on other backbones. These files only declare."""

import json

import pytest

from calibrant.errors import CalibrantError

HEADER = """
raise RuntimeError("plan must not run the whole file")
from calibrant.config.base import BaseSettings
from calibrant.methods import Part
"""
ATTENTION = """
class Settings(BaseSettings):
    coefficient: float
"""
HEAD = """
DEFAULT_FEATURES = 1024
class Settings(BaseSettings):
    features: int = DEFAULT_FEATURES
class PredictSettings(BaseSettings):
    factor: float = 20
class Head(Part):
    def head(self, width, classes): ...
"""
TRANSFORMER = """
MODALITY = "image"
class Settings(BaseSettings):
    depth: int = 4
"""


@pytest.fixture
def plan(new_study):
    new_study.add_method("attention", HEADER + ATTENTION)
    new_study.add_method("head", HEADER + HEAD)
    new_study.add_method("other_head", HEADER + HEAD)
    new_study.add_method("both", 'USES = ["attention", "head"]')
    (new_study.root / "pipeline/calibrant/models/transformer.py").write_text(HEADER + TRANSFORMER)

    def resolve(runs, **methods):
        new_study.set("runs", runs)
        new_study.set("methods", methods)
        return {name: json.loads(text) for name, text in new_study.plans().items()}

    return resolve


def parts(train_plan):
    return {part["name"]: part["settings"] for part in train_plan["parts"]}


def test_methods_compose_from_parts(plan):
    model = {"name": "transformer"}
    plans = plan(
        ["plain", "both=30", "both_per=0.5"],
        per={"projections": 64},
        plain={"use": ["vanilla"], "model": model},
        both={"model": model, "baseline": "plain", "features": 512, "factor": 7.5},
        both_per={"use": ["both=30", "per"], "model": {**model, "depth": 2}, "baseline": "both"},
    )
    assert plans["train/plain"]["model"] == {"name": "transformer", "settings": {"depth": 4}}
    assert parts(plans["train/both=30"]) == {
        "attention": {"coefficient": 30},
        "head": {"features": 512},
    }
    assert parts(plans["train/both_per=0.5"]) == {
        **parts(plans["train/both=30"]),
        "per": {"coefficient": 0.5, "projections": 64, "reduction": "mean"},
    }
    assert plans["train/both_per=0.5"]["model"]["settings"] == {"depth": 2}
    assert plans["predict/both=30"]["parts"]["head"] == {"factor": 7.5}
    assert [row["baseline"] for row in plans["runs"]["rows"]] == ["vanilla", "plain", "both"]
    code = {path.removeprefix("pipeline/calibrant/") for path in plans["train/both=30"]["code"]}
    assert {"methods/attention.py", "methods/head.py", "models/transformer.py"} <= code
    assert not {"calibrant:methods/per", "calibrant:models/resnet"} & code


def test_overrides_apply_from_the_general_to_the_particular(plan):
    plans = plan(
        ["vanilla", "l1=1", "deep=1", "deep=1,epochs=9"],
        l1={"recipe": {"epochs": 7, "flip": True}},
        deep={"use": ["l1"], "recipe": {"epochs": 8}, "model": {"blocks": [3]}},
    )
    runs = [each for name, each in plans.items() if name.startswith("train/")]
    recipes = [(each["recipe"]["epochs"], each["recipe"]["flip"]) for each in runs]
    assert recipes == [(5, False), (7, True), (8, True), (9, True)]
    assert (runs[2]["model"]["settings"]["widths"], runs[2]["model"]["settings"]["blocks"]) == (
        [16],
        [3],
    )


def test_coefficients_compete_for_a_row_and_an_override_makes_its_own(plan):
    rows = plan(["per=1", "vanilla", "per=0.1", "per=1,epochs=2", "per=3,epochs=2.0"])["runs"][
        "rows"
    ]
    assert {row["name"]: [run["coefficient"] for run in row["runs"]] for row in rows} == {
        "per": [0.1, 1],
        "vanilla": [None],
        "per,epochs=2": [1, 3],
    }


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (["attention", "per"], "could go to attention or per"),
        (["both", "other_head"], "each bring a `head`"),
    ],
)
def test_parts_that_cannot_go_together_are_refused(plan, use, words):
    with pytest.raises(CalibrantError, match=words):
        plan(["mixed=1"], mixed={"use": use})


def test_entries_that_are_each_built_on_vanilla_combine(new_study):
    new_study.set("methods.wide", {"use": ["vanilla"], "model": {"widths": [64]}})
    new_study.set("methods.long", {"use": ["vanilla"], "recipe": {"epochs": 99}})
    new_study.set("methods.both", {"use": ["wide", "long"]})
    new_study.set("runs", ["both"])
    plan = json.loads(new_study.plans()["train/both"])
    assert (plan["model"]["settings"]["widths"], plan["recipe"]["epochs"]) == ([64], 99)


def test_a_default_coefficient_takes_its_place_in_the_grid(new_study):
    new_study.set("runs", ["sngp", "sngp=9", "sngp=1"])
    (row,) = json.loads(new_study.plans()["runs"])["rows"]
    assert [run["coefficient"] for run in row["runs"]] == [1, 6, 9]


@pytest.mark.parametrize(
    "source",
    [
        "from calibrant import methods\nclass Mine(methods.Part):",
        "import calibrant.methods\nclass Mine(calibrant.methods.Part):",
        "import calibrant.methods as m\nBase = m.Part\nclass Mine(Base):",
        "from . import Part as Base\nclass Mine(Base):",
        "from calibrant.methods.l1 import L1\nclass Mine(L1):",
    ],
)
def test_hooks_are_seen_however_the_base_is_named(new_study, source):
    new_study.add_method("mine", f"{source}\n    def loss(self, logits, batch): ...\n")
    new_study.set("methods.both", {"use": ["mine", "focal=2"]})
    with pytest.raises(CalibrantError, match="mine and focal each bring a `loss`"):
        new_study.plans()


def test_inherited_hooks_are_seen_and_those_of_other_classes_are_not(new_study):
    new_study.set("methods.both", {"use": ["mine", "focal=2"]})
    new_study.add_method("mine", "from .focal import Focal\nclass Mine(Focal): ...\n")
    with pytest.raises(CalibrantError, match="each bring a `loss`"):
        new_study.plans()
    new_study.add_method("mine", "class Part: ...\nclass Helper(Part):\n    def loss(self): ...\n")
    assert "train/vanilla" in new_study.plans()


def test_settings_may_come_from_a_helper_that_is_not_run_whole(new_study):
    new_study.add_method("_table", f"{HEADER}\nSIZES = {{}}\nSIZES['a'] = 2\nSIZES.update(b=3)\n")
    settings = "class Settings(BaseSettings):\n    size: int = sum(TABLE.values())\n"
    new_study.add_method("mine", f"{HEADER}\nfrom ._table import SIZES as TABLE\n{settings}")
    new_study.set("runs", ["mine"])
    assert parts(json.loads(new_study.plans()["train/mine"])) == {"mine": {"size": 5}}


@pytest.mark.parametrize("module", ["knobs", "calibrant.team"])
def test_an_import_that_cannot_work_is_refused_before_training(new_study, module):
    new_study.add_method("mine", f"from {module} import anything\n")
    new_study.set("runs", ["mine"])
    with pytest.raises(CalibrantError, match=f"mine.py imports {module}, which is neither"):
        new_study.plans()
