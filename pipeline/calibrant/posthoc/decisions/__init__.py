"""Promises, and the rule that decides from them which predictions are answered.

Each file without a leading underscore defines one `Promise`. A `Rule` is a list of them, and
answers an input only if every one allows it. `certify` fits them so that they hold together, on
samples that the model did not train on. Other packages import the shared parts from here.
"""

from calibrant.posthoc.decisions._asked import EACH, Pick, Promises, parse_shares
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
    percent,
)
from calibrant.posthoc.decisions._repeats import repeated_samples
from calibrant.posthoc.decisions._rule import Answered, ClassCounts, Rule

__all__ = [
    "ANSWER",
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
    "certify",
    "mostly_wrong",
    "parse_shares",
    "percent",
    "repeated_samples",
    "require_unseen",
]
