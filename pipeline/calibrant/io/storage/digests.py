"""Digests of files: those that plans hold, and those that DVC records in dvc.lock."""

import ast
import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

MESSAGE_FUNCTIONS = ("print", "warn")
MARK = "wording"  # the function of messages.py


def has_digest(path: Path, digest: str | None) -> bool:
    """Whether a file of code is still the one that a plan has either kind of digest of."""
    if not path.is_file():
        return False
    content = path.read_bytes()
    return digest == text_digest(content) or digest == computation_digest(path.name, content)


def computation_digest(name: str, content: bytes) -> str:
    """The digest by which a file counts in a model. Python counts without its messages' wording."""
    source = content.replace(b"\r\n", b"\n")
    return text_digest(without_messages(source) if name.endswith(".py") else source)


@cache
def without_messages(source: bytes) -> bytes:
    """Python source with the arguments of `raise`, `print`, `warn` and `wording` cut out."""
    if not any(word.encode() in source for word in ("raise", MARK, *MESSAGE_FUNCTIONS)):
        return source
    try:
        messages = list(_messages(ast.parse(source)))
    except (SyntaxError, ValueError):
        return source
    lines = source.splitlines(keepends=True)
    # From the last to the first, so that the positions of the others still hold.
    for call in sorted(messages, key=lambda call: (call.lineno, call.col_offset), reverse=True):
        first, last = call.lineno - 1, (call.end_lineno or call.lineno) - 1
        before, after = lines[first][: call.col_offset], lines[last][call.end_col_offset :]
        lines[first : last + 1] = [before + ast.unparse(call.func).encode() + b"()" + after]
    return b"".join(lines)


def _messages(node: ast.AST) -> Iterator[ast.Call]:
    if call := _message(node):
        yield call
        return
    for child in ast.iter_child_nodes(node):
        yield from _messages(child)


def _message(node: ast.AST) -> ast.Call | None:
    """The call that makes an exception, or shows or marks literal text, if this node is one."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == MARK:
        return node
    if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        return node.exc
    if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)):
        return None
    call = node.value
    shows = isinstance(call.func, ast.Name) and call.func.id in MESSAGE_FUNCTIONS
    is_text = all(isinstance(each, ast.Constant | ast.JoinedStr) for each in call.args)
    goes_to_a_file = any(keyword.arg == "file" for keyword in call.keywords)
    return call if shows and is_text and not goes_to_a_file else None


def text_digest(content: bytes) -> str:
    """A digest that is the same whichever line ends git checked the file out with."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def content_digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(file: str | Path) -> tuple[int, int] | None:
    """A file's size and time of last change, or None if it is gone."""
    with suppress(OSError):
        status = Path(file).stat()
        return status.st_size, status.st_mtime_ns
    return None


def dvc_digest(content: bytes) -> str:
    """The digest that dvc.lock records of a file with this content."""
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def dvc_file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, partial(hashlib.md5, usedforsecurity=False)).hexdigest()


def dvc_listing(folder: Path) -> bytes:
    """The list of files that DVC stores for a folder. dvc.lock records the digest of that list."""
    names = sorted(f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file())
    return json.dumps([{"md5": dvc_file_digest(folder / n), "relpath": n} for n in names]).encode()
