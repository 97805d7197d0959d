import shutil

import pytest

from calibrant.errors import CalibrantError
from tests.support.studies import ROOT


@pytest.fixture
def table_study(new_study):
    shutil.copy(ROOT / "presets/own-table.yaml", new_study.root / "params.yaml")
    return new_study


def test_a_model_without_randomness_has_one_seed(table_study):
    plans = table_study.parsed_plans()
    assert plans["predict/logistic"]["seeds"] == [0]
    assert plans["predict/trees"]["seeds"] == plans["predict/vanilla"]["seeds"] == [0, 1, 2]


def test_the_networks_settings_do_not_touch_a_solved_model(table_study):
    before = table_study.plans()
    table_study.set("recipe.epochs", 3)
    table_study.set("model.width", 7)
    table_study.set("methods.trees.large_leaves", 9)
    changed = {name for name, text in table_study.plans().items() if text != before[name]}
    assert changed == {"train/vanilla", "train/trees"}


def test_solved_models_alone_need_no_network_and_compare_with_the_first(table_study):
    with table_study.params() as params:
        del params["model"], params["recipe"]
        params["runs"] = ["logistic", "trees"]
    plans = table_study.parsed_plans()
    assert [row["baseline"] for row in plans["runs"]["rows"]] == ["logistic", "logistic"]
    assert plans["evaluate"]["ensembles"] == []
    table_study.set("runs", ["trees", "vanilla"])
    with pytest.raises(CalibrantError, match="model: this key is required"):
        table_study.plans()


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("runs", ["trees,epochs=3"], "epochs has no effect on it"),
        ("runs", ["trees=3"], "takes no coefficient"),
        ("runs", ["discriminant=2"], "less than or equal to 1"),
        ("runs", ["tres"], "Did you mean 'trees'"),
        ("methods.both", {"use": ["trees", "per=0.1"]}, "cannot be combined with per"),
        ("methods.trees", {"leaves": 3}, "unknown key 'leaves'"),
        ("evaluate.ensembles", ["logistic"], "same at every seed"),
        ("model", {"name": "resnet"}, "set model.frozen to true"),
    ],
)
def test_a_mistake_is_named(table_study, key, value, words):
    table_study.set(key, value)
    with pytest.raises(CalibrantError, match=words):
        table_study.plans()


def test_a_users_method_keeps_a_name_that_a_solver_has_too(table_study):
    table_study.add_method("logistic", "USES = ['vanilla']\n")
    plan = table_study.parsed_plans()["train/logistic"]
    assert ("solver" in plan, plan["parts"][0]["name"]) == (False, "vanilla")


@pytest.mark.parametrize("preset", ["own-images", "own-text", "table2-bert-20news"])
def test_frozen_can_be_added_to_a_preset_for_fine_tuning(new_study, preset):
    shutil.copy(ROOT / f"presets/{preset}.yaml", new_study.root / "params.yaml")
    new_study.set("model.frozen", True)
    plan = new_study.parsed_plans()["train/vanilla"]
    assert plan["head_start"]
    assert (plan["recipe"]["flip"], plan["recipe"]["crop_padding"]) == (False, 0)


def test_every_own_preset_keeps_its_best_epoch_and_no_other_does():
    for preset in ROOT.glob("presets/*.yaml"):
        text = preset.read_text()
        assert ("keep: best" in text) == (preset.stem.startswith("own-") and "epochs:" in text)
