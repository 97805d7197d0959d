"""Promises, and the rule that decides from them which predictions are answered.

Each file without a leading underscore defines one `Promise`. A `Rule` is a list of them, and
answers an input only if every one allows it. `certify` fits them so that they hold together, on
samples that the model did not train on. Other packages import the shared parts from here.
"""

from calibrant.posthoc.decisions._asked import (
    DEFAULT_RISK,
    EACH,
    Pick,
    Promises,
    check_share,
    parse_shares,
)
from calibrant.posthoc.decisions._certifying import Certificate, certify
from calibrant.posthoc.decisions._fixed_sequence import FixedSequenceTests
from calibrant.posthoc.decisions._held_out import HeldOut, Marks
from calibrant.posthoc.decisions._objections import mostly_wrong, require_unseen
from calibrant.posthoc.decisions._promise import (
    ANSWER,
    STATUSES,
    UNFAMILIAR,
    UNREADABLE,
    UNSURE,
    BoundedErrors,
    Flags,
    Outputs,
    Promise,
    chance_of_so_few,
    percent,
)
from calibrant.posthoc.decisions._repeats import repeated_samples
from calibrant.posthoc.decisions._rule import Answered, ClassCounts, Rule
from calibrant.posthoc.decisions._usual import Usual

__all__ = [
    "ANSWER",
    "DEFAULT_RISK",
    "EACH",
    "STATUSES",
    "UNFAMILIAR",
    "UNREADABLE",
    "UNSURE",
    "Answered",
    "BoundedErrors",
    "Certificate",
    "ClassCounts",
    "FixedSequenceTests",
    "Flags",
    "HeldOut",
    "Marks",
    "Outputs",
    "Pick",
    "Promise",
    "Promises",
    "Rule",
    "Usual",
    "certify",
    "chance_of_so_few",
    "check_share",
    "mostly_wrong",
    "parse_shares",
    "percent",
    "repeated_samples",
    "require_unseen",
]
