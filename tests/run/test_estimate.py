"""The forecast's arithmetic, and that it works for each kind of study. A benchmark times it."""

import json
import time
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from calibrant.cli.estimate import describe_estimate
from calibrant.io.storage.samples import Samples
from calibrant.run import local
from calibrant.run.estimate import network_timing
from calibrant.run.estimate.rates import Embedding, Rates, Request
from calibrant.run.estimate.sets import Sets, data_downloads, find_sets
from calibrant.run.estimate.totals import add_up
from calibrant.run.gpus import Gpu
from calibrant.run.jobs import Job
from calibrant.run.time_left import seconds_left
from calibrant.study.settings.study import load_study
from tests.support.backbones import write_image_encoder
from tests.support.studies import ROOT
from tests.support.training import digits, make_plan

SOME = Samples(np.zeros((10, 4, 4, 1), np.uint8), np.arange(10), tuple("0123456789"))
SETS = Sets(SOME, {"train": 1050, "validation": 200, "test": 300}, True, False)
RATES = Rates("a card", True, 7, 10, 64, once=1, step=0.5, to_validate=0.01, to_predict=0.02)


def added_up(rates, jobs=1, models=3):
    recipe = {"epochs": 10, "batch_size": 100}
    run = SimpleNamespace(name=SimpleNamespace(text="a"), solver=None, recipe=recipe)
    return add_up(Counter(a=models), {"a": run}, {"a": rates}, SETS, jobs, False)


def test_the_totals_follow_from_the_rates():
    rates = replace(RATES, model_bytes=1000, checkpoint_bytes=3000, to_checkpoint=0.1)
    found = added_up(rates, jobs=2)
    training, predicting = 1 + 10 * (10 * 0.5 + 200 * 0.01 + 0.1), 500 * 0.02 + 1050 * 0.01
    assert found.training_seconds == pytest.approx(3 * training)
    assert found.wall_seconds == pytest.approx(2 * (training + predicting))
    assert found.disk == 2 * 3 * (1000 + 4 * 10 * 500) + 2 * 2 * 3000
    assert (found.peak_memory, found.slurm_minutes) == (7, 10)
    assert added_up(replace(RATES, step=72)).slurm_minutes == 190  # 1.5 times 120.9 minutes


def test_frozen_features_count_once_and_only_those_that_are_missing():
    embedding = Embedding("folder", 2.0, 0, {"train": 1000})
    frozen, plain = added_up(replace(RATES, embedding=embedding)), added_up(RATES)
    assert frozen.training_seconds - plain.training_seconds == pytest.approx(2 * (50 + 200))
    assert frozen.prediction_seconds - plain.prediction_seconds == pytest.approx(2 * 300)


def test_a_batch_that_will_not_fit_is_never_tried_and_gets_its_accumulation(monkeypatch):
    """On a device of 1,000 MB, where a model takes 100 and each sample 20 more."""
    largest = [0]
    step = network_timing.Trainer.step

    def watched(trainer, batch, *rest):
        largest[0] = max(largest[0], len(batch.labels))
        return step(trainer, batch, *rest)

    monkeypatch.setattr(network_timing.Trainer, "step", watched)
    monkeypatch.setattr(network_timing.Device, "peak", lambda _: (100 + 20 * largest[0]) * 10**6)
    request = Request(make_plan(batch_size=128), {}, digits()["train"], 320, 1, 0.5, [], 10**9)
    rates = network_timing.time_network(request, torch.device("cpu"))
    # 90% of the room holds 40 samples.
    assert (rates.needs_accumulation, rates.memory, largest[0]) == (4, 2660 * 10**6, 16)
    assert "will not fit in the free memory. With recipe.accumulation: 4" in describe_estimate(
        added_up(rates)
    )


def test_data_that_is_not_here_is_named_and_not_downloaded(new_study, monkeypatch):
    monkeypatch.chdir(new_study.root)
    preset = (ROOT / "presets/table3-uncertainty.yaml").read_text()
    (new_study.root / "params.yaml").write_text(preset)
    study = load_study(new_study.root)
    sets = find_sets(study, lambda stage: False)
    assert sets.sizes == {"train": 40_000, "validation": 10_000, "test": 10_000, "ood-svhn": 26_032}
    assert (sets.some.inputs.shape[1:], len(sets.some.classes)) == ((32, 32, 3), 100)
    assert data_downloads(study).keys() == {"cifar100", "svhn"}


def test_the_time_left_of_a_study_follows_its_jobs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jobs = [Job(run, seed, True, epochs=n) for run, n in (("a", 10), ("b", 30)) for seed in (0, 1)]
    jobs[0].begin("here")
    assert seconds_left(jobs) is None
    jobs[0].started = time.monotonic() - 40
    jobs[0].time_left_file.write_text("60 0")
    assert seconds_left(jobs) == pytest.approx(60 + 100 + 2 * 300, rel=0.01)
    jobs[1].begin("there")
    assert seconds_left(jobs) == pytest.approx((60 + 100 + 2 * 300) / 2, rel=0.01)
    # One that resumed near its end, and one that was finished already, do not pass for quick ones.
    jobs[0].time_left_file.write_text("0 260")
    jobs[0].end(None)
    jobs[1].end(None)
    assert seconds_left(jobs) == pytest.approx(2 * 3 * 300, rel=0.01)


def test_only_free_gpus_count_and_jobs_share_their_memory(monkeypatch):
    gpus = [Gpu("0", "a", True, 70_000), Gpu("1", "b"), Gpu("2", "c", True, 9000)]
    monkeypatch.setattr(local, "visible_gpus", lambda: gpus)
    monkeypatch.setattr(local, "named_gpus", lambda _: gpus[:2])
    free, named = (local.LocalMachine(*each, 1).capacity() for each in ((3, None), (4, "0,1")))
    assert (free.jobs, free.sharing, free.environment["CUDA_VISIBLE_DEVICES"]) == (1, 1, "b")
    assert (named.jobs, named.sharing, named.environment["CUDA_VISIBLE_DEVICES"]) == (2, 2, "a")


def forecast(study, *options):
    return json.loads(study.run("calibrant", "run", "--estimate", "--json", *options).text)


def files_of(study):
    return {file for file in study.root.rglob("*.*") if ".dvc" not in file.parts}


@pytest.mark.slow
def test_it_changes_nothing_and_counts_only_what_is_stale(study):
    study.set("runs", ["vanilla", "per=0.1", "per=0.3", "per=1,epochs=50"])
    before, found = files_of(study), forecast(study)
    assert not {
        each for each in files_of(study) - before if each.suffix in (".npz", ".safetensors")
    }
    assert study.dry_run() == {"per=0.3-0", "per=1,epochs=50-0"}
    short, long = (each["training_seconds"] for each in found["runs"])
    assert found["models"] == 2
    assert found["training_seconds"] > short + long  # by the time that loading torch takes
    assert short < long < 10 * short
    assert found["disk"] > 4 * len(study.weights())
    assert 10**8 < found["peak_memory"] < found["free_memory"]
    # As a run does that is killed before DVC has recorded its model.
    study.repro("plan")
    study.run("calibrant", "stage", "work", "per=0.3", 0, "train")
    assert [each["run"] for each in forecast(study)["runs"]] == ["per=1,epochs=50"]
    text = study.run("calibrant", "run", "--estimate", "--until-decided").text
    assert "At most" in text
    assert "Training:   from" in text


@pytest.mark.slow
def test_frozen_and_solved_runs_before_any_data_is_read(new_study):
    write_image_encoder(new_study.root / "vit")
    new_study.set("model", {"name": "image_encoder", "pretrained": "vit", "frozen": True})
    new_study.set("runs", ["vanilla", "logistic"])
    new_study.set("seeds", [0, 1])
    found = forecast(new_study)
    assert {each["run"]: each["models"] for each in found["runs"]} == {"vanilla": 2, "logistic": 1}
    assert found["embedding_seconds"] > 0
    assert found["downloads"] == {}
    assert not (new_study.root / "data/split").exists()
