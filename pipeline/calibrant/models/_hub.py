"""Fetching and opening a pretrained model, with one message for whatever goes wrong."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from calibrant.errors import CalibrantError, SettingError

Loaded = TypeVar("Loaded")


def cache_first(name: str, load: Callable[[str], Loaded], needs: str = "config.json") -> Loaded:
    """Call `load` on the model's folder in the hub's cache, and on `name` only if that fails.

    Given a name, the libraries first ask the hub, which takes minutes on a node with no network.
    The cache holds only the files that were asked for so far, and a library may quietly use its
    defaults in place of one that is missing. So the folder is used only if it has the file `needs`.
    """
    with suppress(Exception):  # Each library has its own exception for a missing file.
        if folder := cached_folder(name, needs):
            return load(str(folder))
    with loading(name):
        return load(name)


def cached_folder(name: str, file: str = "config.json") -> Path | None:
    """The folder of a model in the hub's cache, if it holds that file."""
    found = None if Path(name).is_dir() else try_to_load_from_cache(name, file)
    return Path(found).parent if isinstance(found, str) else None


def model_file(source: str, name: str) -> Path:
    """The path of a model's file. `source` is a folder, or a name on the hub to download from."""
    return Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Report any failure inside as a problem with `model.pretrained`."""
    try:
        yield
    except CalibrantError:
        raise
    except Exception as error:  # The hub, its HTTP client and each file format have their own.
        cause = str(error).strip().partition("\n")[0]
        raise SettingError(
            "model.pretrained",
            f"'{name}' could not be loaded ({cause}). Check the name and the network, or fetch "
            "the model elsewhere and give the path of its folder.",
        ) from error
