"""On PYTHONPATH, this makes each stage log the modules that it really imported."""

import atexit
import json
import os
import sys
from pathlib import Path

ARGUMENTS = sys.orig_argv[1:]
when_saved = []


def _files():
    files = {
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    }
    here = Path.cwd()
    paths = [Path(file) for file in files if isinstance(file, str) and Path(file).is_absolute()]
    return {str(path.relative_to(here)) for path in paths if path.is_relative_to(here)}


def _watch(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("/result"):
        when_saved.append(_files())


def _log():
    files = when_saved[0] if when_saved else _files()
    entry = {
        "command": " ".join(["python", *ARGUMENTS]),
        "files": sorted(files),
        "after_the_model": sorted(_files() - files),
        "library": os.path.relpath(sys.modules["calibrant"].__file__),
        "torch": "torch" in sys.modules,
    }
    Path(os.environ["IMPORT_LOG"], f"{os.getpid()}.json").write_text(json.dumps(entry))


STAGE = " ".join(ARGUMENTS).replace("-m calibrant stage ", "-m stages.")
if STAGE.startswith("-m stages."):
    atexit.register(_log)
    if STAGE.startswith("-m stages.train"):
        sys.addaudithook(_watch)
