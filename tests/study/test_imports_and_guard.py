import pytest

from calibrant.errors import CalibrantError
from calibrant.io.storage.files import write_json
from calibrant.io.storage.plan_file import StagePlan
from calibrant.study.code import StudyCode
from calibrant.study.guard import Guard

FILES = {
    "stages/__init__.py": "",
    "stages/go.py": "import json\nimport lib.deep.first",
    "pipeline/lib/__init__.py": "from . import eager",
    "pipeline/lib/eager.py": "",
    "pipeline/lib/deep/__init__.py": "",
    "pipeline/lib/deep/first.py": "def late():\n    from ..second import name",
    "pipeline/lib/second.py": "from lib.deep import first, third\nname = 1\n",
    "pipeline/lib/deep/third.py": "try:\n    open('page.html')\nexcept OSError:\n    import knobs",
    "pipeline/lib/deep/page.html": "",
    "pipeline/lib/deep/unused.html": "",
    "knobs.py": "",
    "pipeline/lib/unused.py": "",
}


@pytest.fixture
def code(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    digests = StudyCode(tmp_path).of_modules(["stages.go"])
    write_json(tmp_path / "out/plan/go.json", {"code": digests})
    return digests


def test_imports_are_followed_through_packages_functions_and_cycles(code):
    assert set(code) == set(FILES) - {name for name in FILES if "unused" in name}


def test_line_ends_do_not_count(code, tmp_path):
    file = tmp_path / "pipeline/lib/second.py"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert StudyCode(tmp_path).of_modules(["stages.go"]) == code


def test_code_edited_since_the_plan_is_refused_before_any_work(code, tmp_path):
    (tmp_path / "pipeline/lib/eager.py").write_text("# new")
    with pytest.raises(CalibrantError, match=r"eager\.py changed after"):
        Guard().read_plan("go", StagePlan)


@pytest.mark.parametrize("name", ["pipeline/lib/eager.py", "data.npz"])
def test_an_edit_during_the_work_is_refused(code, tmp_path, name):
    (tmp_path / "data.npz").write_text("old")
    (guard := Guard()).read_plan("go", StagePlan)
    guard.hold_content(tmp_path / "data.npz")
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes())
    guard.require_unchanged()
    (tmp_path / name).write_text("# new")
    with pytest.raises(CalibrantError, match=f"{name} changed while"):
        guard.require_unchanged()
