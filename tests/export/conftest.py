import pytest

from tests.support.exports import table_study


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    """A study of a table, with every calibrator. Only read it."""
    calibrators = ("ts", "svs", "sms", "platt", "isotonic")
    return table_study(tmp_path_factory.mktemp("clinic"), calibrators=calibrators, seeds=(0, 1))


@pytest.fixture
def calibrant(capsysbinary):
    """The command, in this process: its exit status, its output and its messages."""
    from calibrant.cli.commands import app

    def call(*arguments):
        status = app(list(map(str, arguments)), standalone_mode=False)
        return status or 0, *(each.decode() for each in capsysbinary.readouterr())

    return call
