"""In a checkout, every file that a stage really imported must be able to make it stale.

Training is the exception: what only reads, saves or reports must not train a model again.
"""

import json
import re

import pytest
import yaml

from tests.support.watched_stages import uncovered, watched_stages

pytestmark = pytest.mark.slow
COMPUTING = re.compile(r"pipeline/calibrant/(methods|models|batches|training)/(?!progress)")


@pytest.fixture(scope="module")
def stages(finished_checkout):
    return watched_stages(finished_checkout, finished_checkout.root.parent / "imports")


def test_every_stage_of_dvc_yaml_was_watched(finished_checkout, stages):
    declared = yaml.safe_load((finished_checkout.root / "dvc.yaml").read_text())["stages"]
    assert {name.partition("@")[0] for name in stages} == set(declared)
    assert {stage["library"] for stage in stages.values()} == {"pipeline/calibrant/__init__.py"}


def test_deps_or_the_digest_cover_every_import(finished_checkout, stages):
    found = {name: uncovered(finished_checkout, stage) for name, stage in stages.items()}
    # With nothing to import, its result is the same whatever the code. See test_imports.py.
    del found["imports"]
    for name in ("train@vanilla-0", "train@per=0.1-0"):
        found[name] = set(filter(COMPUTING.match, found[name]))
    assert {name: files for name, files in found.items() if files} == {}


def test_no_stage_but_plan_lists_code(stages):
    listing = {n for n, s in stages.items() for d in s["deps"] if "pipeline" in d["path"]}
    assert listing == {"plan"}


def test_the_check_finds_an_import_that_escapes(checkout, stages, tmp_path):
    study = checkout
    study.append("stages/select.py", "\n__import__('calibrant.machine.allocator')\n")
    study.repro("plan")
    study.repro("--single-item", "select", imports_into=tmp_path / "imports")
    (log,) = (json.loads(file.read_text()) for file in tmp_path.glob("imports/*"))
    assert uncovered(study, {**stages["select"], **log}) == {
        "pipeline/calibrant/machine/allocator.py"
    }


def test_what_train_imports_to_predict_ahead_is_predicts_alone(finished_checkout, stages):
    later = stages["train@vanilla-0"]["after_the_model"]
    assert uncovered(finished_checkout, {**stages["predict@vanilla"], "files": later}) == set()
    unseen = uncovered(finished_checkout, {**stages["train@vanilla-0"], "files": later})
    assert "pipeline/calibrant/training/prediction.py" in unseen


def test_after_short_runs_only_train_has_imported_torch(stages):
    with_torch = {name.partition("@")[0] for name, stage in stages.items() if stage["torch"]}
    assert with_torch == {"train"}
