"""Two real processes, over gloo."""

import json
import sys

import pytest
import torch

from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.training.run import train_run
from tests.support.studies import ROOT, run
from tests.support.training import EVERY_METHOD, MUON, VIT, WHITENED, digits, make_plan

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("two processes")]
BRIEF = {name: make_plan(name, epochs=1, batch_size=80) for name in EVERY_METHOD}
BRIEF["muon"] = make_plan(model=WHITENED, **MUON | {"epochs": 1})
WHOLE = {f"{name} on a ViT": make_plan(name, VIT) for name in ("variational_gp", "tgp")}


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two-processes")
    plans = BRIEF | WHOLE | {"drifting": BRIEF["l1"]}
    (folder / "plans.json").write_text(json.dumps(plans, default=TrainingPlan.to_json))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    module, loopback = "tests.support.train_in_processes", {"GLOO_SOCKET_IFNAME": "lo"}
    run(*torchrun, "-m", module, folder, cwd=ROOT, env=loopback)
    return [torch.load(folder / f"{rank}.pt") for rank in (0, 1)]


@pytest.mark.parametrize("name", BRIEF | WHOLE)
def test_they_end_with_the_same_weights(ranks, name):
    first, second = (found[name][0] for found in ranks)
    torch.testing.assert_close(first, second, atol=0, rtol=0)


@pytest.mark.parametrize("name", WHOLE)
def test_they_learn_as_well_as_one(ranks, name):
    record = train_run(
        WHOLE[name], 0, digits()["train"], digits()["validation"], torch.device("cpu")
    )[1]
    alone, together = record.history[-1].validation, ranks[0][name][1]
    assert alone["accuracy"] > 0.7
    # Two standard errors of an accuracy of 0.85 on 200 samples.
    assert together["accuracy"] > alone["accuracy"] - 0.05


def test_none_is_left_in_the_group_while_the_first_finishes_the_model(ranks):
    assert ranks[0]["alone when finishing"]


def test_a_method_whose_weights_drift_apart_is_stopped(ranks):
    assert all("different values of head.bias" in found["drifting"] for found in ranks)
