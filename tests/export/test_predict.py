"""`calibrant predict`: its columns, unreadable inputs, and its memory."""

import tracemalloc

import numpy as np
import pytest

from calibrant.api import CalibrantError, load_export
from tests.support.exports import export, patients, rows_of, write_rows
from tests.support.own_files import save_image
from tests.support.studies import ROOT

OLD = ROOT / "tests/released/format-1/export"
PLAIN = ["input", "predicted", "confidence", "abstain"]


@pytest.fixture(scope="module")
def model(clinic, tmp_path_factory):
    export(
        clinic, "vanilla+ts", folder := tmp_path_factory.mktemp("model"), guarantee=0.95, sets=0.99
    )
    return folder


def test_an_unreadable_image_costs_its_own_row_alone(tmp_path, calibrant):
    pixels = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    files = [tmp_path / name for name in ("a.png", "b.png", "c.jpg", "d.png", "e.docx")]
    for file in files[:4]:
        save_image(file, pixels)
    files[1].write_bytes(files[1].read_bytes()[:500])
    files[2].write_text("no image")
    files[4].write_bytes(bytes(100))
    unreadable = [False, True, True, False, True]
    status, out, err = calibrant("predict", OLD, *files)
    assert (status, list(rows_of(out)[0])) == (1, PLAIN)
    assert [
        (r["predicted"], r["abstain"]) == ("unreadable", "true") for r in rows_of(out)
    ] == unreadable
    assert all(file.name in err for file in np.array(files)[unreadable])
    files.append(tmp_path / "gone.png")
    with_status = rows_of(calibrant("predict", OLD, *files, "--status")[1])
    answers = load_export(OLD, device="cpu").predict(files)
    assert answers.status == [row["status"] for row in with_status]
    assert (
        np.isnan(answers.confidence).tolist() == [*map(bool, answers.errors)] == [*unreadable, True]
    )
    assert load_export(OLD, device="cpu").predict(files[1:3]).abstain.all()


def test_a_bad_cell_costs_its_row_and_a_bad_table_one_row(model, tmp_path, calibrant):
    rows = patients(5)
    rows[2]["dose"] = "high"
    good, bad = (
        write_rows(tmp_path / "a.csv", rows),
        write_rows(tmp_path / "b.csv", [{"x": "1", "y": "2"}]),
    )
    status, out, err = calibrant("predict", model, bad, good, "--probabilities")
    found = rows_of(out)
    assert list(found[0]) == [*PLAIN, "probability_ill", "probability_well", "set", "status"]
    assert [at for at, row in enumerate(found) if row["status"] == "unreadable"] == [0, 3]
    assert (status, len(found)) == (1, 6)
    assert "a.csv, row 4: dose holds numbers" in err
    expected = load_export(model).predict(rows[3:])
    assert [row["set"].split("|") for row in found[4:]] == expected.sets
    assert [float(row["confidence"]) for row in found[4:]] == pytest.approx(expected.confidence)
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(CalibrantError, match="no column 'dose'"):
        calibrant("predict", model, bad, "--output", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_a_decimal_comma_far_down_the_file_explains_one_at_the_top(model, tmp_path, calibrant):
    lines = ["dose;status;age", *["1,250;;30"] * 2000, "1,25;;30"]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    status, out, _ = calibrant("predict", model, tmp_path / "a.csv")
    assert status == 0
    assert np.ptp([float(row["confidence"]) for row in rows_of(out)]) < 1e-6


@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows(model, tmp_path, calibrant, monkeypatch):
    monkeypatch.setattr("calibrant.io.tables.formats.BYTES_FOR_THE_ENCODING", 1000)
    monkeypatch.setattr("calibrant.export.table_pieces.CELLS_A_PIECE", 2000)
    peaks, rows = [], patients(1000)
    for copies in (1, 3, 7):
        file = write_rows(tmp_path / "a.csv", rows * copies)
        tracemalloc.start()
        calibrant("predict", model, file, "--output", tmp_path / "out.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 7001
    assert peaks[2] < 1.1 * peaks[1]
