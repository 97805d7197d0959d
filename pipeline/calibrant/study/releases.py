"""Which release last changed what each part of the library trains.

A study does not digest the installed library, or every upgrade would train its models again. Its
plans hold these declared versions instead. tests/released/test_same_weights.py trains every method
and model under the last release and under today's code, and fails on an undeclared difference.
"""

import re

from calibrant.installation import PACKAGE_FOLDER

LOOP, SOLVING = "training", "training/solving"
# A part is the loop, the code that runs a solver, or one file of a method, a model, a solver or a
# source of batches. When a change makes one train other weights, enter the coming release here. For
# a helper, enter the parts that use it.
PART_VERSIONS = {
    "methods/variational_gp": "0.3.0",
    "models/_features": "0.4.0",
}
# The version of every part that is not listed. Models of earlier releases all train again.
FIRST_VERSION = "0.2.0"

# From this release on, the part may prepare a pretrained model's inputs, or take its features,
# differently. That depends on the model, so `calibrant upgrade` compares each one's preprocessing.
NEW_PREPROCESSING = {"models/image_encoder": "0.4.0", "models/encoder": "0.4.0"}


def part_version(part: str) -> str:
    return PART_VERSIONS.get(part, FIRST_VERSION)


def part_of(file: str) -> str:
    """The part that a file is, by its path in a checkout, as in `methods/per`."""
    return file.removeprefix(f"{PACKAGE_FOLDER.as_posix()}/").removesuffix(".py")


def is_later(release: str, other: str) -> bool:
    return _numbers(release) > _numbers(other)


def _numbers(release: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", release)[:3]]
