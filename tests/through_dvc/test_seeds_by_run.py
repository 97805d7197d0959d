import pytest


@pytest.mark.slow
def test_a_run_trains_only_its_own_seeds_and_a_dropped_one_is_restored(study):
    study.set("seeds", [0, 1])
    study.set("seeds_by_run", {"per=0.1": [0]})
    assert study.dry_run() == {"vanilla-1"}
    study.run("calibrant", "run")
    assert [path.name for path in (study.root / "out/predictions/per=0.1").iterdir()] == ["seed-0"]
    assert not (study.root / "out/models/per=0.1/seed-1/model.json").exists()
    assert study.is_clean()
    assert study.read_json("results/verdict.json")["open"][0]["row"].startswith("per")

    weights = study.weights(seed=1)
    study.set("seeds_by_run.vanilla", [0])
    assert "epoch" not in study.repro("train").text
    study.set("seeds_by_run", None)
    assert study.dry_run() == {"per=0.1-1"}
    assert study.repro("train@vanilla-1").trained == set()
    assert study.weights(seed=1) == weights
