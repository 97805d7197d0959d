"""A study's scratch folder, and the locks by which processes take turns at work within it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

# DVC neither tracks nor deletes this folder. All that is in it can be made again.
SCRATCH = Path("out/scratch")


def lock_of(folder: Path) -> FileLock:
    """The lock lies beside the folder, so that the folder can be deleted while it is held."""
    return FileLock(folder.with_suffix(".lock"))


@contextmanager
def taking_turns(folder: Path, other: str) -> Iterator[None]:
    """Hold the folder's lock. If it is taken, say that this process waits for `other`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = lock_of(folder)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print(f"Waiting for {other}.", flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
