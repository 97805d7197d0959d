"""From pin to pin. tests/released has the studies of earlier releases."""

import re

import pytest

from calibrant.errors import CalibrantError
from calibrant.installation import build
from calibrant.run.upgrade import upgrade_study
from calibrant.study import releases
from calibrant.study.pin import Pin, _as_url, read_pin
from tests.support.studies import ROOT

MINE = "pipeline/calibrant/methods/mine.py"


def pin_another(study, line="calibrant==0.3.5"):
    text = (study.root / "requirements.txt").read_text()
    (study.root / "requirements.txt").write_text(re.sub(r"(?m)^calibrant.*", line, text))


def test_a_new_study_pins_this_commit_and_needs_no_upgrade(new_study):
    commit = new_study.run("git", "-C", ROOT, "rev-parse", "HEAD").text.strip()
    assert read_pin(new_study.root) == Pin(build().partition("+")[0], build(), commit)
    assert re.search(r"(?m)^torch==[\d.]+$", (new_study.root / "requirements.txt").read_text())
    assert "already pins" in upgrade_study(new_study.root, False, False)[0]


@pytest.mark.parametrize(
    ("remote", "expected"),
    [
        ("https://user:token@example.org/lab/c.git", "https://example.org/lab/c.git"),
        ("git@example.org:lab/c.git", "ssh://git@example.org/lab/c.git"),
        ("/srv/a b/c", "file:///srv/a%20b/c"),
    ],
)
def test_a_remote_is_pinned_as_pip_takes_it_without_a_token(remote, expected):
    assert _as_url(remote, ROOT) == expected


@pytest.mark.parametrize("line", ["calibrant==0.3.5", "Calibrant @ git+file:///c@0123abc"])
def test_run_says_that_the_pin_differs_and_what_would_train(new_study, line):
    pin_another(new_study, line)
    text = new_study.run("calibrant", "run", "--dry-run").text
    assert re.search(r"warning: requirements\.txt pins Calibrant .*(0\.3\.5|0123abc)", text)
    assert "2 of 2 models would train" in text


def test_the_pin_moves_and_the_users_lines_stages_and_models_stay(study):
    pin_another(study)
    study.append("requirements.txt", "seaborn>=0.13  # for my plots\n")
    study.replace("dvc.yaml", "calibrant stage train", "calibrant stage train_as_before")
    study.append("dvc.yaml", "  mine:\n    cmd: echo mine\n")
    with pytest.raises(CalibrantError, match=r"dvc\.yaml has uncommitted edits"):
        upgrade_study(study.root, False, False)
    study.commit()
    assert "2 of 2 models are kept." in upgrade_study(study.root, False, False)
    assert read_pin(study.root).build == build()
    assert "seaborn>=0.13  # for my plots" in (study.root / "requirements.txt").read_text()
    pipeline = (study.root / "dvc.yaml").read_text()
    assert ("echo mine" in pipeline, "train_as_before" in pipeline) == (True, False)
    assert study.dry_run() == set()


def test_a_new_version_of_a_part_is_foreseen(study, monkeypatch):
    pin_another(study)
    monkeypatch.setitem(releases.PART_VERSIONS, "methods/per", "9.0.0")
    assert "1 of 2 models will train again: per=0.1." in upgrade_study(study.root, True, False)
    assert read_pin(study.root).version == "0.3.5"


def test_an_import_follows_a_name_that_has_moved(new_study):
    new_study.add_method(
        "mine",
        "from calibrant.gone import Part, Samples as S  # mine\n"
        "def late():\n    from ..gone import (\n        nearest,\n    )\n",
    )
    upgrade_study(new_study.root, False, False)
    assert (new_study.root / MINE).read_text() == (
        "from calibrant.methods import Part\n"
        "from calibrant.io.storage.samples import Samples as S  # mine\n"
        "def late():\n    from calibrant.messages import nearest\n"
    )


def test_a_name_that_is_gone_stops_it_unless_forced_and_then_nothing_is_lost(new_study):
    new_study.add_method("mine", source := "from calibrant.methods import Vanished\n")
    pin_another(new_study)
    with pytest.raises(CalibrantError, match=r"mine\.py imports Vanished"):
        upgrade_study(new_study.root, False, False)
    assert read_pin(new_study.root).version == "0.3.5"
    upgrade_study(new_study.root, False, True)
    assert (new_study.root / f"{MINE}.mine").read_text() == source


def test_a_study_of_a_later_release_is_refused(new_study):
    pin_another(new_study, "calibrant==99.0.0")
    with pytest.raises(CalibrantError, match="newer than the installed"):
        upgrade_study(new_study.root, False, False)
