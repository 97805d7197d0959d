import os
import shutil
import sys
from pathlib import Path

from tests.support.studies import ROOT, StudyFolder, run


def test_a_dry_run_changes_nothing(new_study):
    before = new_study.run("git", "status", "--porcelain").text
    assert new_study.dry_run() == {"vanilla-0", "per=0.1-0"}
    assert new_study.run("git", "status", "--porcelain").text == before
    assert not (new_study.root / "out").exists()


def test_a_dry_run_downloads_nothing(new_study):
    # Nothing listens on this port, so an attempt would end in an error.
    new_study.replace(
        "data/sources/cifar10.yaml", "https://www.cs.toronto.edu", "http://127.0.0.1:1"
    )
    new_study.set("data", {"name": "cifar10", "path": "data/sources/cifar10.yaml"})
    assert "has yet to be downloaded" in new_study.run("calibrant", "run", "--dry-run").text


def test_inside_a_checkout_the_command_runs_that_checkouts_library(tmp_path):
    checkout = StudyFolder.checkout(tmp_path)
    checkout.replace("pipeline/calibrant/cli/dry_run.py", "models would train", "of our own")
    done = run("calibrant", "run", "--dry-run", cwd=checkout.root / "data")
    assert "\n2 of 2 of our own" in done.text


def test_run_needs_no_activated_environment_and_always_prints_the_verdict(study):
    study.set("figures.formats", ["svg"])
    command = Path(sys.executable).parent / "calibrant"
    for stages in ({"plan", "figures", "report"}, set()):
        done = study.run(command, "run", env={"PATH": os.defpath})
        assert done.ran == stages
        assert done.text.count("\nUse ") == 1
        assert done.text.count("warning: ensemble is left out") == 1
        assert "didn't change" in done.dvc_log
        assert "didn't change" not in done.text


def test_a_stage_that_fails_shows_its_error_and_not_dvcs_output(study):
    (study.root / "data/noise.parquet").write_text("no table")
    done = study.run("calibrant", "run", check=False)
    assert done.status
    assert done.text.count("error: ") == 1
    assert "noise.parquet" in done.text.partition("error: ")[2]
    assert "failed to reproduce" in done.dvc_log
    assert "failed to reproduce" not in done.text


def test_a_key_that_dvc_itself_reads_gets_a_suggestion_too(new_study):
    new_study.replace("params.yaml", "seeds:", "seed:")
    assert "Did you mean 'seeds'" in new_study.run("calibrant", "run", check=False).text


def test_outside_a_study_or_a_repository_the_mend_is_named(new_study, tmp_path):
    assert "calibrant init" in run("calibrant", "run", cwd=tmp_path, check=False).text
    shutil.rmtree(new_study.root / ".git")
    assert "git init" in new_study.run("calibrant", "run", check=False).text


def test_make_mends_a_folder_that_is_no_repository(study):
    shutil.rmtree(study.root / ".git")
    (study.root / ".venv").symlink_to(sys.prefix)
    done = study.run("make", "--file", ROOT / "Makefile", "--old-file", ".venv/.installed")
    assert "running git init" in done.text
    assert "\nUse " in done.text
