"""What `calibrant predict` prints: a row for each input, as soon as it is answered."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from calibrant.data.sources.columns import header_names
from calibrant.data.sources.records import ReadOptions, Record
from calibrant.errors import CalibrantError, warn
from calibrant.export.folder import read_description, read_preprocessing
from calibrant.export.inputs import read_inputs
from calibrant.export.kept_columns import KeptColumns
from calibrant.export.model import Answers, ExportedModel
from calibrant.export.new_predictions import prediction_inputs
from calibrant.io.predictions.column_names import HEADER_NAMES
from calibrant.io.storage.atomic import atomically
from calibrant.posthoc.decisions import ANSWER, UNFAMILIAR, UNREADABLE
from calibrant.report.notation import one_line
from calibrant.report.tables.csv_files import csv_of_columns


@dataclass(frozen=True)
class Columns:
    """The optional columns that the user asked for."""

    probabilities: bool
    status: bool
    kept: Sequence[str] = ()  # of the input tables


def predict_files(
    folder: Path,
    paths: list[Path],
    output: Path | None,
    asked: Columns,
    text_column: str | None,
    trust_code: bool,
) -> int:
    """Write the answers as CSV. Return the exit status, which is 1 if an input is unreadable."""
    if output and (output.is_dir() or not output.parent.is_dir()):
        raise CalibrantError(f"--output: '{output}' is no file in a folder that exists.")
    if output and output.resolve() in [path.resolve() for path in paths]:
        raise CalibrantError(f"--output: {output} is one of the inputs. Name another file.")
    described = read_description(folder)
    preprocessing = read_preprocessing(folder, described)
    if saved := described.predictions:
        if asked.probabilities and saved.has_top_labels:
            raise CalibrantError(f"--probabilities: {folder} knows the top label's alone.")
        inputs = prediction_inputs(paths, saved, tuple(described.classes))
    else:
        inputs = read_inputs(paths, described.modality, preprocessing, text_column)
    kept = None
    if asked.kept:
        options = ReadOptions(key="", text_column=text_column, columns=preprocessing.get("columns"))
        titles = HEADER_NAMES if saved else header_names(options)
        kept = KeptColumns(inputs.readable_files, list(asked.kept), titles)
    known = dict.fromkeys(inputs.notes)
    for note in known:
        _warn(note)
    model = ExportedModel(folder, None, trust_code, described)
    shown = Columns(asked.probabilities, asked.status or described.statuses)
    counts, wild = Counter[str](), Counter[str]()
    with _opened(output) as file:
        for places, answers in _answers(model, inputs, is_table="columns" in preprocessing):
            columns = _columns(model, places, answers, shown)
            if kept:
                columns |= kept.of(places, inputs.unread_files)
            text = csv_of_columns(columns, 7, with_header=not counts)
            file.write(text.encode(errors="surrogateescape"))
            file.flush()
            counts.update(answers.status)
            wild.update(chain.from_iterable(answers.causes))
            for error in filter(None, answers.errors):
                _warn(error)
        if kept:
            kept.finish()
    for note in dict.fromkeys(each for each in inputs.notes if each not in known):
        _warn(note)
    for cause, count in wild.most_common():
        _warn(f"{count:,} row{' is' if count == 1 else 's are'} unfamiliar for {cause}.")
    print(_summary(counts), file=sys.stderr)
    return 1 if counts[UNREADABLE] else 0


def _summary(counts: Counter[str]) -> str:
    """The closing line, from the number of inputs that got each status."""
    noun = "input" if counts.total() == 1 else "inputs"
    text = f"{counts.total():,} {noun}; abstained on {counts.total() - counts[ANSWER]:,}"
    causes = [f"{counts[each]:,} {each}" for each in (UNFAMILIAR, UNREADABLE) if counts[each]]
    if causes:
        text += f", of which {' and '.join(causes)}"
    return f"{text}."


def _answers(
    model: ExportedModel, inputs: Iterable[Record], is_table: bool
) -> Iterator[tuple[list[str], Answers]]:
    """Yield the answers to some inputs at a time, with each input's file or row."""
    if is_table:
        yield from model.of_table(inputs)
        return
    records, copies = tee(inputs)
    for answers in model.stream(record.value for record in records):
        yield [record.place for record in islice(copies, len(answers.labels))], answers


def _columns(
    model: ExportedModel, places: list[str], answers: Answers, shown: Columns
) -> dict[str, list[Any]]:
    """The output's columns, by their titles. An unreadable input has no numbers and no set."""

    def numbers(values: NDArray[np.float64]) -> list[float | None]:
        return list(np.where(np.isnan(values), np.array(None), values))

    columns: dict[str, list[Any]] = {
        "input": places,
        "predicted": answers.labels,
        "confidence": numbers(answers.confidence),
        "abstain": np.where(answers.abstain, "true", "false").tolist(),
    }
    if shown.probabilities:
        for name, values in zip(model.classes, answers.probabilities.T, strict=True):
            columns[f"probability_{name}"] = numbers(values)
    if model.has_sets:
        # A backslash escapes a bar, or another backslash, within a class's name.
        escaped = {name: re.sub(r"[|\\]", r"\\\g<0>", name) for name in model.classes}
        columns["set"] = ["|".join(map(escaped.__getitem__, each or ())) for each in answers.sets]
    if shown.status:
        columns["status"] = answers.status
    return columns


@contextmanager
def _opened(output: Path | None) -> Iterator[BinaryIO]:
    if not output:
        yield sys.stdout.buffer
        return
    with atomically(output) as partial, partial.open("wb") as file:
        yield file


def _warn(line: str) -> None:
    warn(one_line(line))
