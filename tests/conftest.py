import os
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from tests.support.studies import ROOT, StudyFolder

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_NO_ANALYTICS", "1")
        patch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("dvc-site")))
        patch.setenv("CALIBRANT_DOWNLOADS", str(tmp_path_factory.mktemp("downloads")))
        patch.setenv(
            "PATH", os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        )
        patch.setenv("no_proxy", "127.0.0.1")
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "Calibrant tests")
            patch.setenv(f"GIT_{role}_EMAIL", "tests@localhost")
        patch.delenv("CALIBRANT_DEVICE", raising=False)
        yield


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    import torch

    from calibrant.machine.devices import use_device

    return use_device() if request.param == "cuda" else torch.device("cpu")


@pytest.fixture
def calibrant(capsysbinary):
    """The command, in this process: its exit status, its output and its messages."""
    from calibrant.cli.commands import app

    def call(*arguments):
        status = app(list(map(str, arguments)), standalone_mode=False)
        return status or 0, *(each.decode() for each in capsysbinary.readouterr())

    return call


@pytest.fixture(scope="session")
def reference_data():
    """Real CIFAR, SVHN and published predictions, which are not part of the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data is not beside the checkout, in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def _unedited_study(tmp_path_factory):
    return StudyFolder.create(tmp_path_factory.mktemp("unedited") / "study")


@pytest.fixture
def new_study(_unedited_study, tmp_path):
    """A small study in which nothing has run."""
    return _unedited_study.copy(tmp_path / "study")


def _finished(name, create, tmp_path_factory):
    """A study after `dvc repro` and a commit, made once for all workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with FileLock(base / f"{name}.lock"):
        if not (base / name).exists():
            study = create(tmp_path_factory.mktemp("building") / "study")
            imports = study.root.parent / "imports"
            (study.root.parent / "first-run.log").write_text(study.repro(imports_into=imports).text)
            study.commit()
            study.root.parent.rename(base / name)
    return StudyFolder(base / name / "study")


@pytest.fixture(scope="session")
def finished_study(tmp_path_factory):
    """A small study that has run. Only read it."""
    return _finished("finished", StudyFolder.create, tmp_path_factory)


@pytest.fixture
def study(finished_study, tmp_path):
    """A copy of the finished study, DVC's cache included."""
    return finished_study.copy(tmp_path / "study")


@pytest.fixture(scope="session")
def finished_checkout(tmp_path_factory):
    """The same study in a checkout, where the library can be edited. Only read it."""
    return _finished("checkout", StudyFolder.checkout, tmp_path_factory)


@pytest.fixture
def checkout(finished_checkout, tmp_path):
    return finished_checkout.copy(tmp_path / "checkout")
