"""Fetching and opening a pretrained model, with one message for whatever goes wrong."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)

from calibrant.errors import CalibrantError, SettingError

Loaded = TypeVar("Loaded")
SECONDS_TO_CONNECT = 10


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
        _require_a_network(name, needs)
        return load(name)


def _require_a_network(name: str, file: str) -> None:
    """Ask the hub once, and raise if it cannot be reached. The libraries would long retry."""
    if Path(name).is_dir() or constants.HF_HUB_OFFLINE:
        return
    try:
        get_hf_file_metadata(hf_hub_url(name, file), timeout=SECONDS_TO_CONNECT)
    except Exception as error:
        # The HTTP client differs between releases of the hub's library, and these names do not.
        if type(error).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
            raise SettingError(
                "model.pretrained",
                f"'{name}' is not in the cache, and there is no network to {constants.ENDPOINT}. "
                f"On a machine that has one and shares {constants.HF_HUB_CACHE}, run "
                f"`hf download {name}`. Or give the path of the model's folder.",
            ) from error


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
