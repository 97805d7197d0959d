"""Objects to reading a file as Latin-1 when its bytes cannot be Western European text.

It only stops a reading. No other encoding is tried, since a table's few words seldom show which.
"""

import io
import re
from itertools import islice

ASCII = bytes(range(128))
SHIFT_JIS_KATAKANA = 0x83  # the first byte of each such letter, whose second may be ASCII
LINES_CHECKED = 2000
# One such cell may be the Danish `Ø` for east. Several different ones are Cyrillic or Greek.
LONE_LETTER = re.compile(rb'[\s"]*[\xc0-\xff][\s"]*')
# Latin-1 text holds a well-formed character of UTF-8 only by chance, as in `ß“`.
MOST_UTF8_BY_CHANCE = 0.05
MOST_IN_ANOTHER_SCRIPT = 0.25


def may_be_latin_1(content: bytes) -> bool:
    """Whether text can be Western European. Any bytes decode as Latin-1, so that proves nothing.

    It cannot if a part of it is UTF-8, or if its cells are made of the bytes over 127, as those in
    Chinese or Cyrillic script are. In Western text, such bytes are accents among plain letters.
    """
    as_utf8 = content.decode("utf-8", "ignore")
    well_formed = len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
    if well_formed > MOST_UTF8_BY_CHANCE * len(content.translate(None, ASCII)):
        return False
    lines = (line for line in io.BytesIO(content) if not line.isascii())
    in_all = in_another_script = 0
    lone_letters = set()
    for line in islice(lines, LINES_CHECKED):
        for cell in re.split(rb"[\t;|,]", line):
            high, letters = cell.translate(None, ASCII), re.findall(rb"[A-Za-z]", cell)
            in_all += len(high)
            # A price class such as `£££` repeats one sign.
            is_foreign = len(set(high)) > 1 and len(high) > 2 * len(letters)
            if LONE_LETTER.fullmatch(cell):
                lone_letters.add(high)
                is_foreign = len(lone_letters) > 1
            if is_foreign or SHIFT_JIS_KATAKANA in high:
                in_another_script += len(high)
    return in_another_script <= MOST_IN_ANOTHER_SCRIPT * in_all
