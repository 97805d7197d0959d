"""Reads a list of numbers that was saved as text in one cell, as pandas saves an array."""

import re

# `[0.1 0.9]`, `[[0.1, 0.9]]`, `(0.1, 0.9)` or `{0.1,0.9}`, maybe in a call such as `tensor(...)`.
LIST = re.compile(r"(?:[A-Za-z][\w.]*)?\(.*\)|\[.*\]|\{.*\}", re.DOTALL)
# Such a call, also around each number as in `np.float32(0.1)`, and options as `device='cuda:0'`.
CALLS = re.compile(r"\b(?:tensor|array|c|(?:np|numpy|tf)\.\w+)\(|,\s*\w+=(?:\([^)]*\)|[^,)]*)")
DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
PUNCTUATION = str.maketrans(dict.fromkeys("[](){},;", " "))


def listed_numbers(text: str) -> list[float] | None:
    """Return the numbers of a flat list, or None if the text is anything else."""
    try:
        return list(map(float, _words(text))) or None
    except ValueError:
        return None


def is_abbreviated(text: str) -> bool:
    """Whether a text is a list in which NumPy or PyTorch has put `...` for most numbers."""
    return "..." in text and listed_numbers(text.replace("...", "")) is not None


def _words(text: str) -> list[str]:
    text = text.strip()
    has_several_rows = "[" in text.partition("]")[2]
    if has_several_rows or not LIST.fullmatch(text):
        return []
    if "(" in text:
        text = CALLS.sub("(", text)
    if "." not in text and re.search(r"\d(;|,?\s)\s*-?\d", text):
        text = DECIMAL_COMMA.sub(".", text)
    return text.translate(PUNCTUATION).split()
