"""Every project file that a stage really imported must be able to make that stage stale."""

import json

import pytest
import yaml

from tests.support.watched_stages import uncovered, watched_stages


@pytest.fixture(scope="module")
def stages(finished_study):
    return watched_stages(finished_study, finished_study.root.parent / "imports")


def test_every_stage_of_dvc_yaml_was_watched(finished_study, stages):
    declared = yaml.safe_load((finished_study.root / "dvc.yaml").read_text())["stages"]
    assert {name.partition("@")[0] for name in stages} == set(declared)
    assert {stage["library"] for stage in stages.values()} == {"pipeline/calibrant/__init__.py"}


def test_deps_or_the_digest_cover_every_import(finished_study, stages):
    found = {name: uncovered(finished_study, stage) for name, stage in stages.items()}
    # With nothing to import, its result is the same whatever the code. See test_imports.py.
    del found["imports"]
    assert {name: files for name, files in found.items() if files} == {}


def test_no_stage_but_plan_lists_code(stages):
    listing = {n for n, s in stages.items() for d in s["deps"] if "pipeline" in d["path"]}
    assert listing == {"plan"}


def test_the_check_finds_an_import_that_escapes(study, stages, tmp_path):
    study.append("stages/select.py", "\n__import__('calibrant.runtime.allocator')\n")
    study.repro("plan")
    study.repro("--single-item", "select", imports_into=tmp_path / "imports")
    (log,) = (json.loads(file.read_text()) for file in tmp_path.glob("imports/*"))
    assert uncovered(study, {**stages["select"], **log}) == {
        "pipeline/calibrant/runtime/allocator.py"
    }


def test_what_train_imports_to_predict_ahead_is_predicts_alone(finished_study, stages):
    later = stages["train@vanilla-0"]["after_the_model"]
    assert uncovered(finished_study, {**stages["predict@vanilla"], "files": later}) == set()
    unseen = uncovered(finished_study, {**stages["train@vanilla-0"], "files": later})
    assert {"stages/predict.py", "pipeline/calibrant/inference/prediction.py"} <= unseen


def test_after_short_runs_only_train_has_imported_torch(stages):
    with_torch = {name.partition("@")[0] for name, stage in stages.items() if stage["torch"]}
    assert with_torch == {"train"}
