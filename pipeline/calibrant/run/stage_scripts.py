"""Starting the script of a stage, which lies in `stages/` of the running Calibrant."""

import runpy
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.installation import TOP_LEVEL
from calibrant.messages import nearest

FOLDER = TOP_LEVEL / "stages"


def run_stage_script(name: str, arguments: list[str]) -> None:
    """Run it in this process, as `python -m stages.NAME` does in a checkout."""
    names = [file.stem for file in FOLDER.glob("[a-z]*.py")]
    if name not in names:
        raise CalibrantError(f"there is no stage '{name}'. {nearest(name, names)}")
    if not Path("params.yaml").is_file():
        raise CalibrantError("a stage runs in a study's own folder. Start it with `dvc repro`.")
    # By its path, since a study may have a folder `stages` for its user's own.
    spec = spec_from_file_location("stages", FOLDER / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules["stages"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["stages"])
    sys.argv[1:] = arguments
    runpy.run_module(f"stages.{name}", run_name="__main__")
