"""Measures how an image processor of transformers resizes and standardises images.

The processor's own file does not say everything: each class has defaults, and some have steps of
their own. So it is run on images of one colour, and the mean and std are read off its output.
"""

from typing import Any

import numpy as np
import transformers
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from calibrant.errors import SettingError
from calibrant.messages import wording
from calibrant.models._hugging_face import quietly
from calibrant.models._resizing import resize

# No model asks for this side, so it comes back only from a processor that does not resize.
TRIED_SIDE = 211
# A colour whose channels all differ, to show the order in which they come out.
TRIED_COLOUR = (51, 102, 204)
USUAL_SIDE = 224
DIGITS = 6


def read_processor(name: str, config: Any) -> dict[str, Any]:
    """The preprocessing that the model `name` was trained with.

    `own_side` is its images' size, and `mean` and `std` are for RGB values from 0 to 1. `bgr` is
    present if the processor reverses the channels.
    """
    processor = quietly(name, _load)
    channels = getattr(getattr(config, "vision_config", config), "num_channels", 3)

    def processed(colour: Any) -> NDArray[np.float64]:
        image = Image.new("L" if channels == 1 else "RGB", (TRIED_SIDE, TRIED_SIDE), colour)
        return np.asarray(processor(image, return_tensors="np")["pixel_values"][0], np.float64)

    def centre_pixel(colour: tuple[int, ...]) -> NDArray[np.float64]:
        pixels = processed(colour[:channels])
        return pixels[:, pixels.shape[1] // 2, pixels.shape[2] // 2]

    def is_tried_colour(levels: NDArray[np.float64]) -> bool:
        return levels.ndim == 1 and np.allclose(levels, TRIED_COLOUR[:channels], atol=0.1)

    unusual = wording(f"'{name}' prepares images in a way of its own")
    try:
        side = min(processed(0).shape[1:])
        black, white = centre_pixel((0, 0, 0)), centre_pixel((255, 255, 255))
        # If each channel is only scaled and shifted, this undoes it.
        levels = 255 * (centre_pixel(TRIED_COLOUR) - black) / (white - black)
    except (IndexError, KeyError, TypeError, ValueError) as error:
        problem = wording(f"{unusual} ({error}). Name another model.")
        raise SettingError("model.pretrained", problem) from error

    is_reversed = not is_tried_colour(levels)
    if is_reversed:
        if not is_tried_colour(levels[::-1]):
            problem = wording(
                f"{unusual}, which is no scaling of each channel. Name another model."
            )
            raise SettingError("model.pretrained", problem)
        black, white = black[::-1], white[::-1]
    if side == TRIED_SIDE:
        side = getattr(config, "image_size", USUAL_SIDE)
    std = 1 / (white - black)
    found = {
        "own_side": side,
        "mean": _exact(-black * std, getattr(processor, "image_mean", None)),
        "std": _exact(std, getattr(processor, "image_std", None)),
    }
    if is_reversed:
        found["bgr"] = True
    return found


def as_processed(images: Tensor, preprocessing: dict[str, Any]) -> Tensor:
    """Bring standardised images (m, C, H, W) to the model's size and its order of channels."""
    if preprocessing.get("bgr"):
        images = images.flip(1)
    side = preprocessing["side"]
    return resize(images, (side, side))


def _load(source: str) -> Any:
    return transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)


def _exact(measured: NDArray[np.float64], declared: Any) -> list[float]:
    """The numbers that the processor declares if they match, or else the measured ones, rounded."""
    if np.shape(declared) == measured.shape and np.allclose(declared, measured, atol=1e-5):
        return list(declared)
    # Adding 0.0 turns −0.0 into 0.0.
    return [float(f"{each:.{DIGITS}g}") + 0.0 for each in measured.round(DIGITS + 3)]
