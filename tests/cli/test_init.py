import pytest
import yaml

from calibrant.errors import CalibrantError
from calibrant.installation import TOP_LEVEL
from calibrant.study.new_study import create_study
from calibrant.study.presets import preset_params
from calibrant.study.template import COPIED
from tests.support.data_files import random_cifar, write_parquet
from tests.support.studies import ROOT, StudyFolder, run


@pytest.fixture
def data(tmp_path):
    for split, content in zip(("train", "test"), random_cifar(10), strict=True):
        write_parquet(tmp_path / "My: Data #1" / f"{split}.parquet", *content)
    return tmp_path / "My: Data #1"


def test_a_new_study_is_committed_and_keeps_the_presets_comments(tmp_path, data):
    options = ["--preset", "cifar10-small", "--data", data.name, "--ood", f"mine={data.name}"]
    run("calibrant", "init", "a study", *options, cwd=tmp_path)
    study = StudyFolder(tmp_path / "a study")
    text = (study.root / "params.yaml").read_text()
    params = yaml.safe_load(text)
    assert (params["data"]["name"], params["data"]["path"]) == ("cifar10", str(data))
    assert params["ood"] == {"mine": {"path": str(data)}}
    assert "# cross-entropy alone" in text
    assert study.run("git", "status", "--porcelain", "--ignored").text == ""
    files = study.run("git", "ls-files").text.split()
    assert len(files) <= 35
    assert {"README.md", "requirements.txt"} <= {*files}
    assert not [name for name in files if name.endswith(".py")]
    for setting in ("core.analytics", "core.check_update"):
        assert study.run("dvc", "config", "--project", setting).text.strip() == "false"


def test_other_data_does_not_inherit_the_name_and_sizes_of_the_digits(tmp_path, data):
    create_study(tmp_path / "study", "digits", str(data), [])
    section = yaml.safe_load((tmp_path / "study/params.yaml").read_text())["data"]
    assert (section["name"], section["held_out_classes"], section["train_size"]) == (
        "my_data_1",
        [],
        None,
    )


def test_a_question_about_the_data_is_printed_and_stops_only_the_run(tmp_path):
    (tmp_path / "a.csv").write_text("x,target,category\n" + "0.5,a,u\n0.7,b,v\n" * 10)
    made = run("calibrant", "init", "s", "--preset", "own-table", "--data", "a.csv", cwd=tmp_path)
    study = StudyFolder(tmp_path / "s")
    stopped = study.run("calibrant", "run", "--dry-run", check=False)
    assert stopped.status == 1
    for text in (made.text, stopped.text):
        assert "label_column: target     # the labels\n  data.label_column: category" in text
    study.set("data.label_column", "target")
    assert "2 classes: 'a', 'b'." in study.run("calibrant", "run", "--dry-run").text


def test_git_needs_no_identity(tmp_path, monkeypatch):
    for name in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        monkeypatch.delenv(f"GIT_{name}")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "absent"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    create_study(tmp_path / "study", "digits", None, [])
    assert run("git", "log", "--format=%an", cwd=tmp_path / "study").text == "Calibrant\n"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--preset", "cifar100small"], "Did you mean 'cifar100-small'"),
        (["--data", "My: Dta #1"], "Did you mean 'My: Data #1'"),
        (["--ood", "svhn"], "NAME=PATH"),
        (["--ood", "a=My: Data #1", "--ood", "a=My: Data #1"], "twice"),
        (["--ood", "a b=My: Data #1"], "cannot be a name"),
    ],
)
def test_a_refused_study_leaves_nothing(tmp_path, data, options, words):
    done = run("calibrant", "init", "study", *options, cwd=tmp_path, check=False)
    assert done.status == 1
    assert words in done.text
    assert not (tmp_path / "study").exists()


def test_a_folder_with_files_is_left_alone(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(CalibrantError, match="not an empty folder"):
        create_study(tmp_path, "digits", None, [])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_the_wheel_is_told_of_every_template_file():
    import tomllib

    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    assert set(build["targets"]["wheel"]["force-include"]) == {
        *COPIED,
        "dvc.yaml",
        "stages",
        "presets",
    }


def test_own_data_does_not_take_a_built_in_sets_name(tmp_path):
    (data := tmp_path / "cifar100").mkdir()
    params = preset_params(TOP_LEVEL / "presets", "own-images", str(data), [])
    assert "name: own_cifar100" in params
