import re

import pytest
import yaml

from tests.support.studies import StudyFolder, run, until

pytestmark = pytest.mark.slow
COMMAND = ("calibrant", "run", "--until-decided", "--jobs", "2")


def seeds_of(study):
    params = yaml.safe_load((study.root / "params.yaml").read_text())
    return {r: len(params.get("seeds_by_run", {}).get(r, params["seeds"])) for r in params["runs"]}


def test_it_screens_a_grid_resumes_after_a_kill_and_a_clone_agrees(new_study, tmp_path):
    """A coefficient of 1,000 ruins the model, and so does hardly training at all."""
    study, grid, ruined = (
        new_study,
        ["l2=1000", "l2=0.001", "l2=0.01"],
        "vanilla,learning_rate=1e-6",
    )
    study.set("runs", ["vanilla", *grid, ruined])
    study.set("evaluate.margin", 0.3)
    study.append("params.yaml", "# Mine.\n")
    with study.started(*COMMAND) as launcher:
        first = launcher.stdout.readline()
        until(lambda: list(study.root.glob("out/scratch/**/weights.safetensors")))
    # One seed of the loser, 3 of the runner-up, and 8 of the winner and the two other rows.
    assert first.startswith("At most 28 more models will train.")

    done = study.run(*COMMAND)
    assert seeds_of(study) == {"vanilla": 3, **dict(zip(grid, (1, 3, 3), strict=True)), ruined: 3}
    logs = [path.read_text() for path in study.root.glob("out/logs/*/*.log")]
    assert [len(re.findall("epoch 5/5", log)) for log in logs] == [1] * 13
    assert "# Mine." in (study.root / "params.yaml").read_text()
    verdict = study.read_json("results/verdict.json")
    assert verdict["level"] == 0.025
    assert not any(ruined in name for name in verdict["best"])
    assert f"Use {verdict['recommended']}: " in done.text

    assert "Running stage" not in study.run(*COMMAND).text
    study.commit()
    run("git", "clone", study.root, "clone", cwd=tmp_path)
    (clone := StudyFolder(tmp_path / "clone")).repro("evaluate")
    assert clone.read_json("results/verdict.json") == verdict


def test_an_open_row_and_its_baseline_go_on_to_the_last_look(study):
    """The two runs train alike but for a little noise, so no gain is found and none ruled out."""
    study.set("runs", ["vanilla", "vanilla,learning_rate=0.21", "vanilla,learning_rate=1e-6"])
    study.set("evaluate.margin", 0)
    study.set("evaluate.level", 1e-3)
    text = study.run(*COMMAND).text
    assert list(seeds_of(study).values()) == [8, 8, 3]
    assert re.findall(r"Adding seeds: vanilla to (\d)", text) == ["5", "8"]
    assert study.read_json("results/verdict.json")["level"] == 1e-3
