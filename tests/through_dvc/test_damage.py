"""Files of DVC's, or in its cache, that a full disk or a crash has cut short."""

import hashlib
import shutil

import pytest

from tests.support.full_disk import full_from

pytestmark = pytest.mark.slow
PREDICTIONS = "out/predictions/vanilla/seed-0/test.npz"
WEIGHTS = "out/models/vanilla/seed-0/weights.safetensors"


def cut_short(file):
    """It stays read-only, which is what makes DVC trust a file in its cache."""
    mode, content = file.stat().st_mode, file.read_bytes()
    file.chmod(0o644)
    file.write_bytes(content[: len(content) // 2])
    file.chmod(mode)


def in_the_cache(study, name):
    digest = hashlib.md5((study.root / name).read_bytes()).hexdigest()
    return study.root / ".dvc/cache/files/md5" / digest[:2] / digest[2:]


@pytest.mark.parametrize(("share", "is_committed"), [(0, True), (0.6, False)])
def test_a_damaged_lock_file_is_made_again_without_training(study, share, is_committed):
    lock, metrics = study.root / "dvc.lock", study.metrics()
    if not is_committed:
        study.run("git", "rm", "--cached", "dvc.lock")
        study.run("git", "commit", "--message", "Without it")
    whole = lock.read_text()
    lock.write_text(whole[: whole.index("- path", int(share * len(whole))) + 4] if share else "")
    (study.root / ".dvc/tmp/rwlock").write_text("")
    assert (
        "`calibrant run` repairs it" in study.run("calibrant", "run", "--dry-run", check=False).text
    )
    done = study.run("calibrant", "run")
    assert "dvc.lock was damaged" in done.text
    assert not {name for name in done.ran if name.startswith(("train", "predict"))}
    assert study.metrics() == metrics
    assert study.is_clean()


def test_a_merge_conflict_in_the_lock_file_is_left_to_the_user(study):
    study.replace("dvc.lock", "stages:\n", "stages:\n<<<<<<< HEAD\n")
    assert "git checkout --ours dvc.lock" in study.run("calibrant", "run", check=False).text
    assert "<<<<<<<" in (study.root / "dvc.lock").read_text()


@pytest.mark.parametrize("has_lock", [True, False])
def test_a_damaged_copy_in_the_cache_is_replaced_by_the_studys_own(study, has_lock):
    whole = {name: (study.root / name).read_bytes() for name in (WEIGHTS, "results/report.html")}
    cached = {name: in_the_cache(study, name) for name in whole}
    list(map(cut_short, cached.values()))
    if not has_lock:
        study.run("git", "rm", "--cached", "dvc.lock")
        study.run("git", "commit", "--message", "Without it")
        (study.root / "dvc.lock").write_text("")
    assert study.run("calibrant", "run").trained == set()
    assert {name: file.read_bytes() for name, file in cached.items()} == whole
    assert study.weights() == whole[WEIGHTS]


@pytest.mark.parametrize(("name", "stage"), [(PREDICTIONS, "predict"), (WEIGHTS, "train")])
def test_what_dvc_restores_damaged_is_made_again_by_the_advice(study, name, stage):
    whole, metrics = (study.root / name).read_bytes(), study.metrics()
    cut_short(in_the_cache(study, name))
    for folder in ("models", "predictions"):
        shutil.rmtree(study.root / "out" / folder)
    shutil.rmtree(study.root / ".dvc/cache/runs")
    # Another sample of the OOD set needs the weights, and leaves the test set's file the same.
    study.set("ood.noise.samples" if stage == "train" else "evaluate.ece_bins", 16)
    assert "Run `calibrant run`" in study.repro(check=False).text
    done = study.run("calibrant", "run")
    assert f"{name} is cut short" in done.text
    assert done.trained == ({"vanilla-0"} if stage == "train" else set())
    assert (study.root / name).read_bytes() == whole
    assert study.metrics()["vanilla"]["nll"] == metrics["vanilla"]["nll"]
    assert study.is_clean()


def test_a_model_that_dvc_could_not_store_does_not_train_again(study):
    """Though dvc.lock is written after the model was delivered."""
    study.set("recipe.epochs", 2)
    study.repro("split")
    with full_from(study.root / ".dvc/cache", 1):
        assert study.repro("--single-item", "train@vanilla-0", check=False).status
    study.set("evaluate.ece_bins", 5)
    done = study.repro("train@vanilla-0")
    assert done.ran == {"plan", "train@vanilla-0"}
    assert "epoch 2/2" not in done.text
