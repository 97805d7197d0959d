"""Messages for a fault in a plug-in, such as a user's method. Each names the file and the line."""

import inspect
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError, explain

MOST_CALLERS = 3


def plugin_fault(function: Callable[..., Any], problem: str) -> CalibrantError:
    """An error in what a plug-in's function did, which names the function's file and line."""
    code = inspect.unwrap(function).__code__
    place = f"{short_path(code.co_filename)}, line {code.co_firstlineno}"
    return CalibrantError(f"{place}: `{code.co_name}` {problem}.")


def wrong_result(function: Callable[..., Any], wanted: str, result: Any) -> CalibrantError:
    shape = getattr(result, "shape", None)
    found = type(result).__name__ if shape is None else f"the shape {tuple(shape)}"
    return plugin_fault(function, f"must return {wanted}, and returned {found}")


@contextmanager
def naming_faults_of(files: Iterable[Path]) -> Iterator[None]:
    """Within it, an error that comes from one of these files ends in a message."""
    try:
        yield
    except Exception as error:
        if located := fault_in_own_files(error, files):
            raise CalibrantError(located) from error
        raise


def fault_in_own_files(error: Exception, files: Iterable[Path]) -> str | None:
    """The error with each line of the user's own files that led to it, or None if none did."""
    if explain(error) and not isinstance(error, FileNotFoundError):
        return None  # It has a message of its own, such as that the memory is full.
    own = {str(file) for file in files}
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in own]
    cause = str(error).strip().partition("\n")[0]
    if isinstance(error, SyntaxError) and error.filename in own:
        return f"{short_path(error.filename)}, line {error.lineno}: {error.msg}."
    if not frames:
        return None
    *callers, last = frames
    lines = [f"{short_path(last.filename)}, line {last.lineno}: {type(error).__name__}: {cause}"]
    lines.append(f"    {last.line}")
    for frame in reversed(callers[-MOST_CALLERS:]):
        lines.append(f"  called from {short_path(frame.filename)}, line {frame.lineno}")
    return "\n".join(lines)


def short_path(file: str) -> str:
    path = Path(file)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
