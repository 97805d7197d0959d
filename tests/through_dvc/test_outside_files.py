"""Files that a run depends on, and that lie outside `stages` and `pipeline`."""

import shutil

import pytest

pytestmark = pytest.mark.slow
METHOD = """
import knobs
from calibrant.config.base import BaseSettings
from calibrant.methods import Part


class Settings(BaseSettings):
    power: int = knobs.POWER


class Mine(Part):
    def penalty(self, logits, batch):
        return knobs.weight() * logits.abs().pow(self.settings.power).mean()
"""


def test_a_file_beside_params_yaml_retrains_what_imports_it(study):
    knobs = study.root / "knobs.py"
    knobs.write_text("POWER = 2\ndef weight():\n    return 0.01\n")
    study.add_method("mine", METHOD)
    study.set("runs", ["vanilla", "mine"])
    assert study.repro().trained == {"mine-0"}
    assert study.is_clean()
    seen = [study.weights("mine")]
    for weight, command in (("0.1", ["dvc", "repro"]), ("0.25", ["calibrant", "run"])):
        knobs.write_text(f"POWER = 2\ndef weight():\n    return {weight}\n")
        assert study.run(*command).trained == {"mine-0"}
        assert study.weights("mine") not in seen
        seen.append(study.weights("mine"))

    knobs.unlink()
    study.set("runs", ["vanilla"])
    assert "if-missing-use-calibrant-run" in study.repro(check=False).text
    assert study.run("calibrant", "run").trained == set()
    assert study.is_clean()


def test_replaced_weights_are_seen_and_the_run_cache_cannot_bring_back_the_old(study, tmp_path):
    shutil.copytree(study.root / "out/models/vanilla/seed-0", start := tmp_path / "it's a start")
    shutil.copytree(study.root / "out/models/per=0.1/seed-0", other := tmp_path / "other")
    study.set("model.weights", "../it's a start"), study.set("runs", ["vanilla"])
    study.repro()
    old = study.metrics()

    shutil.rmtree(start)
    other.rename(start)
    assert study.repro().trained == {"vanilla-0"}
    new = study.metrics()
    assert new != old
    for bins in (10, 15):
        study.set("evaluate.ece_bins", bins)
        assert study.repro().trained == set()
    assert study.metrics() == new
    assert ".watched" not in study.run("git", "status", "--porcelain").text

    (start / "added.txt").write_text("DVC has no link to this.")
    assert study.run("calibrant", "run").trained == {"vanilla-0"}


def test_a_note_names_the_models_of_other_library_versions(study, tmp_path):
    assert "were trained with" not in study.run("calibrant", "run").text
    (installed := tmp_path / "site/torch-99.0.dist-info").mkdir(parents=True)
    (installed / "METADATA").write_text("Name: torch\nVersion: 99.0\n")
    done = study.run("calibrant", "run", env={"PYTHONPATH": str(installed.parent)})
    assert done.ran == set()
    assert "Models of vanilla, per=0.1 were trained with torch" in done.text
    assert "and 99.0 is installed" in done.text
