"""The README's three commands on one folder of real photos, judged on photos of other days."""

import shutil
import tarfile

import numpy as np
import pytest

from calibrant.api import load_export
from tests.support.hub import download_or_skip
from tests.support.studies import run


@pytest.mark.slow
def test_the_guarantee_nearly_holds_on_the_publishers_test_photos(reference_data, tmp_path):
    download_or_skip("facebook/dinov2-small")
    with tarfile.open(reference_data / "photos/grocery.tar") as archive:
        archive.extractall(tmp_path, filter="data")
    for product in {each.parent for each in tmp_path.glob("grocery/train/**/*.jpg")}:
        shutil.copytree(product, tmp_path / "photos" / product.name)
    preset = "--preset", "own-images-frozen"
    run("calibrant", "init", "mine", *preset, "--data", "photos", cwd=tmp_path)
    run("calibrant", "run", cwd=tmp_path / "mine")
    promises = "--guarantee", 0.95, "--unfamiliar", 0.05
    run("calibrant", "export", "best", "../model", *promises, cwd=tmp_path / "mine")

    photos = sorted(tmp_path.glob("grocery/test/**/*.jpg"))
    answers = load_export(tmp_path / "model").predict(photos)
    right = np.array(answers.labels) == [each.parent.name for each in photos]
    assert (~answers.abstain).mean() >= 0.3
    assert right[~answers.abstain].mean() >= 0.93
