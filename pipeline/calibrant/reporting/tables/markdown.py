"""The results as Markdown, padded so that it also reads well in a terminal."""

import re
import sys
from collections.abc import Iterable

from calibrant.analysis.results import Evaluation
from calibrant.reporting.tables.classes import one_line
from calibrant.reporting.tables.comparisons import primary_table
from calibrant.reporting.tables.contents import all_tables, caption, summary_table
from calibrant.reporting.tables.table import Table
from calibrant.reporting.tables.verdict import (
    calibrator_effects,
    findings,
    next_step,
    recommendation,
)
from calibrant.reporting.tables.versions import version_notes

# Set by `calibrant run`, which prints the summary itself, so that the last stage does not.
QUIET_VARIABLE = "_CALIBRANT_PRINTS_SUMMARY"


def headlines(evaluation: Evaluation) -> list[str]:
    effects = calibrator_effects(evaluation) if evaluation.verdict else []
    step = [f"Next: {text}"] if (text := next_step(evaluation)) else []
    return [recommendation(evaluation), *findings(evaluation), *effects, *step]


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
    """A terminal that has no ± must not fail the run at its last line."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))


def results_page(evaluation: Evaluation) -> str:
    blocks = ["# Results", _bullets(headlines(evaluation))]
    blocks += [escape(caption(evaluation)), _bullets(evaluation.notes)]
    blocks.append(_bullets([escape(note) for note in evaluation.data_notes]))
    for table in all_tables(evaluation):
        blocks += [f"## {table.title}", table.note, markdown_table(table)]
    return _join(blocks)


def markdown_table(table: Table) -> str:
    """Not for users' text. Names of rows and sets hold no character that Markdown acts on."""
    if not table.lines:
        return ""
    lines = [table.header, *table.lines]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * (n - 1) + "-:"[i >= table.labels] for i, n in enumerate(widths)])

    def padded(line: list[str]) -> Iterable[str]:
        for index, (cell, width) in enumerate(zip(line, widths, strict=True)):
            yield cell.ljust(width) if index < table.labels else cell.rjust(width)

    return "\n".join(f"| {' | '.join(padded(line))} |" for line in lines)


def escape(text: str) -> str:
    """For lines that quote the user's file and class names. Inside a word, `_` is mere text."""
    return re.sub(r"([\\`*<>\[\]&~$]|\b_|_\b)", r"\\\1", one_line(text))


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _join(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
