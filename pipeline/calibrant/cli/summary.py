"""The short form of a model card, which `export` and `audit` print."""

import textwrap
from dataclasses import replace

from calibrant.export import findings
from calibrant.export.description import Description
from calibrant.report.notation import one_line
from calibrant.report.tables.markdown import markdown_table
from calibrant.report.tables.table import Table

MOST_CLASSES = 5
WIDTH = 100


def export_summary(made: Description) -> str:
    blocks = [_paragraph(findings.promises(made))]
    if made.by_class:
        left_out = made.certificate.left_out if made.certificate else ""
        blocks.append(_paragraph([findings.outcome(made), left_out]))
        blocks.append(_table(findings.class_table(made, MOST_CLASSES)))
    blocks.append(_table(findings.set_table(made)))
    if made.by_class:
        blocks.append(_paragraph([findings.assumption(made), findings.stored_values(made) or ""]))
    return "\n\n".join(filter(None, blocks))


def listed_line(line: str) -> str:
    return textwrap.fill(
        one_line(line), WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
    )


def _paragraph(sentences: list[str]) -> str:
    return "\n".join(textwrap.fill(one_line(each), WIDTH) for each in sentences if each)


def _table(table: Table) -> str:
    lines = [[one_line(name), *figures] for name, *figures in table.lines]
    return "\n".join(filter(None, [markdown_table(replace(table, lines=lines)), table.note]))
