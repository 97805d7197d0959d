"""What trains after each kind of edit, through real DVC. The study has `vanilla` and `per=0.1`.

The first tier keeps a few of these. It checks the others on the plans, in tests/study.
"""

import shutil

import pytest

from tests.support.data_files import noise_images, write_parquet
from tests.support.studies import ROOT

BOTH = {"vanilla-0", "per=0.1-0"}
LIBRARY = "pipeline/calibrant"
ANALYSIS = {"calibrate", "select", "evaluate", "figures", "report"}


def expect_training(study, runs, *targets, **options):
    """`--dry-run` must foresee just what `dvc repro` then trains."""
    assert study.dry_run() == runs
    done = study.repro(*targets, **options)
    assert done.trained == runs
    return done


def test_a_second_repro_runs_nothing(study):
    assert expect_training(study, set()).ran == set()
    assert study.run("git", "status", "--porcelain").text == ""
    assert study.run("dvc", "status", "--json").text.strip() == "{}"


def test_a_new_coefficient_trains_the_new_run(study):
    study.set("runs", ["per=3", "vanilla", "per=0.1"])
    done = expect_training(study, {"per=3-0"})
    assert done.ran == {"plan", "train@per=3-0", "predict@per=3", *ANALYSIS}
    assert "edge of its grid (0.1, 3)" in done.text


@pytest.mark.slow
def test_a_new_seed_trains_the_new_runs_and_removing_it_trains_nothing(study):
    before = study.metrics()
    study.set("seeds", [1, 0])
    expect_training(study, {"vanilla-1", "per=0.1-1"})
    assert study.metrics() != before
    study.set("seeds", [0])
    expect_training(study, set())
    assert study.metrics() == before
    # Its curves stay, as its log does.
    assert {each.parts[-3] for each in study.root.glob("out/*/*/seed-1")} == {"curves"}


@pytest.mark.slow
def test_a_method_setting_trains_that_method_and_undoing_it_trains_nothing(study):
    before = study.metrics()
    study.set("methods.per.projections", 4)
    assert "methods.per.projections changed" in study.run("calibrant", "run", "--dry-run").text
    expect_training(study, {"per=0.1-0"})
    assert study.metrics()["per"] != before["per"]
    assert study.metrics()["vanilla"] == before["vanilla"]

    study.set("methods.per.projections", 32)
    # DVC's run cache cannot restore `evaluate`, which has outputs that git keeps.
    assert expect_training(study, set()).ran <= {"plan", "evaluate"}
    assert study.metrics() == before


@pytest.mark.slow
def test_a_method_file_trains_that_method(study):
    study.append(study.adopt("methods/per.py"), "# An edit.\n")
    expect_training(study, {"per=0.1-0"}, "train")
    study.append(study.adopt("methods/_projections.py"), "# A helper of per.\n")
    assert study.dry_run() == {"per=0.1-0"}


@pytest.mark.slow
def test_a_new_or_unused_file_trains_nothing(study):
    shutil.copy(ROOT / LIBRARY / "methods/l1.py", study.root / LIBRARY / "methods/mine.py")
    shutil.copy(ROOT / LIBRARY / "models/resnet.py", study.root / LIBRARY / "models/own.py")
    study.append(study.adopt("methods/sw1.py"), "# Not in this study.\n")
    study.set("methods.mine.reduction", "mean")
    assert expect_training(study, set()).ran == {"plan"}


@pytest.mark.slow
def test_reordering_respelling_or_stating_a_default_trains_nothing(study):
    with study.params() as params:
        params["recipe"] = dict(reversed(params["recipe"].items())) | {"momentum": 0.9, "warmup": 0}
        params["data"]["held_out_classes"].reverse()
        params["runs"].reverse()
    study.replace("params.yaml", "0.0001", "1e-4")
    study.replace("params.yaml", "epochs: 5", "epochs: 5.0  # A comment.")
    (study.root / LIBRARY / "methods/.mine.py.swp").write_text("an editor's")
    assert expect_training(study, set()).ran <= {"plan", *ANALYSIS}


@pytest.mark.slow
def test_removing_a_run_trains_nothing_and_a_clone_agrees(study, tmp_path):
    before = study.metrics()
    study.set("runs", ["per=0.1"])
    expect_training(study, set())
    assert study.metrics() == {name: before[name] for name in ("per", "per+ts")}
    study.commit()

    clone = type(study)(tmp_path / "clone")
    study.run("git", "clone", "--quiet", ".", clone.root)
    clone.run("dvc", "cache", "dir", "--local", study.root / ".dvc/cache")
    clone.run("dvc", "checkout")
    assert clone.run("dvc", "status", "--json").text.strip() == "{}"

    study.set("runs", ["vanilla", "per=0.1"])
    expect_training(study, set())
    assert study.metrics() == before


@pytest.mark.slow
def test_ece_bins_train_nothing(study):
    before = study.metrics()["vanilla"]
    study.set("evaluate.ece_bins", 1)
    assert expect_training(study, set()).ran == {"plan", "evaluate", "figures", "report"}
    assert study.metrics()["vanilla"]["ece"] <= before["ece"]
    assert study.metrics()["vanilla"]["nll"] == before["nll"]
    assert (study.root / "results/plots/reliability.csv").read_text().count("\nvanilla,") == 1


@pytest.mark.slow
def test_the_selection_metric_trains_nothing(study):
    study.set("select.metric", "accuracy")
    assert expect_training(study, set()).ran == {"plan", *ANALYSIS} - {"calibrate"}


@pytest.mark.slow
def test_mc_passes_train_nothing(study):
    study.set("runs", ["mc_dropout=0.2"])
    study.set("methods.mc_dropout.passes", 2)
    study.repro("predict")
    file = study.root / "out/predictions/mc_dropout=0.2/seed-0/test.npz"
    before = file.read_bytes()
    study.set("methods.mc_dropout.passes", 3)
    assert expect_training(study, set()).ran == {"plan", "predict@mc_dropout=0.2", *ANALYSIS}
    assert file.read_bytes() != before


@pytest.mark.slow
def test_an_outside_ood_set_trains_nothing(study, tmp_path):
    before = study.metrics()["per"]
    path = write_parquet(tmp_path / "it's $far away/test.parquet", noise_images(9, (8, 8, 1)))
    study.set("ood", {"far": {"path": str(path.parent)}})
    expect_training(study, set())
    after = study.metrics()["per"]
    assert set(after["ood"]) == {"held_out", "far"}
    assert (after["nll"], after["ood"]["held_out"]) == (before["nll"], before["ood"]["held_out"])
    assert not (study.root / "data/raw/ood-noise.npz").exists()


@pytest.mark.slow
def test_plot_code_trains_nothing(checkout):
    study = checkout
    before = (study.root / "results/figures/entropy.png").read_bytes()
    study.replace(f"{LIBRARY}/report/figures/style.py", "#777777", "#000000")
    assert expect_training(study, set()).ran == {"plan", "figures", "report"}
    assert (study.root / "results/figures/entropy.png").read_bytes() != before


def test_the_device_and_the_number_of_threads_run_nothing(study):
    machine = {"CALIBRANT_DEVICE": "cuda:3", "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "7"}
    assert study.repro(env=machine).ran == set()


@pytest.mark.slow
def test_reader_code_that_gives_the_same_arrays_trains_nothing(checkout):
    study = checkout
    study.append(f"{LIBRARY}/data/splits.py", "# An edit.\n")
    ran = expect_training(study, set()).ran
    # `evaluate` draws a shift's clean samples with this code.
    assert ran == {"plan", "download", "download_ood@noise", "split", "evaluate"}


@pytest.mark.slow
def test_the_split_trains_everything(study):
    study.set("data.split_seed", 1)
    expect_training(study, BOTH, "train")


@pytest.mark.slow
def test_the_loop_trains_everything_unless_the_edit_is_declared_harmless(checkout):
    study = checkout
    study.append(f"{LIBRARY}/training/loop.py", "# A harmless edit.\n")
    assert study.dry_run() == BOTH
    study.repro("plan")
    study.run("dvc", "commit", "--force", "train")
    expect_training(study, set())
