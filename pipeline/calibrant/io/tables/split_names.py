"""Recognises the usual words for a split, in the names of files, folders, columns and cells."""

import re

SPLITS = ("train", "validation", "test")
OTHER_WORDS = {
    "training": "train",
    **dict.fromkeys(("val", "valid", "validate", "dev", "eval", "evaluation"), "validation"),
    "testing": "test",
}
# In the names of tables, as in `optdigits.tra`, `datatest.txt` or `xtrain.csv`.
WORDS_OF_TABLES = {
    **dict.fromkeys(("tra", "trn", "trainval"), "train"),
    **dict.fromkeys(("tes", "tst", "holdout"), "test"),
}
AFFIXES = re.compile(r"^(data|x|y)|(data|dataset|set)$")


def split_named(word: str) -> str | None:
    """Return the split that a word such as `Val` stands for."""
    plain = word.strip().lower()
    return plain if plain in SPLITS else OTHER_WORDS.get(plain)


def split_in_name(name: str) -> str | None:
    """Return the one split that a table's name or a cell stands for, as `KDDTrain+.txt` does."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    plain = (WORDS_OF_TABLES.get(word) or AFFIXES.sub("", word) for word in words)
    found = splits_in(name) or splits_in(" ".join(plain))
    return min(found) if len(found) == 1 else None


def splits_in(name: str) -> set[str]:
    """Return the splits that the words of a name such as `seg_test` stand for."""
    words = set(re.findall(r"[a-z]+", name.lower()))
    return words & set(SPLITS) or {OTHER_WORDS[word] for word in words & OTHER_WORDS.keys()}
