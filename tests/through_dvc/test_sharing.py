"""The steps of the manual for working with colleagues."""

import stat

import pytest

from tests.support.studies import StudyFolder, run

pytestmark = pytest.mark.slow


def clone(study, target):
    run("git", "clone", "--quiet", study.root, target, cwd=target.parent)
    return StudyFolder(target)


def test_a_second_clone_gets_the_figures_from_a_remote_without_training(study, tmp_path):
    study.run("dvc", "remote", "add", "--default", "lab", tmp_path / "remote")
    study.run("dvc", "push", "--run-cache")
    study.commit()
    colleague = clone(study, tmp_path / "colleague")
    colleague.run("dvc", "pull", "--run-cache")
    figure = "results/figures/reliability.png"
    assert (colleague.root / figure).read_bytes() == (study.root / figure).read_bytes()
    assert colleague.repro().ran == set()
    colleague.set("evaluate.ece_bins", 5)
    assert colleague.run("calibrant", "run").ran == {"plan", "evaluate", "figures", "report"}


def test_a_groups_cache_trains_each_model_once(new_study, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    cache.chmod(0o2775)
    new_study.run("dvc", "cache", "dir", cache)
    new_study.run("dvc", "config", "cache.shared", "group")
    new_study.run("dvc", "config", "cache.type", "reflink,symlink")
    new_study.commit()
    colleague = clone(new_study, tmp_path / "colleague")
    new_study.run("calibrant", "run")
    done = colleague.run("calibrant", "run")
    assert not {name for name in done.ran if name.startswith(("train", "predict"))}
    assert not any(colleague.root.glob("out/logs/*/seed-*.log"))
    assert colleague.metrics() == new_study.metrics()
    folders = [each for each in cache.glob("files/**/*") if each.is_dir()]
    assert folders
    assert all(each.stat().st_mode & stat.S_IWGRP for each in folders)
    # Outputs that are links into the cache must be replaced, never written through.
    colleague.set("data.split_seed", 1)
    colleague.run("calibrant", "run")
    assert new_study.is_clean()
