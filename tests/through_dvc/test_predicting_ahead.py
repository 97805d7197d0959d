"""`train` predicts while it has torch loaded. That must never show in a result."""

import pytest

pytestmark = pytest.mark.slow
PREDICTION = "pipeline/calibrant/training/prediction.py"
TEST_LOGITS = "out/predictions/vanilla/seed-0/test.npz"


def test_they_are_the_bits_that_predict_makes_itself(study):
    ahead = (study.root / TEST_LOGITS).read_bytes()
    assert not list(study.root.glob("out/scratch/**/*.npz"))
    study.repro("--force", "--single-item", "predict@vanilla")
    assert (study.root / TEST_LOGITS).read_bytes() == ahead


def test_they_are_not_used_after_an_edit(checkout):
    study = checkout
    study.set("recipe.epochs", 2)
    study.repro("train@vanilla-0")
    assert list(study.root.glob("out/scratch/predict/vanilla/**/test.npz"))
    study.replace(PREDICTION, "weight_norm(self.model)", "7.0")
    assert study.repro("predict@vanilla").trained == set()
    assert study.read_json("out/predictions/vanilla/seed-0/training.json")["weight_norm"] == 7


def test_a_failure_is_left_to_predict_and_the_model_is_kept(checkout):
    study = checkout
    study.set("recipe.epochs", 2)
    study.append(PREDICTION, "\nraise OSError('it broke')\n")
    done = study.repro("predict@vanilla", check=False)
    assert "error: it broke" in done.text.partition("Running stage 'predict@vanilla'")[2]
    assert study.dry_run() == {"per=0.1-0"}
