"""Which plans each kind of edit changes, and so which stages DVC would run again.

The study has `vanilla` and `per=0.1`. tests/through_dvc holds DVC to the same, in whole runs.
"""

import ast
import re
import shutil
from contextlib import contextmanager

import pytest

from calibrant.errors import CalibrantError
from calibrant.io.storage.digests import without_messages
from calibrant.study import code, plans, releases
from tests.support.data_files import noise_images, write_parquet
from tests.support.studies import ROOT, StudyFolder

LIBRARY = "pipeline/calibrant"
BOTH = {"vanilla", "per=0.1"}
PREDICTING = {f"predict/{run}" for run in BOTH}


class Changed(set):
    @property
    def trains(self):
        return {name.removeprefix("train/") for name in self if name.startswith("train/")}


@contextmanager
def changed_plans(study):
    """Gives a set, which after the block has the names of the plans that are new or different."""
    before, changed = study.plans(), Changed()
    yield changed
    changed.update(name for name, text in study.plans().items() if before.get(name) != text)


@pytest.fixture(scope="module")
def unedited_checkout(tmp_path_factory):
    return StudyFolder.checkout(tmp_path_factory.mktemp("checkout"))


@pytest.fixture
def new_checkout(unedited_checkout, tmp_path):
    return unedited_checkout.copy(tmp_path / "checkout")


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("seeds", [1, 0], {"runs", *PREDICTING, *(f"cells/{run}/seed-1" for run in BOTH)}),
        ("runs", ["per=0.1"], {"runs"}),
        ("methods.per.projections", 4, {"train/per=0.1"}),
        ("methods.l1.reduction", "mean", set()),
        ("recipe.epochs", 6, {"train/vanilla", "train/per=0.1"}),
        ("model.widths", [8], {"train/vanilla", "train/per=0.1"}),
        ("data.split_seed", 1, {"split"}),
        ("select.metric", "accuracy", {"select"}),
        ("evaluate.ece_bins", 1, {"evaluate"}),
        ("evaluate.calibrators", ["ts", "svs"], {"calibrate"}),
        ("figures.dpi", 60, {"figures", "report"}),
    ],
)
def test_a_setting_changes_only_the_plans_that_use_it(new_study, key, value, expected):
    with changed_plans(new_study) as changed:
        new_study.set(key, value)
    assert changed == expected


def test_a_new_coefficient_leaves_the_other_runs_alone(new_study):
    with changed_plans(new_study) as changed:
        new_study.set("runs", ["per=3", "vanilla", "per=0.1"])
    assert changed == {"runs", "train/per=3", "predict/per=3", "cells/per=3/seed-0"}


def test_reordering_respelling_or_stating_a_default_changes_nothing(new_study):
    with changed_plans(new_study) as changed:
        with new_study.params() as params:
            recipe = dict(reversed(params["recipe"].items()))
            params["recipe"] = recipe | {"momentum": 0.9, "warmup": 0}
            params["data"]["held_out_classes"].reverse()
        new_study.replace("params.yaml", "0.0001", "1e-4")
        new_study.replace("params.yaml", "epochs: 5", "epochs: 5.0  # A comment.")
    assert changed == set()


def test_mc_passes_change_only_the_prediction(new_study):
    new_study.set("runs", ["mc_dropout=0.2"])
    with changed_plans(new_study) as changed:
        new_study.set("methods.mc_dropout.passes", 3)
    assert changed == {"predict/mc_dropout=0.2"}


def test_an_outside_ood_set_trains_nothing(new_study, tmp_path):
    path = write_parquet(tmp_path / "far/test.parquet", noise_images(9))
    with changed_plans(new_study) as changed:
        new_study.set("ood.far.path", str(path))
    assert changed == {"ood/far", "split", "runs", *PREDICTING}


@pytest.mark.parametrize(
    ("name", "trains"),
    [
        ("methods/per.py", {"per=0.1"}),
        ("methods/_projections.py", {"per=0.1"}),
        ("models/resnet.py", BOTH),
        ("batches/image.py", BOTH),
        ("methods/sw1.py", set()),
        ("posthoc/calibrators/ts.py", set()),
        ("methods/defaults.yaml", set()),
    ],
)
def test_a_users_copy_of_a_built_in_file_trains_the_runs_that_import_it(new_study, name, trains):
    with changed_plans(new_study) as adopting:
        path = new_study.adopt(name)
    with changed_plans(new_study) as editing:
        new_study.append(path, "# An edit.\n")
    assert adopting.trains == editing.trains == trains


def test_a_studys_own_defaults_replace_the_built_in_ones(new_study):
    with changed_plans(new_study) as changed:
        new_study.replace(new_study.adopt("methods/defaults.yaml"), "#333333", "#010203")
    assert changed == {"figures", "report"}
    assert "#010203" in new_study.plans()["figures"]


def test_a_study_cannot_replace_the_rest_of_the_library(new_study):
    (new_study.root / LIBRARY / "training").mkdir()
    new_study.adopt("training/loop.py")
    with pytest.raises(CalibrantError, match=r"training/loop\.py .* work in a checkout"):
        new_study.plans()


def test_another_build_trains_nothing_unless_it_declares_a_new_version(new_study, monkeypatch):
    with changed_plans(new_study) as changed:
        for module in (code, plans):
            monkeypatch.setattr(module, "build", lambda: "9.0.0+0123456789ab")
    assert changed >= {"download", "split", *PREDICTING, "evaluate", "report"}
    assert changed.trains == set()
    for part, trains in (("methods/l1", set()), ("methods/per", {"per=0.1"}), ("training", BOTH)):
        with changed_plans(new_study) as changed:
            monkeypatch.setitem(releases.PART_VERSIONS, part, "9.0.0")
        assert changed.trains == trains


def test_a_studys_plans_name_no_private_part_of_the_library(new_study):
    new_study.set("runs", ["per=1"])
    keys = {key for plan in new_study.parsed_plans().values() for key in plan.get("code", ())}
    parts = ("build", "training", "methods/per", "models/resnet", "batches/image")
    assert keys == {f"calibrant:{part}" for part in parts}


@pytest.mark.parametrize(
    ("name", "trains"),
    [
        ("training/loop.py", BOTH),
        ("training/optimization.py", BOTH),
        ("methods/per.py", {"per=0.1"}),
        ("methods/_projections.py", {"per=0.1"}),
        ("methods/sw1.py", set()),
        ("machine/nvidia.py", set()),
        ("machine/devices.py", set()),
        ("training/progress.py", set()),
        ("training/prediction.py", set()),
        ("io/storage/files.py", set()),
        ("errors.py", set()),
    ],
)
def test_in_a_checkout_only_code_that_computes_a_model_trains(new_checkout, name, trains):
    with changed_plans(new_checkout) as changed:
        new_checkout.append(f"{LIBRARY}/{name}", "\nAN_EDIT = 1\n")
    assert changed.trains == trains


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("report/figures/style.py", {"figures", "report"}),
        ("report/page/report.html.jinja", {"report"}),
        # `evaluate` draws a shift's clean samples with this code.
        ("data/splits.py", {"download", "ood/noise", "split", "evaluate"}),
        ("training/.loop.py.swp", set()),
        ("methods/unused.py", set()),
    ],
)
def test_in_a_checkout_other_code_reruns_only_its_own_stages(new_checkout, name, expected):
    with changed_plans(new_checkout) as changed:
        new_checkout.append(f"{LIBRARY}/{name}", "\n# An edit.\n")
    assert changed == expected


def test_no_sentence_of_the_library_counts_in_a_models_digest():
    kinds = ("methods", "models", "batches")
    files = (file for kind in kinds for file in (ROOT / LIBRARY / kind).glob("[a-z]*.py"))
    modules = [f"calibrant.{file.parent.name}.{file.stem}" for file in files]
    sentences = set()
    for name in code.StudyCode(ROOT).of_training(modules):
        source = without_messages((ROOT / name).read_bytes()) if name.endswith(".py") else b""
        nodes = list(ast.walk(ast.parse(source)))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
        sentences.update(text for text in texts if re.search(r"[a-z]{2} [a-z]", str(text)))
    # These are the keys of two caches.
    assert sentences == {"pieces for ", "means by "}


def test_the_wording_of_a_message_trains_nothing_even_within_the_loop(new_checkout):
    loop = f"{LIBRARY}/training/loop.py"
    new_checkout.append(loop, '\ndef check(x):\n    if x > 1:\n        raise ValueError("big")\n')
    new_checkout.append(loop, '    print(f"x is {x}", flush=True)\n')
    with changed_plans(new_checkout) as changed:
        new_checkout.replace(
            loop, '("big")', '(\n            f"{x} is"\n            " big"\n        )'
        )
        new_checkout.replace(loop, "x is {x}", "é: {x}")
    assert changed.trains == set()
    with changed_plans(new_checkout) as changed:
        new_checkout.replace(loop, "if x > 1", "if x > 2")
    assert changed.trains == BOTH


def test_a_new_file_changes_nothing_until_a_run_uses_it(new_study):
    with changed_plans(new_study) as changed:
        for source, copy in (("methods/l1.py", "mine.py"), ("models/resnet.py", "own.py")):
            adopted = new_study.root / new_study.adopt(source)
            shutil.move(adopted, adopted.with_name(copy))
        new_study.set("methods.mine.reduction", "mean")
    assert changed == set()
