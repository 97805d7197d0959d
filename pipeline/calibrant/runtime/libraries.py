"""The libraries whose versions can change what a model learns."""

from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version

TRAINING_LIBRARIES = ("torch", "torchvision", "timm", "transformers", "tokenizers", "gpytorch")


def installed_version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None


def versions(modules: Iterable[str]) -> dict[str, str | None]:
    return {name: installed_version(name) for name in sorted({m.split(".")[0] for m in modules})}
