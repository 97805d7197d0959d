"""The files of an export's folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError, DamagedFileError
from calibrant.export.checksums import CHECKSUMS, WAY_OUT, verify_checksums, write_checksums
from calibrant.storage.files import read_json, write_json
from calibrant.storage.predictions import seed_folder

DESCRIPTION = "export.json"
RECORD = "model.json"
CARD = "model-card.md"
GRAPH = "model.onnx"
TOKENIZER = "tokenizer.json"
PREDICTIONS = "predictions"  # what an export without a network reads
TOP_LABELS = "top_labels"  # the kind of those that have one label and its confidence
Description = dict[str, Any]


@contextmanager
def reading_an_export() -> Iterator[None]:
    """DVC cannot restore its files."""
    try:
        yield
    except DamagedFileError as error:
        raise CalibrantError(f"{error.fault}. {WAY_OUT}") from error


@reading_an_export()
def read_description(folder: Path) -> Description:
    """In today's format, whichever release wrote it. It first checks every file of the export."""
    if not (folder / DESCRIPTION).is_file():
        raise CalibrantError(f"{folder} has no {DESCRIPTION}. Make it with `calibrant export`.")
    if (folder / CHECKSUMS).exists() or "rule" in read_json(folder / DESCRIPTION):
        verify_checksums(folder, optional=(CARD, GRAPH, f"{GRAPH}.data", TOKENIZER))
    described = read_json(folder / DESCRIPTION)
    return described if "rule" in described else described | {"rule": _rule_of_format_3(described)}


def write_description(folder: Path, description: Description) -> None:
    """Once the other files are there, since it writes the checksums of all."""
    write_json(folder / DESCRIPTION, description, version=4)
    write_checksums(folder)


def as_stored(description: Description) -> Description:
    """With dictionaries in place of its records, as a reader of the file gets it."""
    return dict(json.loads(json.dumps(description, default=vars)))


def _rule_of_format_3(described: Description) -> list[dict[str, Any]]:
    """Formats 1 to 3 have up to three thresholds in place of a list of promises."""
    asked, aim = described.get("promises") or {}, described.get("estimate") or {}
    first = {"kind": "abstention", "share": aim.get("accuracy") or aim.get("coverage") or 1.0}
    first["of_accuracy"] = bool(aim.get("accuracy"))
    if asked.get("guarantee"):
        first = {"kind": "guarantee", "share": asked["guarantee"], "risk": asked["risk"]}
    rule = [first | {"threshold": described["threshold"]}]
    if (limit := described.get("unfamiliar_above")) is not None:
        rule.append({"kind": "unfamiliar", "share": asked["unfamiliar"], "threshold": limit})
    if (least := described.get("set_threshold")) is not None:
        count = len(described["classes"])
        shared = {"threshold": [least] * count, "pooled": list(range(count))}
        rule.append({"kind": "conformal", "share": asked["sets"], **shared})
    return rule


@reading_an_export()
def read_preprocessing(folder: Path, description: Description) -> dict[str, Any]:
    if PREDICTIONS in description:
        return {}
    record = read_json(seed_folder(folder, description["members"][0]["seed"]) / RECORD)
    return dict(record["preprocessing"])


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CalibrantError(f"{folder} exists and is not an empty folder. Choose another name.")
