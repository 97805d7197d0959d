"""The lowest version of each library that pyproject.toml allows."""

import os
import shutil
import sys

import pytest

from tests.support.studies import ROOT, run

pytestmark = pytest.mark.slow
TEST_TOOLS = ["pytest>=8.3", "pytest-xdist>=3.6", "hypothesis>=6.120", "pandas>=2.2.3"]
# Between them, these use every dependency, above all where its releases differ.
TESTS = [
    "tests/io/test_delimited.py",
    "tests/data/test_text_readers.py",
    "tests/data/test_download.py",
    "tests/solved/test_solvers.py",
    "tests/posthoc/test_head_detectors.py::test_they_cope_with_awkward_features",
    "tests/training/test_backbone_features.py",
    "tests/training/test_cached_models.py",
    "tests/training/test_resuming.py::test_a_resumed_run_equals_an_uninterrupted_one",
    "tests/export/test_onnx.py::test_a_calibrator_and_a_detector_that_read_the_head",
    "tests/export/test_onnx.py::test_a_solved_model_reads_raw_columns[trees+ts]",
    "tests/export/test_onnx.py::test_a_solved_head_holds_its_backbone[discriminant]",
    "tests/run/test_slurm_polling.py",
    "tests/run/test_parallel.py::test_a_parallel_run_gives_the_serial_ones_results",
    "tests/cli/test_init.py::test_a_new_study_is_committed_and_keeps_the_presets_comments",
]


def test_they_pass(tmp_path):
    uv, python = (sys.executable, "-m", "uv"), tmp_path / "env/bin/python"
    run(*uv, "venv", "--python", sys.executable, tmp_path / "env", cwd=tmp_path)
    options = "--python", python, "--resolution", "lowest-direct"
    wanted = "--editable", f"{ROOT}[onnx]", *TEST_TOOLS
    run(*uv, "pip", "install", *options, *wanted, cwd=tmp_path)
    unset = [f"--unset={name}" for name in os.environ if name.startswith("PYTEST_")]
    inner = "-q", "-p", "no:cacheprovider", "--tb=short", f"--basetemp={tmp_path / 'tests'}"
    run("env", *unset, python, "-m", "pytest", *inner, *TESTS, cwd=ROOT)
    # It takes gigabytes, and pytest keeps its folders.
    shutil.rmtree(tmp_path / "env")
