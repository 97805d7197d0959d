"""Making a new study's params.yaml from a preset, with the user's data and its comments kept."""

import io
import re
from pathlib import Path

from ruamel.yaml.comments import CommentedMap

from calibrant.data.reading import OFFLINE
from calibrant.data.sources.source_files import BUILT_IN
from calibrant.errors import CalibrantError
from calibrant.io.storage.yaml_file import editor
from calibrant.messages import nearest, nearest_path

DEFAULT_PRESET = "digits"
# By what the data holds: that in words, and the preset that suits it.
FOR_OWN_DATA = {
    "image": ("images", "own-images-frozen"),
    "text": ("texts", "own-text-frozen"),
    "point": ("numbers or categories", "own-table"),
}


def suitable_preset(data: str) -> tuple[str, str]:
    """What the data holds, in words, and the preset that suits it."""
    # Imported here, since its readers take a moment to load.
    from calibrant.data.sources.modality import modality_of

    return FOR_OWN_DATA[modality_of(_existing(data, "--data"))]


def preset_params(presets: Path, name: str, data: str | None, ood: list[str]) -> str:
    available = {path.stem: path for path in presets.glob("*.yaml")}
    if name not in available:
        raise CalibrantError(f"--preset: there is no '{name}'. {nearest(name, available)}")
    text = available[name].read_text(encoding="utf-8")
    if data is None and re.search(r"data/sources/(own|imagenet)\.yaml", text):
        raise CalibrantError(f"the preset {name} has no data of its own. Give it --data PATH.")
    if data is None and not ood:
        return text
    yaml = editor()
    params = yaml.load(text)
    if data is not None:
        _set_data(params["data"], _existing(data, "--data"))
    if ood:
        params["ood"] = _ood_sets(ood, params["ood"])
    written = io.StringIO()
    yaml.dump(params, written)
    return written.getvalue()


def _set_data(section: CommentedMap, path: Path) -> None:
    section["path"] = str(path)
    if section["name"] == "digits":
        # The digits have no local copy, so this is other data, and their sizes do not apply to it.
        section.update(held_out_classes=[], validation_size=0.1, train_size=None)
    if section["name"] in ("digits", "own"):
        name = re.sub(r"[^a-z0-9]+", "_", path.stem.lower()).strip("_")[:64] or "data"
        # A built-in set's name would bring that set's classes and splits with it.
        section["name"] = f"own_{name}" if name in (*BUILT_IN, *OFFLINE) else name


def _ood_sets(options: list[str], replaced: CommentedMap) -> CommentedMap:
    sets = CommentedMap()
    for option in options:
        name, _, path = option.partition("=")
        if not name or not path:
            raise CalibrantError(f"--ood takes NAME=PATH, as in svhn=data/svhn, not '{option}'.")
        if name in sets:
            raise CalibrantError(f"--ood names {name} twice. Give each set its own name.")
        # An entry that the preset has too keeps its comments.
        sets[name] = replaced.get(name, CommentedMap())
        sets[name]["path"] = str(_existing(path, f"--ood {name}"))
    return sets


def _existing(text: str, option: str) -> Path:
    """Check a path and make it absolute, so that it also holds in a queued experiment."""
    path = Path(text).expanduser()
    if not text or not path.exists():
        raise CalibrantError(
            f"{option}: '{path}' does not exist. {nearest_path(Path(), str(path))}"
        )
    if "${" in str(path.resolve()):
        raise CalibrantError(f"{option}: DVC reads '${{' in '{path}' as a variable. Rename it.")
    return path.resolve()
