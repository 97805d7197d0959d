"""An export that has changed is refused, and one that is intact takes inputs as they come."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from tokenizers import Tokenizer

from calibrant.api import CalibrantError, load_export
from calibrant.export.folder import read_description
from calibrant.io.storage.digests import content_digest
from tests.support.exports import export, rows_of, trained_study
from tests.support.texts import corpus, write_encoder
from tests.support.training import ADAM


@pytest.fixture(scope="module")
def exported(clinic, tmp_path_factory):
    export(clinic, "vanilla+ts", folder := tmp_path_factory.mktemp("m"), unfamiliar=0.1)
    return folder


@pytest.fixture(scope="module")
def of_texts(tmp_path_factory):
    root = tmp_path_factory.mktemp("texts")
    settings = {"pretrained": str(write_encoder(root / "bert")), "max_tokens": 16}
    sets = {name: corpus(60, seed) for seed, name in enumerate(["train", "validation", "test"])}
    trained_study(
        root, "vanilla", sets=sets, model={"name": "encoder", "settings": settings}, **ADAM
    )
    export(root, "vanilla", root / "m")
    return root / "m"


def test_a_changed_byte_of_any_file_is_refused(exported, tmp_path):
    names = [each.relative_to(exported) for each in exported.rglob("*") if each.is_file()]
    assert len(names) == 7
    for at, name in enumerate(names):
        shutil.copytree(exported, folder := tmp_path / str(at))
        content = bytearray((folder / name).read_bytes())
        content[len(content) // 2] ^= 1
        (folder / name).write_bytes(content)
        with pytest.raises(CalibrantError, match="SHA256SUMS"):
            load_export(folder)


def test_exporting_hashes_each_file_once(clinic, tmp_path, monkeypatch):
    hashed = []

    def counted(path):
        hashed.append(path)
        return content_digest(path)

    monkeypatch.setattr("calibrant.export.checksums.content_digest", counted)
    made = export(clinic, "vanilla+ts", tmp_path, guarantee=0.9, unfamiliar=0.1)
    assert len(hashed) == len(set(hashed)) == 6
    assert read_description(tmp_path) == made


def test_the_card_may_go_and_the_checksums_may_not(exported, tmp_path):
    shutil.copytree(exported, folder := tmp_path / "m")
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=folder, check=True)
    (folder / "model-card.md").unlink()
    assert load_export(folder).classes == ["ill", "well"]
    (folder / "SHA256SUMS").unlink()
    with pytest.raises(CalibrantError, match="SHA256SUMS is missing"):
        load_export(folder)


@pytest.mark.parametrize("method", ["vanilla", "mc_dropout"])
def test_six_threads_get_the_same_answers_and_leave_the_random_state(tmp_path, method):
    _, images = trained_study(tmp_path, method)
    assert export(tmp_path, method, tmp_path / "m").is_random == (method == "mc_dropout")
    model, before = load_export(tmp_path / "m", device="cpu"), torch.get_rng_state()
    expected = model.predict(images).probabilities
    with ThreadPoolExecutor(6) as pool:
        for found in pool.map(model.predict, [images] * 24):
            np.testing.assert_array_equal(found.probabilities, expected)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_series_or_a_frame_of_texts_is_a_list_of_them(of_texts):
    model, texts = load_export(of_texts), corpus(5, 7).inputs.tolist()
    frame = pd.DataFrame({"id": range(6), "text": [*texts, None]}, index=[*"uvwxyz"])
    expected = [*model.predict(texts).confidence, np.nan]
    for given in (frame["text"], frame):
        np.testing.assert_allclose(model.predict(given).confidence, expected, atol=1e-6)


@pytest.mark.parametrize(
    "content",
    ['text\nmoon cat\n""\nsun\n\n', "text\nmoon cat\n\nsun", "id,text\n1,moon cat\n,\n3,sun"],
)
def test_an_empty_text_keeps_its_place(of_texts, tmp_path, calibrant, content):
    (tmp_path / "a.csv").write_text(content)
    rows = rows_of(calibrant("predict", of_texts, tmp_path / "a.csv")[1])
    expected = load_export(of_texts).predict(["moon cat", "", "sun"]).confidence
    assert [float(row["confidence"]) for row in rows] == pytest.approx(expected, abs=1e-5)


def test_a_huge_text_is_cut_before_it_is_tokenised(of_texts, monkeypatch):
    class Watched:
        def __init__(self, text):
            self._tokenizer = Tokenizer.from_str(text)

        def __getattr__(self, name):
            return getattr(self._tokenizer, name)

        def encode_batch_fast(self, texts):
            assert max(map(len, texts)) <= 16 * 200
            return self._tokenizer.encode_batch_fast(texts)

    Watched.from_str = Watched
    monkeypatch.setattr("calibrant.batches.text.Tokenizer", Watched)
    found = load_export(of_texts).predict(["moon cat " * 1_200_000, "moon cat " * 10]).confidence
    assert found[0] == pytest.approx(found[1])
