"""A large set is hashed and averaged once, however often its jobs start."""

import json
import os

import numpy as np
import pytest

from calibrant.io.storage import remembered
from calibrant.io.storage.samples import Samples
from tests.support.studies import StudyFolder

# Each pass over the training set adds a line to a file.
COUNTING = {
    "io/storage/digests.py": (
        '        return None\n    with path.open("rb") as file:\n',
        "hash {path}",
    ),
    "batches/image.py": ("        levels = np.arange(256) / 255\n", "average"),
}


@pytest.mark.slow
def test_jobs_processes_and_later_starts_share_one_pass(tmp_path):
    study = StudyFolder.checkout(tmp_path)
    study.replace("pipeline/calibrant/io/storage/remembered.py", "16 << 20", "8000")
    for name, (line, words) in COUNTING.items():
        note = f'        print(f"{words}", file=open("passes", "a"))\n'
        study.replace(f"pipeline/calibrant/{name}", line, line + note)
    study.set("recipe.epochs", 1)
    study.run("calibrant", "run", "--jobs", "2")
    study.set("seeds", [0, 1])
    study.repro("train@vanilla-1", env={"CALIBRANT_PROCESSES": "2", "CALIBRANT_DEVICE": "cpu"})

    def passes():
        lines = (study.root / "passes").read_text().splitlines()
        return lines.count("hash data/split/train.npz"), lines.count("average")

    def mean(seed):
        record = study.read_json(f"out/models/vanilla/seed-{seed}/model.json")
        images = Samples.load(study.root / "data/split/train.npz").inputs
        return record["preprocessing"]["mean"], [pytest.approx(images.mean() / 255)]

    assert passes() == (1, 1)
    assert mean(1)[0] == mean(1)[1]
    study.set("data.split_seed", 1)
    study.repro("train@vanilla-0")
    assert passes() == (2, 2)
    assert mean(0)[0] == mean(0)[1]


def test_a_file_that_is_rewritten_with_its_size_and_time_is_read_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(remembered, "LARGE_FILE", 1)
    (tmp_path / "out").mkdir()
    (tmp_path / "dvc.yaml").touch()
    (file := tmp_path / "weights").write_text("first")
    first, status = remembered.remembered_digest(file), file.stat()
    (note,) = remembered.NOTES.glob("*.json")
    assert json.loads(note.read_text())[1] == first
    while file.stat().st_ctime_ns == status.st_ctime_ns:
        file.write_text("other")
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert remembered.remembered_digest(file) != first


def test_a_part_of_a_set_does_not_pass_for_its_file(tmp_path):
    Samples(np.zeros((4, 2), np.float32), modality="point").save(tmp_path / "set.npz")
    loaded = Samples.load(tmp_path / "set.npz")
    assert loaded.file.path == str(tmp_path / "set.npz")
    assert loaded.take(np.arange(2)).file is None
