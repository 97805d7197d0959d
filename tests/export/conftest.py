import pytest

from tests.support.exports import table_study


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    """A study of a table, with every calibrator. Only read it."""
    calibrators = ("ts", "svs", "sms", "platt", "isotonic")
    return table_study(tmp_path_factory.mktemp("clinic"), calibrators=calibrators, seeds=(0, 1))
