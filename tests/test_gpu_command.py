"""`make test-gpu`, on the CPU."""

import os
import sys

import pytest

from tests.gpu.__main__ import ALONE, SIDE_BY_SIDE, page, run_part
from tests.support.studies import ROOT, run
from tests.support.training import EVERY_METHOD

pytestmark = pytest.mark.slow


def test_it_passes_without_dvc(tmp_path):
    (tmp_path / "dvc.py").write_text("raise ImportError('there is no DVC here')")
    options = f"OPTIONS=--cpu --output {tmp_path / 'results.md'}"
    environment = {"PYTHONPATH": str(tmp_path)}
    run("make", "test-gpu", options, f"PYTHON={sys.executable}", cwd=ROOT, env=environment)
    text = (tmp_path / "results.md").read_text()
    assert text.count(" 0 FAILED") == len(SIDE_BY_SIDE | ALONE)
    assert all(f"`test_a_method[{name}]`: ok" in text for name in EVERY_METHOD)
    assert "times the usual loop" in text


@pytest.mark.parametrize(
    ("fault", "words"),
    [("assert 1 == 2", "assert 1 == 2"), ("os.abort()", "broke off"), ("time.sleep(99)", "limit")],
)
def test_a_failure_is_written_down_and_ends_only_its_part(tmp_path, fault, words):
    (file := tmp_path / "check.py").write_text(f"import os, time\ndef test_it(): {fault}\n")
    results = run_part([str(file)], dict(os.environ), 5 if "sleep" in fault else 120)
    assert words in page("", {"Part": results}, 0).partition("1 FAILED")[2]
