"""The results as Markdown, padded so that it also reads well in a terminal."""

import re
import sys
import textwrap
from collections.abc import Collection, Iterable
from dataclasses import replace

from calibrant.analysis.results import Evaluation
from calibrant.errors import WARNING
from calibrant.report.findings import findings
from calibrant.report.first_screen import FirstScreen, first_screen
from calibrant.report.notation import one_line
from calibrant.report.tables.comparisons import primary_table
from calibrant.report.tables.contents import all_tables, caption, summary_table
from calibrant.report.tables.escaping import escape_markdown
from calibrant.report.tables.table import Table
from calibrant.report.tables.versions import version_notes

# Set by `calibrant run`, which prints the verdict itself, so that the last stage does not.
QUIET_VARIABLE = "_CALIBRANT_PRINTS_SUMMARY"
WIDTH = 100
NUMBERS = re.compile(r"[-+−\d.,\[\] ]*( better| worse)?")


def opening_lines(screen: FirstScreen) -> list[str]:
    """The first screen, with each heading before its sentences."""
    facts = screen.facts | ({"Next": screen.step} if screen.step else {})
    return [screen.headline, *(f"{heading}: {text}" for heading, text in facts.items())]


def closing_text(evaluation: Evaluation, said: Collection[str] = ()) -> str:
    """What ends a run: the warnings that have not been `said` yet, and the first screen."""
    notes = [*map(one_line, evaluation.data_notes), *evaluation.notes, *version_notes(evaluation)]
    warnings = [f"{WARNING}{note}" for note in notes if f"{WARNING}{note}" not in said]
    screen = first_screen(evaluation)
    facts = screen.facts | ({"Next": screen.step} if screen.step else {})
    indent = 4 + max(map(len, facts), default=0)
    lines = [
        textwrap.fill(
            text,
            WIDTH,
            initial_indent=f"  {heading}:".ljust(indent),
            subsequent_indent=" " * indent,
            break_on_hyphens=False,
            break_long_words=False,
        )
        for heading, text in facts.items()
    ]
    return _join(["\n".join(warnings), "\n".join([screen.headline, *lines])])


def summary(evaluation: Evaluation) -> str:
    """What ends `dvc repro`: the main table, and then the `closing_text`."""
    table = markdown_table(summary_table(evaluation))
    return _join([caption(evaluation), table]) + "\n" + closing_text(evaluation)


def print_text(text: str) -> None:
    """Prints the text, with ? for a character that the terminal cannot encode, such as ±."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))


def summary_page(evaluation: Evaluation) -> str:
    """The text of summary.md, which is kept in git: the first screen and the two main tables."""
    tables = [primary_table(evaluation), summary_table(evaluation)]
    blocks = ["# Summary", *_opening(evaluation), escape_markdown(caption(evaluation))]
    return _join(blocks + [block for table in tables if table.lines for block in _section(table)])


def results_page(evaluation: Evaluation) -> str:
    """The text of results.md: the verdict, the notes and every table."""
    blocks = ["# Results", *_opening(evaluation)]
    blocks.append(_bullets([*evaluation.notes, *map(escape_markdown, evaluation.data_notes)]))
    blocks += ["## The verdict in detail", _bullets([*map(escape_markdown, findings(evaluation))])]
    blocks += [escape_markdown(caption(evaluation)), _bullets(evaluation.asides)]
    return _join(blocks + [block for table in all_tables(evaluation) for block in _section(table)])


def _opening(evaluation: Evaluation) -> list[str]:
    screen = first_screen(evaluation)
    facts = {heading: escape_markdown(text) for heading, text in screen.facts.items()}
    headline, *lines = opening_lines(replace(screen, facts=facts))
    return [escape_markdown(headline), _bullets(lines)]


def _section(table: Table) -> list[str]:
    def escaped(cell: str) -> str:
        # The brackets of an interval make no link, and read better as they are.
        return cell if NUMBERS.fullmatch(cell) else escape_markdown(cell)

    header, *lines = ([*map(escaped, line)] for line in (table.header, *table.lines))
    laid_out = markdown_table(replace(table, header=header, lines=lines))
    # Of all notes, only this one quotes the user.
    note = escape_markdown(table.note) if table.name == "paper" else table.note
    return [f"## {escape_markdown(table.title)}", note, laid_out]


def markdown_table(table: Table) -> str:
    """Lays out a table without escaping it. The caller must escape any text of the user's."""
    if not table.lines:
        return ""
    lines = [table.header, *table.lines]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    left = ["-" * width for width in widths[: table.labels]]
    right = [":".rjust(width, "-") for width in widths[table.labels :]]
    lines.insert(1, left + right)

    def padded(line: list[str]) -> Iterable[str]:
        for index, (cell, width) in enumerate(zip(line, widths, strict=True)):
            yield cell.ljust(width) if index < table.labels else cell.rjust(width)

    return "\n".join(f"| {' | '.join(padded(line))} |" for line in lines)


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _join(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
