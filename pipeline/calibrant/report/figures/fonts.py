"""Lets figures show names in scripts that Matplotlib's own font lacks, such as Chinese.

Matplotlib falls back through a list of fonts by itself, but has to be given that list.
"""

import re
from contextlib import suppress

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from calibrant.report.notation import one_line

LONGEST_NAME = 32
OWN_FONT = "DejaVu Sans"


def drawable(names: list[str]) -> tuple[list[str], list[str]]:
    """Returns the names and the fonts to draw them in. A letter that no font has becomes [U+…]."""
    families = [OWN_FONT]
    missing = {ord(letter) for letter in "".join(names) if letter.isprintable()}
    missing -= FT2Font(font_manager.findfont(OWN_FONT)).get_charmap().keys()
    if missing:
        # Matplotlib's own list is cached, and lacks the fonts that were installed since.
        for file in sorted(font_manager.findSystemFonts()):
            # Some fonts cannot be used, such as those made of bitmaps.
            with suppress(RuntimeError, OSError):
                font = FT2Font(file)
                supplied = missing & font.get_charmap().keys()
                is_upright = not re.search("Bold|Italic|Oblique", font.style_name)
                if supplied and is_upright:
                    font_manager.fontManager.addfont(file)
                    families.append(font.family_name)
                    missing -= supplied
    code_points = {code: f"[U+{code:04X}]" for code in missing}
    return [name.translate(code_points) for name in names], families


def class_labels(class_names: list[str]) -> tuple[list[str], list[str]]:
    """`drawable` for class names, each on one line and of a length that leaves room for a plot."""
    names, fonts = drawable([one_line(name) for name in class_names])
    short = [
        name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…" for name in names
    ]
    return short, fonts
