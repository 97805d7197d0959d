"""What import-linter cannot hold: the rest of the library knows no method or model by name."""

import ast
import re

from tests.support.studies import ROOT

LIBRARY = ROOT / "pipeline/calibrant"
# A metric, a recipe key and a library have these names too.
OTHER_MEANINGS = {"logit_norm", "mixup", "timm"}


def test_no_method_or_model_is_named_outside_its_package():
    names = {f.stem for p in ("methods", "models") for f in LIBRARY.glob(f"{p}/[a-z]*.py")}
    named = re.compile(rf"\b({'|'.join(names - OTHER_MEANINGS - {'per', 'due'})})\b|^(per|due)\b")
    found = [
        f"{file.relative_to(ROOT)}: {node.value[:60]!r}"
        for file in [*LIBRARY.rglob("*.py"), *ROOT.glob("stages/*.py")]
        # calibrant.nn is those methods' public face, and a release says which of them changed.
        if file.parent.name not in ("methods", "models") and file.stem not in ("nn", "releases")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Constant) and named.search(str(node.value))
    ]
    assert found == []
