"""Users' files, as they really come."""

import numpy as np
from PIL import Image

COLOURS = {"red": (220, 30, 30), "green": (30, 220, 30), "blue": (30, 30, 220)}


def save_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.uint8(pixels)).save(path, **options)
    return path


def write_photos(folder, count=8, seed=0):
    """A folder a colour, of noisy images in mixed sizes and formats."""
    random = np.random.default_rng(seed)
    for name, colour in COLOURS.items():
        for index in range(count):
            noise = random.normal(0, 40, (*random.integers(9, 30, 2), 3))
            suffix = ("png", "jpg", "webp")[index % 3]
            save_image(folder / name / f"{index}.{suffix}", (noise + colour).clip(0, 255))
    return folder


def as_saved(rows, form):
    """The bytes of a table of strings, in one of FORMS."""
    delimiter = {"semicolons": ";", "tabs": "\t", "utf-16": "\t"}.get(form, ",")
    header, *body = rows
    if form == "semicolons":
        body = [[c.replace(".", ",") if c[-1].isdigit() else c for c in row] for row in body]
    if form == "upper case":
        header = [f" {name.upper()}" for name in header]
    if form == "index":
        header, body = ["", *header], [[str(at), *row] for at, row in enumerate(body)]
    lines = [delimiter.join(row) for row in (header, *body)]
    if form == "title":
        lines = ["Results of 3 May, second try", "", *lines]
    if form == "empty rows":
        lines = [lines[0], "", *lines[1:3], delimiter * (len(header) - 1), *lines[3:], "", ""]
    text = ("\r\n" if form == "crlf" else "\n").join(lines)
    return text.encode(form if form in ("utf-8-sig", "utf-16", "utf-16-le", "latin-1") else "utf-8")


FORMS = [
    *("plain", "utf-8-sig", "utf-16", "utf-16-le", "latin-1", "crlf", "semicolons", "tabs"),
    *("title", "empty rows", "index", "upper case"),
]
