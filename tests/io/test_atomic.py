import ast
import os

import numpy as np
import pytest

from calibrant.io.storage.atomic import atomically, copy
from calibrant.io.storage.files import write_arrays, write_json, write_text
from tests.support.full_disk import full_from
from tests.support.studies import ROOT

WRITERS = {
    "text": lambda path: write_text(path, "new"),
    "json": lambda path: write_json(path, {"new": 1}),
    "arrays": lambda path: write_arrays(path, {"new": np.zeros(3)}),
    "copy": lambda path: copy(ROOT / "LICENSE", path),
}
WRITING = {"write_text", "write_bytes", "savefig", "savez", "copyfile", "copytree", "save_file"}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_full_disk_leaves_the_earlier_file(tmp_path, write):
    (file := tmp_path / "file").write_text("earlier")
    file.chmod(0o640)
    with full_from(tmp_path, 1), pytest.raises(OSError, match="No space"):
        write(file)
    assert (file.read_text(), [*tmp_path.iterdir()]) == ("earlier", [file])
    write(file)
    assert file.read_bytes() != b"earlier"
    assert file.stat().st_mode & 0o777 == 0o640


def test_what_a_killed_export_of_the_last_release_left_is_removed(tmp_path):
    dead, running, others = (
        ".model.99999999.partial",
        f".model.{os.getppid()}.partial",
        ".x.1.partial",
    )
    for name in (dead, running, others):
        (tmp_path / name / "seed-0").mkdir(parents=True)
    with atomically(tmp_path / "model") as partial:
        partial.mkdir()
    assert {each.name for each in tmp_path.iterdir()} == {"model", running, others}


def unguarded_writes(node):
    if isinstance(node, ast.With) and "atomically(" in "".join(map(ast.unparse, node.items)):
        return
    if isinstance(node, ast.Call) and "atomically(" not in ast.unparse(node.func):
        name = node.func.attr if isinstance(node.func, ast.Attribute) else None
        modes = {each.value for each in node.args if isinstance(each, ast.Constant)}
        into_memory = any("BytesIO()" in ast.unparse(each) for each in node.args)
        if (name in WRITING and not into_memory) or modes & {"w", "wb", "w+", "x", "xb"}:
            yield node
    for child in ast.iter_child_nodes(node):
        yield from unguarded_writes(child)


def test_every_file_is_written_atomically():
    found = [
        (file.name, ast.unparse(call.func))
        for file in [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("stages/*.py")]
        for call in unguarded_writes(ast.parse(file.read_bytes()))
    ]
    assert found == []
