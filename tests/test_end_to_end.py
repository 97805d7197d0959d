"""Whole studies, as a user starts them."""

import os
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_digits

from calibrant.installation import build
from calibrant.study.moved_names import library
from calibrant.study.pin import read_pin
from tests.support.own_files import save_image
from tests.support.studies import ROOT, StudyFolder, run

pytestmark = pytest.mark.slow


def committed_copy(copy):
    """This working tree, as a repository of its own."""
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).text.splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    run("git", "init", "--quiet", cwd=copy)
    StudyFolder(copy).commit()
    return copy


def empty_environment(folder, with_pip=True):
    """Returns the variables that activate it, and that hide the programs of this one."""
    venv.create(folder, with_pip=with_pip)
    others = [each for each in os.get_exec_path() if not each.startswith(sys.prefix)]
    path = os.pathsep.join([str(folder / "bin"), *others])
    # Libraries are compiled as they are first used.
    return {"PATH": path, "PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}


def installed_study(tmp_path, source):
    """With its PATH. The wheel gets an empty environment, and the other borrows our libraries."""
    copy = committed_copy(tmp_path / "copy")
    package = f"git+file://{copy}"
    if source == "wheel":
        # By way of the source package, as a build front end makes it.
        run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=copy)
        shutil.unpack_archive(next(tmp_path.glob("*.tar.gz")), tmp_path / "source")
        unpacked = next((tmp_path / "source").iterdir())
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=unpacked)
        (package,) = tmp_path.glob("*.whl")
    active = empty_environment(tmp_path / "env", with_pip=source == "wheel")
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    options = ["--no-compile", "--constraint", ROOT / "constraints.txt"]
    if source == "git":
        (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
        (tmp_path / "env/bin/dvc").symlink_to(shutil.which("dvc"))
        options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(
        tmp_path / "env/bin/python",
        "-m",
        "pip",
        "install",
        *options,
        package,
        cwd=tmp_path,
        env=active,
    )
    shutil.rmtree(copy / "pipeline")
    run(tmp_path / "env/bin/calibrant", "init", "study", cwd=tmp_path, env=active)
    study = StudyFolder(tmp_path / "study")
    address = Path(package).as_uri() if source == "wheel" else f"git+file://localhost{copy}"
    assert f"calibrant @ {address}" in (study.root / "requirements.txt").read_text()
    assert read_pin(study.root).build == build()
    return study, active


def test_a_study_from_a_git_installation(tmp_path):
    study, active = installed_study(tmp_path, "git")
    study.set("runs", ["vanilla"])
    study.set("seeds", [0])
    assert study.repro(env=active).trained == {"vanilla-0"}
    assert "Use vanilla" in (study.root / "results/report.html").read_text()
    assert f"Calibrant {build()}" in (study.root / "results/report.html").read_text()


def test_a_colleague_gets_the_same_figures_from_the_pin_without_training(study, tmp_path):
    """The colleague's environment starts empty, and the pin is a commit of this working tree."""
    source = committed_copy(tmp_path / "source")
    maker = {"PYTHONPATH": str(source / "pipeline")}
    study.run("calibrant", "upgrade", env=maker)
    assert study.repro(env=maker).trained == set()
    study.run("dvc", "remote", "add", "--default", "lab", tmp_path / "remote")
    study.run("dvc", "push")
    study.commit()

    run("git", "clone", "--quiet", study.root, "clone", cwd=tmp_path)
    clone, active = StudyFolder(tmp_path / "clone"), empty_environment(tmp_path / "env")
    clone.run("pip", "install", "--no-compile", "-r", "requirements.txt", env=active)
    clone.run("dvc", "pull", env=active)
    assert clone.repro(env=active).ran == set()
    assert "warning: requirements" not in clone.run("calibrant", "run", env=active).text
    clone.repro("--force", "--downstream", "calibrate", env=active)
    assert clone.metrics() == study.metrics()
    figure = "results/figures/reliability.png"
    assert (clone.root / figure).read_bytes() == (study.root / figure).read_bytes()
    shutil.rmtree(tmp_path / "env")


def test_the_default_study_from_a_wheel(tmp_path):
    study, active = installed_study(tmp_path, "wheel")
    assert len(study.run("calibrant", "run", "--jobs", "2", env=active).trained) == 10 * 3
    metrics = study.metrics()
    assert list(metrics)[::2] == ["vanilla", "l1", "l2", "sw1", "per", "vit", "tgp", "ensemble"]
    for name, row in metrics.items():
        # From 70 images a transformer reaches 0.79 to 0.88, by seed. Guessing scores 1/7.
        assert row["accuracy"] > (0.7 if name.startswith(("vit", "tgp")) else 0.8), name
        assert row["ood"]["held_out"]["auroc"] > 0.6
    verdict = study.read_json("results/verdict.json")
    assert verdict["recommended"] in verdict["best"]
    assert verdict["ruled_out"]
    assert study.repro(env=active).ran == set()
    study.run("calibrant", "export", "tgp+ts", "../model", "--unfamiliar", "0.1", env=active)
    digits = load_digits(n_class=7)
    for at, pixels in enumerate(digits.images[:70]):
        save_image(tmp_path / f"new/{at:02}.png", pixels * 255 / 16)
    run("calibrant", "predict", "model", "new", "--output", "new.csv", cwd=tmp_path, env=active)
    answers = pd.read_csv(tmp_path / "new.csv")
    assert (answers["predicted"] == digits.target[:70]).mean() > 0.7
    assert (answers["status"] == "answer").mean() > 0.5
    onnx = study.run(
        "calibrant", "export", "vanilla", "../graph", "--onnx", env=active, check=False
    )
    assert "pip install" in onnx.text
    # What the default study does not import must be among the dependencies too.
    wanted = [name for name in library() if ".onnx." not in name]
    run("python", "-c", f"import {', '.join(wanted)}", cwd=tmp_path, env=active)
    # It takes gigabytes, and pytest keeps its folders.
    shutil.rmtree(tmp_path / "env")


def test_real_cifar100_against_svhn(tmp_path, reference_data):
    data = ["--data", reference_data / "cifar100", "--ood", f"svhn={reference_data / 'svhn'}"]
    run("calibrant", "init", "study", "--preset", "cifar100-small", *data, cwd=tmp_path)
    study = StudyFolder(tmp_path / "study")
    study.set("recipe.epochs", 3)
    study.set("seeds", [0])
    study.set("runs", ["per=1.0"])
    done = study.run("calibrant", "run")
    assert (
        "100 classes; train 10,000, validation 5,000, test 10,000, ood-svhn 10,000"
        in done.text + done.dvc_log
    )
    assert study.metrics()["per"]["accuracy"] > 0.08
    assert set(study.metrics()["per"]["ood"]) == {"svhn"}


def test_two_moons(tmp_path):
    run("calibrant", "init", "study", "--preset", "two-moons", cwd=tmp_path)
    study = StudyFolder(tmp_path / "study")
    study.set("seeds", [0])
    study.repro()
    metrics = study.metrics()
    for row in ("tgp", "sngp", "duq"):
        assert metrics[row]["accuracy"] >= 0.97
        assert metrics[row]["ood"]["ring"]["auroc"] >= 0.95
    assert metrics["vanilla"]["ood"]["ring"]["auroc"] < 0.5
    assert (study.root / "results/figures/uncertainty.png").is_file()


def test_a_penalty_with_tgps_parts_from_params_alone(new_study):
    vit = {"name": "vit", "width": 32, "depth": 2, "heads": 2, "patch": 4}
    new_study.set("model", vit)
    new_study.set("recipe", {"epochs": 20, "optimizer": "adam", "learning_rate": 0.005})
    new_study.set("recipe.batch_size", 16)
    new_study.set("methods.tgp_l1", {"use": ["tgp=10", "l1"], "baseline": "tgp"})
    new_study.set("runs", ["tgp=10", "tgp_l1=0.1"])
    new_study.repro()
    found = new_study.means()
    assert found["tgp_l1"]["accuracy"] > 0.6
    assert found["tgp_l1"]["logit_norm"] < 0.6 * found["tgp"]["logit_norm"]
