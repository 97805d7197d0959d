"""Fonts for class names in scripts that Matplotlib's own font lacks."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

OWN_FONT = "DejaVu Sans"


def drawable(names: list[str]) -> tuple[list[str], list[str]]:
    """The names, with the code point of any character that no font has, and the fonts to use."""
    families, missing = [OWN_FONT], {ord(c) for name in names for c in name if c.isprintable()}
    if missing := {code for code in missing if code > 127}:
        missing -= _characters(font_manager.findfont(OWN_FONT))
    # Matplotlib's own list is cached, and lacks fonts that were installed since.
    files = sorted(font_manager.findSystemFonts(), key=_plainness) if missing else []
    for file in files:
        # Such as a font of bitmaps, which cannot be drawn at any size.
        with suppress(RuntimeError, OSError, NotImplementedError):
            if missing and (found := missing & _characters(file)):
                font_manager.fontManager.addfont(file)
                families.append(FT2Font(file).family_name)
                missing -= found
    return [name.translate({c: f"[U+{c:04X}]" for c in missing}) for name in names], families


@cache
def _characters(file: str) -> frozenset[int]:
    return frozenset(FT2Font(file).get_charmap())


def _plainness(file: str) -> tuple[bool, bool, str]:
    name = file.lower()
    return any(s in name for s in ("bold", "italic", "oblique", "light")), "sans" not in name, file
