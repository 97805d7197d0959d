"""What an image processor of transformers does to sizes and colours, found by trying it.

Its file does not say all: each class has defaults, and some have steps of their own.
"""

from typing import Any

import numpy as np
import transformers
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from calibrant.errors import CalibrantError
from calibrant.models._hugging_face import quietly
from calibrant.models._resizing import resize

TRIED_SIDE = 211  # which no model asks for, so it comes back only if nothing is resized
USUAL_SIDE = 224
DIGITS = 6


def read_processor(name: str, config: Any) -> dict[str, Any]:
    """`own_side`; `mean` and `std`, for RGB from 0 to 1; and `bgr`, if it turns the channels."""
    processor = quietly(name, _load)
    channels = getattr(getattr(config, "vision_config", config), "num_channels", 3)

    def processed(colour: Any) -> NDArray[np.float64]:
        image = Image.new("L" if channels == 1 else "RGB", (TRIED_SIDE, TRIED_SIDE), colour)
        return np.asarray(processor(image, return_tensors="np")["pixel_values"][0], np.float64)

    def colour(*levels: int) -> NDArray[np.float64]:
        pixels = processed(levels[:channels])
        return pixels[:, pixels.shape[1] // 2, pixels.shape[2] // 2]

    fault = f"params.yaml: model.pretrained: '{name}' prepares images in a way of its own"
    try:
        side, mixed = min(processed(0).shape[1:]), np.array([51, 102, 204][:channels])
        black, white, found = colour(0, 0, 0), colour(255, 255, 255), colour(*mixed.tolist())
        levels = 255 * (found - black) / (white - black)
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise CalibrantError(f"{fault} ({error}). Name another model.") from error
    steps = [s for s in (1, -1) if levels.ndim == 1 and np.allclose(levels[::s], mixed, atol=0.1)]
    if not steps:
        raise CalibrantError(f"{fault}, which is no scaling of each channel. Name another model.")
    std = 1 / (white - black)[:: steps[0]]
    measured = {"mean": -black[:: steps[0]] * std, "std": std}
    side = getattr(config, "image_size", USUAL_SIDE) if side == TRIED_SIDE else side
    return {
        "own_side": side,
        **{k: _exact(v, getattr(processor, f"image_{k}", None)) for k, v in measured.items()},
        **({"bgr": True} if steps[0] < 0 else {}),
    }


def as_processed(images: Tensor, preprocessing: dict[str, Any]) -> Tensor:
    """Standardised images (m, C, H, W), at the model's size and in its order of channels."""
    images = images.flip(1) if preprocessing.get("bgr") else images
    return resize(images, (preprocessing["side"],) * 2)


def _load(source: str) -> Any:
    return transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)


def _exact(measured: NDArray[np.float64], declared: Any) -> list[float]:
    """The processor's own numbers, where they are all that it uses."""
    if np.shape(declared) == measured.shape and np.allclose(declared, measured, atol=1e-5):
        return list(declared)
    return [float(f"{each:.{DIGITS}g}") + 0.0 for each in measured.round(DIGITS + 3)]
