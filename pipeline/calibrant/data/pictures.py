"""Decodes images of any size and mode to one shape.

Training and `predict` share this code, so a model sees an image in use as it would in training.
"""

import io
import os
import tempfile
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from calibrant.errors import CalibrantError
from calibrant.io.storage.lazy_rows import Indices, LazyRows

Shape = tuple[int, ...]  # height, width, channels
MOST_PIXELS = 80_000_000
LARGEST_SIDE_KEPT = 1024
DEFAULT_SIDE = 224
# Not every format that Pillow knows: for some, it would start another program.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "JPEG2000", "AVIF", "TGA")
GREY_MODES = ("1", "L", "LA", "I;16", "I;16L", "I;16B")
QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap the sides
MOST_THREADS = 8
SKETCH_SIDE = 32


@dataclass(frozen=True, slots=True)
class Picture:
    """An image that is not decoded yet. `source` is a path, or a function that gives it."""

    place: str
    source: str | Callable[[], bytes | NDArray[np.uint8] | Image.Image]
    shape: Shape

    @classmethod
    def of(cls, place: str, source: str | Callable[[], bytes]) -> "Picture":
        """Find the image's upright size, reading only its header."""
        with _opened(place, source) as image:
            width, height = image.size
            # A PNG would be decoded in the search for EXIF data that it does not have.
            # A TIFF's size is upright already.
            has_exif = image.format not in ("PNG", "TIFF") or "exif" in image.info
            if has_exif and image.getexif().get(ExifTags.Base.Orientation) in QUARTER_TURNS:
                width, height = height, width
            return cls(place, source, (height, width, 1 if image.mode in GREY_MODES else 3))

    def pixels(self, shape: Shape) -> NDArray[np.uint8]:
        with _opened(self.place, self.source) as image:
            return fit(ImageOps.exif_transpose(image), shape)


def is_image(path: str) -> bool:
    try:
        with Image.open(path, formats=FORMATS):
            return True
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


def sketch(file: Path) -> tuple[tuple[int, int], NDArray[np.uint8]]:
    """Return an image's size, and a small RGB version of it that has only the image's colours."""
    with _opened(str(file), str(file)) as image:
        size = image.size
        # A JPEG is decoded much faster at a fraction of its size.
        image.draft(None, (SKETCH_SIDE, SKETCH_SIDE))
        small = image.resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.NEAREST)
        return size, fit(small, (SKETCH_SIDE, SKETCH_SIDE, 3))


def fit(image: Image.Image, shape: Shape) -> NDArray[np.uint8]:
    """Resize and convert an image, cutting nothing off. What is transparent becomes white."""
    height, width, channels = shape
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) / 257).round().astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    image = image.convert("L" if channels == 1 else "RGB")
    return np.atleast_3d(np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)))


def common_shape(pictures: Sequence[Picture], side: int | None, keep_large: bool) -> Shape:
    """Choose one shape, grey only if all are. Without a `side`, one moderate size is kept."""
    sizes = {each.shape[:2] for each in pictures}
    channels = max(each.shape[2] for each in pictures)
    if side is None and len(sizes) == 1 and (keep_large or max(max(sizes)) <= LARGEST_SIDE_KEPT):
        return *sizes.pop(), channels
    return side or DEFAULT_SIDE, side or DEFAULT_SIDE, channels


def decoded(pictures: Sequence[Picture], shape: Shape) -> LazyRows:
    """Return the images as an array that decodes each row only when it is read."""

    def read(rows: Indices) -> NDArray[np.uint8]:
        images = np.empty((len(rows), *shape), dtype=np.uint8)

        def decode(start: int) -> None:
            for index in range(start, len(rows), threads):
                images[index] = pictures[rows[index]].pixels(shape)

        # Pillow lets go of the interpreter while it decodes, which pays for large images only.
        large = len(rows) > 0 and pictures[rows[0]].shape[0] > 64
        threads = min(os.cpu_count() or 1, MOST_THREADS) if large else 1
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(decode, range(threads)))
        return images

    return LazyRows(read, np.arange(len(pictures)), shape, np.dtype(np.uint8))


def resized(images: Any, shape: Shape) -> Any:
    """Return images (N, H, W, C), which may be `LazyRows`, in another shape."""
    if images.shape[1:] == shape:
        return images
    pictures = [
        Picture(f"image {row}", partial(_row, images, row), images.shape[1:])
        for row in range(len(images))
    ]
    return decoded(pictures, shape).in_memory_if_small()


def _row(images: Any, row: int) -> NDArray[np.uint8]:
    pixels: NDArray[np.uint8] = np.asarray(images[row : row + 1])[0]
    return pixels


class Spool:
    """Encoded images from inside another file, kept in a temporary one instead of in memory."""

    def __init__(self) -> None:
        with tempfile.TemporaryFile() as file:
            self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)
        self._end = 0

    def add(self, content: bytes) -> Callable[[], bytes]:
        start, self._end = self._end, self._end + len(content)
        while (done := os.lseek(self._descriptor, 0, os.SEEK_CUR)) < self._end:
            os.write(self._descriptor, content[done - start :])
        return partial(self._read, start, len(content))

    def _read(self, start: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, start)


@contextmanager
def _opened(place: str, source: str | Callable[[], Any]) -> Iterator[Image.Image]:
    content = source if isinstance(source, str) else source()
    if isinstance(content, np.ndarray):
        content = Image.fromarray(content[..., 0] if content.shape[2] == 1 else content)
    too_large = CalibrantError(
        f"{place}: the image is over the limit of {MOST_PIXELS:,} pixels. Shrink it."
    )
    try:
        file: Any = io.BytesIO(content) if isinstance(content, bytes) else content
        with ExitStack() as stack:
            # Given a path, Pillow would map the file, and so scramble a turned grey TIFF.
            if isinstance(file, str):
                file = stack.enter_context(Path(file).open("rb"))
            if isinstance(file, Image.Image):
                image = file
            else:
                image = stack.enter_context(Image.open(file, formats=FORMATS))
            if image.width * image.height > MOST_PIXELS:
                raise too_large
            if image.mode in ("I", "F"):
                raise CalibrantError(
                    f"{place}: the image has 32 bits a pixel. Save it with 8 or 16."
                )
            yield image
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (PermissionError, FileNotFoundError) as error:
        raise CalibrantError(f"{place} cannot be read: {error.strerror}.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise CalibrantError(
            f"{place}: the image is corrupt, or in a format that cannot be read. Fetch it again, "
            "save it as JPEG or PNG, or remove it."
        ) from error


# Pillow's warning is of no use: MOST_PIXELS is lower than its limit, and gives an error.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
