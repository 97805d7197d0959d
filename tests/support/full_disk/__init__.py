"""A disk that fills at a chosen moment, for this process and for all that it starts."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.full_disk import sitecustomize


@contextmanager
def full_from(folder, moment=None):
    """From the `moment`th file that is opened for writing in `folder`, every write there fails.

    It yields a function that says how many have been opened.
    """
    with tempfile.NamedTemporaryFile() as counter, pytest.MonkeyPatch.context() as patch:
        patch.setenv("FULL_DISK", f"{moment or 10**9}:{counter.name}:{folder.resolve()}")
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        sitecustomize.install(patch.setattr)
        yield lambda: Path(counter.name).stat().st_size
