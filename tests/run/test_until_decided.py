from functools import partial

import pytest
import yaml

from calibrant.io.storage.dataclass_files import write_dataclass
from calibrant.run.until_decided import add_seeds
from tests.support.saved import evaluate, model, save_study
from tests.support.studies import StudyFolder, run, until

COMMAND = ("calibrant", "run", "--until-decided", "--jobs", "2")


def seeds_of(study):
    params = yaml.safe_load((study.root / "params.yaml").read_text())
    return [len(params.get("seeds_by_run", {}).get(r, params["seeds"])) for r in params["runs"]]


@pytest.mark.slow
def test_it_screens_a_grid_resumes_after_a_kill_and_a_clone_agrees(new_study, tmp_path):
    """A coefficient of 1,000 ruins the model. Under so wide a margin, one look is enough."""
    study = new_study
    study.set("runs", ["vanilla", "l2=1000", "l2=0.001", "l2=0.01"])
    study.set("evaluate.margin", 100)
    with study.started(*COMMAND) as launcher:
        first = launcher.stdout.readline()
        logs = partial(study.root.glob, "out/logs/*/*")
        finished = until(lambda: [log for log in logs() if "Predicting" in log.read_text()])
    # One seed of the loser, 3 of the runner-up, and 8 of the winner and of the baseline.
    assert first.startswith("At most 20 more models will train.")

    done = study.run(*COMMAND)
    assert seeds_of(study) == [3, 1, 3, 3]
    assert finished[0].read_text().count("epoch 5/5") == 1
    verdict = study.read_json("results/verdict.json")
    assert verdict["level"] == 0.025
    assert f"Use {verdict['recommended']}" in done.text
    assert "Running stage" not in study.run(*COMMAND).text

    study.commit()
    run("git", "clone", study.root, "clone", cwd=tmp_path)
    (clone := StudyFolder(tmp_path / "clone")).repro("evaluate")
    assert clone.read_json("results/verdict.json") == verdict


def test_only_an_open_row_and_its_baseline_go_on_to_the_later_looks(new_study):
    """Predictions are written down. `l1` is far worse, and `per` differs by luck of the seed."""
    study, rounds = new_study, []
    right = {"vanilla": [1600] * 8, "per=0.1": [1590, 1610] * 4, "l1=0.1": [1000] * 8}
    study.set("runs", [*right])
    study.set("seeds", [7])
    study.set("evaluate.margin", 0)
    study.append("params.yaml", "# Mine.\n")
    (study.root / "params.yaml").chmod(0o664)

    def write_evaluation(planned):
        rounds.append(seeds_of(study))
        runs = {
            name: [model(2, n, total=2000) for n in each[: len(planned.seeds_of(name))]]
            for name, each in right.items()
        }
        found = evaluate(save_study(study.root / f"round-{len(rounds)}", runs), level=0.025)
        write_dataclass(study.root / "out/evaluation.json", found)

    add_seeds(study.root, write_evaluation)
    assert rounds == [[3, 3, 3], [5, 5, 3], [8, 8, 3]]
    text = (study.root / "params.yaml").read_text()
    assert "l1=0.1: [0, 1, 7]" in text
    assert "# Mine." in text
    assert (study.root / "params.yaml").stat().st_mode & 0o777 == 0o664
