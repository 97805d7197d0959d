"""On PYTHONPATH, this makes each stage log the modules that it really imported."""

import atexit
import json
import os
import sys
from pathlib import Path


def _log():
    arguments = sys.orig_argv[1:]
    if arguments[:1] == ["-m"] and arguments[1].startswith("stages."):
        files = {
            getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
        }
        here = Path.cwd()
        paths = [Path(file) for file in files if isinstance(file, str) and Path(file).is_absolute()]
        entry = {
            "command": " ".join(["python", *arguments]),
            "files": [str(path.relative_to(here)) for path in paths if path.is_relative_to(here)],
            "library": str(Path(sys.modules["calibrant"].__file__).relative_to(here)),
            "torch": "torch" in sys.modules,
        }
        Path(os.environ["IMPORT_LOG"], f"{os.getpid()}.json").write_text(json.dumps(entry))


atexit.register(_log)
