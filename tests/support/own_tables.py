"""A clean table of data, and what a study makes of it when it is saved in other ways."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml

from calibrant.data.reading import read_data


class Result(NamedTuple):
    """What was read. Each row is its label and then its inputs, and the rows are sorted."""

    columns: list[str]
    rows: list[tuple[str, ...]]
    test_size: int


def staff(count=120, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": random.integers(18, 66, count)})
    frame["sector"] = random.choice(["farm", "office", "retail"], count)
    frame["pay"] = random.integers(1000, 9000, count) / 100 + 0.0025
    return frame.assign(label=np.where(frame.pay + random.normal(0, 20, count) > 50, "high", "low"))


def result_of(path, **options):
    sets = read_data("own", path, **{"modality": "point"} | options)
    columns, rows = json.loads(sets["train"].columns or '{"text": null}'), []
    for samples in sets.values():
        for label, values in zip(samples.labels, samples.inputs, strict=True):
            cells = [values] if samples.modality == "text" else _cells(values, columns)
            rows.append((samples.classes[label], *cells))
    return Result(list(columns), sorted(rows), len(sets["test"]))


def expected_of(frame, test_size=None):
    """The result for a frame whose last column has the labels. By default a fifth is drawn."""
    *columns, label = frame.columns
    rows = frame[[label, *columns]].itertuples(index=False)
    texts = [tuple(c if isinstance(c, str) else f"{c:g}" for c in row) for row in rows]
    return Result(columns, sorted(texts), test_size or len(frame) // 5)


def answers_to(question):
    """The keys of `data` in each line that a question offers."""
    lines = (line.strip() for line in str(question).splitlines() if line.startswith("  data."))
    return [yaml.safe_load(line.removeprefix("data.")) for line in lines]


def write_files(folder, files):
    """Save each frame as its name's ending says, and each text as it is."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif path.suffix == ".parquet":
            content.to_parquet(path)
        elif path.suffix == ".jsonl":
            content.to_json(path, orient="records", lines=True)
        else:
            content.to_csv(path, index=False, sep="\t" if path.suffix == ".tsv" else ",")
    return folder


def _cells(values, columns):
    pairs = zip(values, columns.values(), strict=True)
    return [names[int(value)] if names and value >= 0 else f"{value:g}" for value, names in pairs]
