"""Fetching and opening a pretrained model, with one message for whatever goes wrong."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from calibrant.errors import CalibrantError

Loaded = TypeVar("Loaded")


def cache_first(name: str, load: Callable[[str], Loaded]) -> Loaded:
    """`load` gets the hub's cached folder, and the name itself only if that lacks something.

    Given a name, the libraries first ask the hub, which takes minutes on a node with no network.
    """
    with suppress(Exception):  # Each library has its own for a missing file.
        file = None if Path(name).is_dir() else try_to_load_from_cache(name, "config.json")
        if isinstance(file, str):
            return load(str(Path(file).parent))
    with loading(name):
        return load(name)


def model_file(source: str, name: str) -> Path:
    """Of a folder, or of a name on the hub."""
    return Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except CalibrantError:
        raise
    except Exception as error:  # The hub, its HTTP client and each file format have their own.
        cause = str(error).strip().partition("\n")[0]
        raise CalibrantError(
            f"params.yaml: model.pretrained: '{name}' could not be loaded ({cause}). Check the "
            "name and the network, or fetch the model elsewhere and give the path of its folder."
        ) from error
