"""DVC hashes what a stage depends on when the stage has ended."""

import pytest

pytestmark = pytest.mark.slow

# The stage's own last lines stand for a user who edits at that moment.
MEANWHILE = """
import calibrant.io.storage.files as files
import calibrant.io.storage.npz as npz

def edit_then(write):
    def wrapped(*arguments):
        with open({path!r}, "a") as file:
            file.write("\\n")
        write(*arguments)
    return wrapped

if "stages.{stage}" in sys.orig_argv:
    files.write_text, npz.write_npz = edit_then(files.write_text), edit_then(npz.write_npz)
"""


def edit_during(study, stage, path):
    script = stage.partition("_")[0]
    study.append("stages/__init__.py", MEANWHILE.format(stage=script, path=path))
    if stage != "plan":
        study.repro("plan")


@pytest.mark.parametrize(
    ("stage", "path"),
    [
        ("plan", "params.yaml"),
        ("plan", "pipeline/calibrant/methods/per.py"),
        ("download_ood@noise", "data/noise.parquet"),
        ("select", "pipeline/calibrant/analysis/selection.py"),
        ("select", "stages/select.py"),
    ],
)
def test_a_stage_whose_input_changes_under_it_is_not_recorded(checkout, stage, path):
    edit_during(checkout, stage, path)
    locked = (checkout.root / "dvc.lock").read_text()
    done = checkout.repro("--single-item", stage, check=False)
    assert f"error: {path} changed while this stage ran" in done.text
    assert (checkout.root / "dvc.lock").read_text() == locked


def test_an_edit_of_code_that_the_stage_does_not_run_is_no_fault(checkout):
    edit_during(checkout, "select", "pipeline/calibrant/methods/per.py")
    assert checkout.repro("--single-item", "select").ran == {"select"}
