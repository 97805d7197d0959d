import zipfile
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_files

from calibrant.data.plans import SplitPlan
from calibrant.data.preparation import prepare_sets
from calibrant.data.reading import read_data, read_ood
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples
from tests.support.data_files import noise_images, write_archive, write_folder
from tests.support.texts import corpus, write_text_parquet

NEWS = {
    f"20news-bydate-{split}/g{group:02}/{number}": f"{split}\n{group} \xe9{number}".encode("latin1")
    for split in ("test", "train")
    for group in reversed(range(20))
    for number in (101, 102)
}
ABSTRACTS = [f"Abstract {n}\u2028with a \x0c in it" for n in range(10)]
SCIENCE = {
    "WOS5736/X.txt": b"another set\n",
    "WOS5736/Y.txt": b"0\n",
    "WOS46985/X.txt": "".join(f"{text}\r\n" for text in ABSTRACTS).encode(),
    "WOS46985/Y.txt": b"0\r\n1\r\n" * 5,
}


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("packed", [True, False])
def test_newsgroups_read_as_scikit_learn_reads_them(tmp_path, packed):
    folder = write_folder(tmp_path / "unpacked", NEWS)
    found = read_data(
        "20newsgroups", write_archive(tmp_path / "5975967", NEWS) if packed else folder
    )
    for split, samples in found.items():
        theirs = load_files(folder / f"20news-bydate-{split}", encoding="latin1", shuffle=False)
        assert samples.inputs.tolist() == theirs.data
        assert samples.labels.tolist() == theirs.target.tolist()
        assert list(samples.classes) == theirs.target_names


@pytest.mark.parametrize("form", ["zip", "folder with the zip", "unpacked", "WOS46985"])
def test_web_of_science_tests_on_its_last_two_fifths(tmp_path, form):
    if "zip" in form:
        path = write_zip(tmp_path / "WebOfScience.zip", SCIENCE)
    else:
        path = write_folder(tmp_path, SCIENCE) / "WOS46985"
    found = read_data("wos", path if form in ("zip", "WOS46985") else tmp_path)
    assert [samples.inputs.tolist() for samples in found.values()] == [ABSTRACTS[:6], ABSTRACTS[6:]]
    assert found["test"].labels.tolist() == [0, 1, 0, 1]


def test_a_corrupt_zip_or_unequal_files_are_named(tmp_path):
    path = write_zip(tmp_path / "wos.zip", {**SCIENCE, "WOS46985/Y.txt": b"0\n"})
    with pytest.raises(
        CalibrantError, match=r"wos\.zip is corrupt: X\.txt has 10 lines, and Y\.txt 1"
    ):
        read_data("wos", path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(CalibrantError, match=r"wos\.zip is corrupt"):
        read_data("wos", path)


def test_parquet_names_its_classes_by_label_text(tmp_path):
    write_text_parquet(tmp_path / "train.parquet", corpus(9))
    write_text_parquet(tmp_path / "test.parquet", corpus(2))
    found = read_data("own", tmp_path)
    assert found["train"].inputs.tolist() == corpus(9).inputs.tolist()
    assert found["test"].classes == ("pets", "space", "food")


def test_a_missing_text_is_named(tmp_path):
    path = write_text_parquet(
        tmp_path / "test.parquet", Samples.of_texts(["a", None], [0, 0], ("x",))
    )
    with pytest.raises(CalibrantError, match=r"test\.parquet, row 1: the text is None"):
        read_ood("own", path, "ood.own")


def test_any_text_is_stored_whole_and_without_padding(tmp_path):
    texts = ["", "trailing null\0", "日本語 🙂", "x" * 100_000, *["short"] * 1000]
    Samples.of_texts(texts).save(tmp_path / "texts.npz")
    assert Samples.load(tmp_path / "texts.npz").inputs.tolist() == texts
    assert (tmp_path / "texts.npz").stat().st_size < 150_000


PLAN = SplitPlan(held_out_classes=[], validation_size=6, train_size=None, split_seed=0)


def test_held_out_classes_are_a_text_ood_set():
    test = corpus(9, seed=1)
    outside = prepare_sets(replace(PLAN, held_out_classes=["food"]), corpus(30), test, {})[
        "ood-held_out"
    ]
    assert (outside.modality, outside.inputs.tolist()) == ("text", test.inputs[2::3].tolist())


def test_images_and_texts_do_not_mix():
    with pytest.raises(
        CalibrantError, match=r"ood\.svhn: this set holds images, but the data is texts"
    ):
        prepare_sets(PLAN, corpus(30), corpus(9), {"svhn": Samples(noise_images(2))})
    with pytest.raises(CalibrantError, match=r"model\.name: resnet reads images"):
        prepare_sets(replace(PLAN, models={"resnet": "image"}), corpus(30), corpus(9), {})


def test_the_real_newsgroups(reference_data):
    found = read_data("20newsgroups", reference_data / "20newsgroups")
    assert [len(each) for each in found.values()] == [11_314, 7_532]
    assert found["train"].classes[0] == "alt.atheism"
    assert len(np.unique(found["test"].labels)) == 20
