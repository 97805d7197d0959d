"""Recognises the usual words for a split, in the names of files, folders, columns and cells."""

import re

SPLITS = ("train", "validation", "test")
OTHER_WORDS = {
    "training": "train",
    **dict.fromkeys(("val", "valid", "dev", "eval", "evaluation"), "validation"),
    "testing": "test",
}


def split_named(word: str) -> str | None:
    """Return the split that a word such as `Val` stands for."""
    plain = word.strip().lower()
    return plain if plain in SPLITS else OTHER_WORDS.get(plain)


def splits_in(name: str) -> set[str]:
    """Return the splits that the words of a name such as `seg_test` stand for."""
    words = set(re.findall(r"[a-z]+", name.lower()))
    return words & set(SPLITS) or {OTHER_WORDS[word] for word in words & OTHER_WORDS.keys()}
