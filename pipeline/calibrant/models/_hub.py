"""One message for whatever goes wrong in fetching or opening a pretrained model."""

from collections.abc import Iterator
from contextlib import contextmanager

from calibrant.errors import CalibrantError


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub, its HTTP client and each file format have their own.
        cause = str(error).strip().partition("\n")[0]
        raise CalibrantError(
            f"params.yaml: model.pretrained: '{name}' could not be loaded ({cause}). Check the "
            "name and the network, or fetch the model elsewhere and give the path of its folder."
        ) from error
