import pytest

from tests.support.texts import corpus, write_encoder, write_text_parquet


@pytest.fixture
def text_study(new_study, tmp_path):
    for split, samples in (("train", corpus(200)), ("test", corpus(60, seed=1))):
        samples.inputs[0] = ""
        write_text_parquet(tmp_path / f"corpus/{split}.parquet", samples)
    with new_study.params() as params:
        params["data"] = {
            "name": "topics",
            "path": str(tmp_path / "corpus"),
            "held_out_classes": ["food"],
        }
        params["ood"], params["runs"] = {}, ["per=0.01"]
        params["model"] = {"name": "encoder", "pretrained": "absent/model", "max_tokens": 12}
        params["recipe"] = {
            "epochs": 8,
            "batch_size": 16,
            "optimizer": "adam",
            "learning_rate": 0.005,
        }
    return new_study


@pytest.mark.slow
def test_a_text_study_runs_to_its_figures(text_study, tmp_path):
    text_study.set("model.pretrained", str(write_encoder(tmp_path / "bert")))
    assert "warning: test: 1 of 40 texts are empty" in text_study.repro().text
    assert text_study.metrics()["per"]["accuracy"] > 0.9
    assert set(text_study.metrics()["per"]["ood"]) == {"held_out"}


@pytest.mark.slow
def test_a_model_that_cannot_be_downloaded_gets_one_message(text_study, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    done = text_study.repro(env=offline, check=False)
    assert "error: params.yaml: model.pretrained: 'absent/model' could not be loaded" in done.text
    assert "the path of its folder" in done.text
