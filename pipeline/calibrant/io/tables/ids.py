"""Recognises columns that say whose a row is, such as a patient's number or an e-mail address.

Rows with one owner are not independent, so they must share a split, and count once in a promise.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any

from calibrant.io.tables.cells import as_number, is_gap, name_in_words

PERSONS = (
    "patient|subject|subj|participant|person|customer|cust|client|user|author|speaker|doctor"
    "|physician|employee|student"
)
OTHER_OWNERS = (
    "member|account|acct|driver|household|device|session|policy|claim|case|lesion|group|pat"
    "|sample|example|record"
)
PERSONAL_NAME = re.compile(
    rf"{PERSONS}|({PERSONS}|{OTHER_OWNERS})_?(id|idx|index|no|nr|nbr|num|number|code|key|name)"
    r"|(.*_)?(e_?mail|phone|mobile)(_address|_number)?|pid|uid|mrn|ssn|(first|last|full|sur)_?name"
)
ID_NAME = re.compile(r"(.*_)?(id|uuid|guid)|name|account|case|record|example")
# These name a row's own number, if they hardly repeat.
ROW_NAME = re.compile(
    r"(.*_)?(id(_.*)?|uuid)|(row_?|df_)?(index|idx)|row(_?(num|names?|id))?|serial"
    r"|unnamed:_0(_\d)?|(index_)?level_0"
)
# These may also name a count or a measurement, as `atomic_number` and `NO` do.
NUMBER_NAME = re.compile(r"(.*_)?(no|nr|nbr|number)")
# These name a part of an experiment or a class, and not where a sample came from.
OTHER_IDS = re.compile(
    r"(.*_)?(run|model|fold|batch|seed|experiment|epoch|class|label|category|target|pred)_id"
)
# An e-mail address or a phone number.
CONTACT = re.compile(r"\w@[\w-]+\.\w|^(\+|\(\d{3}\)|\d{3}-\d{3}-)[\d ()/-]{4,}\d{2}$")
# As in P0042, CUST-17, a UUID or a hash.
SERIAL = re.compile(r"([a-z]{1,12}[-_ #]?)\d+|[0-9a-f]{8}[0-9a-f-]*")
# Fewer values than these are more likely to be categories.
FEWEST_PERSONS, FEWEST_IDS, FEWEST_SERIALS = 4, 10, 30


def is_id_name(title: str) -> bool:
    name = name_in_words(title)
    is_an_id = ID_NAME.fullmatch(name) and not OTHER_IDS.fullmatch(name)
    return bool(is_an_id or PERSONAL_NAME.fullmatch(name))


def is_row_name(title: str) -> bool:
    return bool(ROW_NAME.fullmatch(name_in_words(title)))


def is_number_name(title: str) -> bool:
    return bool(NUMBER_NAME.fullmatch(name_in_words(title)))


def holds_ids(title: str, cells: Sequence[Any]) -> bool:
    """Whether the title says so, or the cells are e-mail addresses, phone or serial numbers."""
    values = {str(cell).strip().casefold() for cell in cells if not is_gap(cell)}
    if is_id_name(title):
        has_fractions = any((as_number(each) or 0) % 1 for each in values)
        if has_fractions:
            return False
        is_personal = PERSONAL_NAME.fullmatch(name_in_words(title))
        if len(values) >= (FEWEST_PERSONS if is_personal else FEWEST_IDS):
            return True
    contacts = sum(bool(CONTACT.search(each)) and as_number(each) is None for each in values)
    if 2 * contacts > len(values):
        return True
    return len(values) >= FEWEST_SERIALS and _are_serials(values)


def _are_serials(values: Collection[str]) -> bool:
    """Serial numbers share one prefix, which codes of diagnoses or postal districts do not."""
    matches = [SERIAL.fullmatch(each) for each in values if as_number(each) is None]
    prefixes = [match[1] for match in matches if match]
    commonest = max(map(prefixes.count, set(prefixes[:20])), default=0)
    return commonest > 0.9 * len(values)
