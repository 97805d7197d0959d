"""The results as Markdown, padded so that it also reads well in a terminal."""

import re
import sys
from collections.abc import Iterable

from calibrant.analysis.results import Evaluation
from calibrant.report.tables.classes import one_line
from calibrant.report.tables.comparisons import primary_table
from calibrant.report.tables.contents import all_tables, caption, summary_table
from calibrant.report.tables.table import Table
from calibrant.report.tables.verdict import (
    calibrator_effects,
    findings,
    next_step,
    recommendation,
)
from calibrant.report.tables.versions import version_notes

# Set by `calibrant run`, which prints the summary itself, so that the last stage does not.
QUIET_VARIABLE = "_CALIBRANT_PRINTS_SUMMARY"


def headlines(evaluation: Evaluation) -> list[str]:
    """The verdict, a sentence or two a line: what to use, what was found, and what to do next."""
    lines = [recommendation(evaluation), *findings(evaluation)]
    if evaluation.verdict:
        lines += calibrator_effects(evaluation)
    if step := next_step(evaluation):
        lines.append(f"Next: {step}")
    return lines


def summary(evaluation: Evaluation) -> str:
    """The short table and the verdict that end a run."""
    notes = [*evaluation.notes, *version_notes(evaluation)]
    return _join(
        [
            caption(evaluation),
            markdown_table(summary_table(evaluation)),
            _bullets([*map(one_line, evaluation.data_notes), *notes]),
            markdown_table(primary_table(evaluation)),
            "\n".join(headlines(evaluation)),
        ]
    )


def print_summary(evaluation: Evaluation) -> None:
    print_text(f"\n{summary(evaluation)}")


def print_text(text: str) -> None:
    """Prints the text, with ? for a character that the terminal cannot encode, such as ±."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))


def results_page(evaluation: Evaluation) -> str:
    """The text of results.md: the verdict, the notes and every table."""
    blocks = ["# Results", _bullets(headlines(evaluation))]
    blocks += [escape(caption(evaluation)), _bullets(evaluation.notes)]
    blocks.append(_bullets([escape(note) for note in evaluation.data_notes]))
    for table in all_tables(evaluation):
        blocks += [f"## {table.title}", table.note, markdown_table(table)]
    return _join(blocks)


def markdown_table(table: Table) -> str:
    """Lays out a table without escaping it. The caller must `escape` any text of the user's."""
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


def escape(text: str) -> str:
    """Escapes the user's text, such as file and class names. An `_` inside a word is safe."""
    return re.sub(r"([\\`*<>\[\]&~$]|\b_|_\b)", r"\\\1", one_line(text))


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _join(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
