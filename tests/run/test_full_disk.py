"""A disk that fills at ten seeded moments of a run, an upgrade and an export."""

import random

import pytest

from calibrant.api import load_export
from calibrant.errors import explain
from tests.support.exports import export, trained_study
from tests.support.full_disk import full_from
from tests.support.releases import Release
from tests.support.studies import StudyFolder

MOMENTS = 10


def moments(count):
    """One in each tenth of the files that the command writes."""
    draw = random.Random(0).random
    return [1 + int((tenth + draw()) * count / MOMENTS) for tenth in range(MOMENTS)]


def finished_models(study):
    """Their records hold the seconds of training, so one that trained again would differ."""
    places = ("out/models/*/*/model.json", "out/scratch/train/*/*/*/result/model.json")
    return {file.read_bytes() for place in places for file in study.root.glob(place)}


def leftovers(folder):
    return [*folder.rglob("*.partial")]


@pytest.fixture(scope="module")
def unrun(tmp_path_factory):
    """A study, and what a run of it gives and how many files that writes."""
    study = StudyFolder.create((folder := tmp_path_factory.mktemp("unrun")) / "study")
    study.set("recipe.epochs", 2)
    study.set("figures.formats", ["png"])
    study.set("ood", {})
    study.set("evaluate", {"calibrators": [], "ensembles": []})
    ran = study.copy(folder / "ran")
    with full_from(ran.root) as opened:
        ran.run("calibrant", "run")
        return study, ran, opened()


@pytest.mark.slow
@pytest.mark.xdist_group("full disk in a run")
@pytest.mark.parametrize("tenth", range(MOMENTS))
def test_a_run_loses_no_model_and_the_next_one_finishes(unrun, tmp_path, tenth):
    study, expected = unrun[0].copy(tmp_path / "study"), unrun[1]
    with full_from(study.root, moments(unrun[2])[tenth]):
        failed = study.run("calibrant", "run", check=False)
    assert failed.status
    assert "is full" in failed.text or "No space left" in failed.text
    before = finished_models(study)
    study.run("calibrant", "run")
    assert before <= finished_models(study)
    assert study.metrics() == expected.metrics()
    assert study.is_clean()
    assert not leftovers(study.root)
    assert not list(study.root.glob("out/scratch/*/*/*/*/result"))


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """Its results are not committed, so git cannot help."""
    folder = tmp_path_factory.mktemp("old")
    study = Release.unpack("0.2.0", folder / "release").small_study(folder / "study")
    study.set("recipe.epochs", 2)
    study.append("pipeline/calibrant/models/resnet.py", "# mine\n")
    study.repro("train")
    upgraded = study.copy(folder / "upgraded")
    with full_from(upgraded.root) as opened:
        upgraded.run("calibrant", "upgrade")
        return study, upgraded, opened()


def code(study):
    files = (file for name in ("pipeline", "stages") for file in (study.root / name).rglob("*.py"))
    return {file.relative_to(study.root): file.read_bytes() for file in files}


@pytest.mark.slow
@pytest.mark.xdist_group("full disk in an upgrade")
@pytest.mark.parametrize("tenth", range(MOMENTS))
def test_an_upgrade_loses_no_edit_or_model_and_the_next_one_finishes(old, tmp_path, tenth):
    study, expected, count = old[0].copy(tmp_path / "study"), old[1], old[2]
    with full_from(study.root, moments(count)[tenth]):
        assert study.run("calibrant", "upgrade", check=False).status
    assert code(study) in (code(old[0]), code(expected))
    assert "2 of 2 models are kept" in study.run("calibrant", "upgrade").text
    assert code(study) == code(expected)
    assert (study.root / "dvc.lock").read_text() == (expected.root / "dvc.lock").read_text()
    assert not leftovers(study.root)


def test_an_export_leaves_nothing_and_the_next_one_finishes(tmp_path):
    _, images = trained_study(root := tmp_path / "study", "vanilla", seeds=(0, 1))
    (to := tmp_path / "to").mkdir()
    with full_from(to) as opened:
        export(root, "vanilla+ts", to / "model", sets=0.8)
        count = opened()
    expected = load_export(to / "model").predict(images).probabilities
    for at, moment in enumerate(moments(count)):
        before = sorted(to.iterdir())
        with full_from(to, moment), pytest.raises(OSError, match="No space") as failed:
            export(root, "vanilla+ts", to / str(at), sets=0.8)
        assert "is full" in explain(failed.value)
        assert sorted(to.iterdir()) == before
        export(root, "vanilla+ts", to / str(at), sets=0.8)
        assert (load_export(to / str(at)).predict(images).probabilities == expected).all()
