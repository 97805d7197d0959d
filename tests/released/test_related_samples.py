"""Studies of 0.3.0, which split every table and folder at random."""

import pytest

from tests.support.exports import patients, write_rows
from tests.support.own_files import write_photos
from tests.support.releases import Release

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("related samples")]
MLP = {"name": "mlp", "width": 8, "depth": 1}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return Release.unpack("0.3.0", tmp_path_factory.mktemp("releases") / "0.3.0")


def study_of(release, path, **sections):
    study = release.small_study(path.parent / "study")
    with study.params() as params:
        params |= {"data": {"name": "own", "path": str(path)}, "ood": {}, "runs": ["vanilla"]}
        params |= sections
    release.calibrant("run", cwd=study.root)
    study.commit()
    return study


def test_a_table_without_related_rows_exports_and_keeps_its_model(release, tmp_path):
    rows = [
        row | {"patient": "", "dose": f"{row['dose']}{at:03}"}
        for at, row in enumerate(patients(600))
    ]
    study = study_of(release, write_rows(tmp_path / "a.csv", rows), model=MLP)
    metrics = study.metrics()
    assert "1 of 1 models are kept" in study.run("calibrant", "upgrade").text
    assert study.repro().trained == set()
    assert study.released_metrics() == metrics | {"constant": study.released_metrics()["constant"]}
    study.run("calibrant", "export", "best", tmp_path / "model", "--guarantee", 0.8)


def test_ids_stop_an_export_and_an_upgrade_until_they_are_explained(release, tmp_path):
    study = study_of(release, write_rows(tmp_path / "a.csv", patients(300)), model=MLP)
    done = study.run("calibrant", "export", "vanilla", tmp_path / "model", check=False)
    assert (done.status, "calibrant upgrade" in done.text) == (1, True)
    assert "data.group_column: patient" in study.run("calibrant", "upgrade", check=False).text
    study.set("data.category_columns", ["patient"])
    assert "1 of 1 models are kept" in study.run("calibrant", "upgrade").text
    assert study.repro().trained == set()


def test_photos_are_split_again_unless_they_are_declared_independent(release, tmp_path):
    photos = write_photos(tmp_path / "photos", 30)
    study = study_of(release, photos, data={"name": "own", "path": str(photos), "image_size": 8})
    done = study.run("calibrant", "export", "best", tmp_path / "m", "--sets", 0.5, check=False)
    assert "calibrant upgrade" in done.text
    declared = study.copy(tmp_path / "declared")
    assert "the data or its split changed" in study.run("calibrant", "upgrade").text
    declared.set("data.independent", True)
    assert "1 of 1 models are kept" in declared.run("calibrant", "upgrade").text
