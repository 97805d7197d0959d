import pytest

from calibrant.errors import CalibrantError
from calibrant.project import new_study as init
from calibrant.project import upgrade
from tests.support.studies import ROOT

L1, L2, PER = (f"pipeline/calibrant/methods/{name}.py" for name in ("l1", "l2", "per"))


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Makes the installed package a later one, in which a file begins with another line."""
    files = init.installed_files()
    for module in (init, upgrade):
        monkeypatch.setattr(module, "installed_files", lambda: files)

    def change(name, line):
        (changed := tmp_path / name.replace("/", "-")).write_text(line + (ROOT / name).read_text())
        files[name] = changed

    return files, change


def test_edits_are_kept_or_merged_upgrade_after_upgrade(study, release):
    files, change = release
    for name in (L1, PER):
        study.append(name, "# mine\n")
    study.add_method("mine", "USES = ['l1']\n")
    del files[L2]
    for line in ("# second\n", "# third\n"):
        change(PER, line)
        before = (study.root / PER).read_text()
        assert "1 of 2 models will train again: per=0.1." in upgrade.upgrade_study(
            study.root, True, False
        )
        assert (study.root / PER).read_text() == before
        upgrade.upgrade_study(study.root, False, False)
        assert (study.root / PER).read_text() == f"{line}{(ROOT / PER).read_text()}# mine\n"
    assert (study.root / L1).read_text().endswith("# mine\n")
    assert (study.root / "pipeline/calibrant/methods/mine.py").exists()
    assert not (study.root / L2).exists()


def test_a_conflict_changes_nothing_unless_forced_and_then_loses_nothing(study, release):
    _, change = release
    (study.root / PER).write_text(mine := "# mine\n" + (ROOT / PER).read_text())
    change(PER, "# theirs\n"), change(L1, "# theirs\n")
    with pytest.raises(CalibrantError, match=r"per\.py conflict"):
        upgrade.upgrade_study(study.root, False, False)
    assert study.run("git", "status", "--porcelain").text == f" M {PER}\n"
    upgrade.upgrade_study(study.root, False, True)
    assert (study.root / f"{PER}.mine").read_text() == mine
    assert (study.root / PER).read_text().startswith("# theirs")
