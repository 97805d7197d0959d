"""Studies that earlier releases made and ran, with a user's own files in them."""

import csv
import importlib
import io
import re
import shutil

import numpy as np
import pytest
from transformers import MobileViTImageProcessor

from calibrant.plugins import KINDS, module_name, study_files
from tests.support.backbones import write_image_encoder
from tests.support.data_files import noise_images
from tests.support.own_files import save_image
from tests.support.releases import Release
from tests.support.studies import ROOT, StudyFolder, run

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("upgrading")]
LIBRARY = "pipeline/calibrant"
OWN_METHOD = re.search(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)[1]
ROWS = ("confidence_penalty+ts", "own_network", "ensemble+ts", "gp_head+ts", "per+ts")


@pytest.fixture(scope="module", params=["0.2.0", "0.3.0"])
def released(request, tmp_path_factory):
    """Beside it lie the release's exports of ROWS, and some photos."""
    folder = tmp_path_factory.mktemp("released")
    release = Release.unpack(request.param, folder / "release")
    study = release.small_study(folder / "study")
    study.add_method("confidence_penalty", OWN_METHOD)
    study.replace(f"{LIBRARY}/methods/per.py", "distances.mean()", "2 * distances.mean()")
    # A copy of a library file imports what that file did, private or not.
    models = study.root / LIBRARY / "models"
    (models / "own.py").write_text((models / "resnet.py").read_text())
    study.set("methods.own_network", {"use": ["vanilla"], "model": {"name": "own", "widths": [8]}})
    study.set("methods.own_network.model.blocks", [1])
    study.set("methods.gp_head", {"features": 32})
    study.set("runs", ["vanilla", "confidence_penalty=0.1", "own_network", "gp_head", "per=0.1"])
    study.set("seeds", [0, 1])
    release.calibrant("run", cwd=study.root)
    study.commit()
    for index, pixels in enumerate(noise_images(5, (8, 8, 3))):
        save_image(folder / f"photos/{index}.png", pixels)
    for row in ROWS:
        release.calibrant("export", row, folder / row, cwd=study.root)
    return release, study


@pytest.fixture
def old_study(released, tmp_path):
    return released[1].copy(tmp_path / "study")


def answers(done):
    lines = [line for line in done.text.splitlines() if ".png," in line]
    cells = np.array(list(csv.reader(io.StringIO("\n".join(lines)))))
    assert len(cells) == 5
    return cells[:, [1, 3]].tolist(), pytest.approx(cells[:, 4:].astype(float), abs=1e-6)


def test_it_upgrades_without_training_and_its_exports_predict_the_same(released, old_study):
    release, study = released[0], old_study
    metrics, weights = study.metrics(), study.weights("confidence_penalty=0.1")
    for command in (["run"], ["export", "ensemble+ts", study.root.parent / "before"]):
        assert "Run `calibrant upgrade`" in study.run("calibrant", *command, check=False).text

    assert "10 of 10 models would be kept" in study.run("calibrant", "upgrade", "--dry-run").text
    assert study.run("git", "status", "--porcelain").text == ""
    assert "10 of 10 models are kept" in study.run("calibrant", "upgrade").text
    assert study.repro().trained == set()
    assert study.released_metrics() == metrics
    assert study.weights("confidence_penalty=0.1") == weights
    assert study.is_clean()
    study.commit()
    own = ["methods/confidence_penalty.py", "methods/per.py", "models/own.py"]
    assert study.run("git", "ls-files", "*.py").text.split() == [f"{LIBRARY}/{n}" for n in own]
    assert not (study.root / "stages").exists()
    assert "already pins" in study.run("calibrant", "upgrade").text

    for row in ROWS:
        study.run("calibrant", "export", row, after := study.root.parent / row)
        options = ["photos", "--probabilities", "--trust-code"]
        folder = release.root.parent
        labels, expected = answers(release.calibrant("predict", row, *options, cwd=folder))
        for export in (row, after):
            found = answers(run("calibrant", "predict", export, *options, cwd=folder))
            assert (found[0], found[1].expected) == (labels, expected)

    # DVC's run cache knows the kept models too.
    study.set("recipe.epochs", 1)
    study.repro("train@vanilla-0")
    study.set("recipe.epochs", 5)
    assert study.dry_run() == set()


def test_a_clone_must_fetch_its_models_first(old_study):
    shutil.rmtree(old_study.root / "out")
    assert "Run `dvc pull`" in old_study.run("calibrant", "upgrade", check=False).text
    assert old_study.run("git", "status", "--porcelain").text == ""


def test_any_other_edit_stops_it_unless_it_is_set_aside(old_study):
    loop = f"{LIBRARY}/training/loop.py"
    old_study.append(loop, "# mine\n")
    old_study.repro("plan")
    old_study.run("dvc", "commit", "--force", "train")
    before = old_study.run("git", "status", "--porcelain").text
    done = old_study.run("calibrant", "upgrade", check=False)
    assert done.status == 1
    assert f"{loop} was edited" in done.text
    assert "work in a checkout" in done.text
    assert old_study.run("git", "status", "--porcelain").text == before
    forced = old_study.run("calibrant", "upgrade", "--force")
    assert "10 of 10 models will train again" in forced.text
    assert (old_study.root / f"{loop}.mine").read_text().endswith("# mine\n")


def test_an_edit_of_any_built_in_member_stays_and_can_be_imported(released, tmp_path):
    study = released[0].small_study(tmp_path / "study")
    edited = [file for kind in KINDS for file in study.root.glob(f"{LIBRARY}/{kind}/[a-z]*.py")]
    for file in edited:
        study.append(file, "# mine\n")
    study.append(".gitignore", "/notes\n")
    study.run("dvc", "remote", "add", "lab", tmp_path / "remote")
    study.run("calibrant", "upgrade")
    assert all(file.read_text().endswith("# mine\n") for file in edited)
    assert "lab" in study.run("dvc", "remote", "list").text
    assert {"/notes", "/results/gallery.html"} <= {*(study.root / ".gitignore").read_text().split()}
    assert "/results/verdict.json" not in (study.root / ".gitignore").read_text()
    assert not (study.root / "results/plots/reliability").exists()
    with study_files(study.root):
        for file in edited:
            name = module_name(file.relative_to(study.root / LIBRARY).as_posix())
            assert importlib.import_module(name).__file__ == str(file)
    assert study.repro("select").trained == {"vanilla-0", "per=0.1-0"}


def test_a_model_that_was_stale_is_not_kept(old_study):
    old_study.append(f"{LIBRARY}/methods/confidence_penalty.py", "# edited\n")
    old_study.set("methods.gp_head.features", 16)
    old_study.set("evaluate.ece_bins", 7)
    assert "6 of 10 models are kept" in old_study.run("calibrant", "upgrade").text
    stale = {f"{name}-{seed}" for name in ("confidence_penalty=0.1", "gp_head") for seed in (0, 1)}
    assert old_study.dry_run() == stale


def test_a_study_of_the_first_release_upgrades(tmp_path):
    Release.unpack("0.1.0", tmp_path / "old").calibrant("init", "study", cwd=tmp_path)
    study, edited = StudyFolder(tmp_path / "study"), f"{LIBRARY}/methods/l1.py"
    study.set("runs", ["vanilla"]), study.set("seeds", [0])
    study.append(edited, "# mine\n")
    study.repro()
    before = study.metrics()

    assert "1 of 1 models will train again" in study.run("calibrant", "upgrade").text
    assert (study.root / edited).read_text().endswith("# mine\n")
    assert study.run("calibrant", "run", "--jobs", "2").trained == {"vanilla-0"}
    assert study.released_metrics() == before


def test_only_the_models_that_a_fix_reaches_train_again(tmp_path):
    study = Release.unpack("0.2.0", tmp_path / "release").small_study(tmp_path / "study")
    for name in ("plain", "bgr"):
        write_image_encoder(tmp_path / name)
        model = {"name": "image_encoder", "pretrained": f"../{name}"}
        study.set(f"methods.{name}", {"use": ["vanilla"], "model": model})
    MobileViTImageProcessor(size={"shortest_edge": 8}, crop_size=8).save_pretrained(
        tmp_path / "bgr"
    )
    study.set("recipe", {"epochs": 1, "learning_rate": 0.01})
    study.set("runs", ["vanilla", "variational_gp", "plain", "bgr"])
    study.repro("train")
    text = study.run("calibrant", "upgrade").text
    assert "2 of 4 models will train again: bgr, variational_gp." in text
    assert "bgr: their images were not prepared" in text
    assert study.dry_run() == {"bgr-0", "variational_gp-0"}
