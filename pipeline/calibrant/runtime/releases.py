"""What differs between releases, for `calibrant upgrade` and for the code in earlier exports."""

import re
from collections.abc import Iterable
from fnmatch import fnmatch

VERSION = "0.4.0"
LIBRARY = "pipeline/calibrant"

# For each release, the files whose code trains other weights than in the release before, as
# patterns of today's paths. tests/released/test_same_weights.py holds the rest to the same bits.
TRAINS_DIFFERENTLY: dict[str, list[str]] = {
    "0.2.0": ["*"],
    "0.3.0": [f"{LIBRARY}/methods/variational_gp.py"],
}
# These train other weights only where they now find another preprocessing than the model has.
PREPARES_DIFFERENTLY = {"0.3.0": [f"{LIBRARY}/models/image_encoder.py"]}

_SOURCES = ["archives", "array_files", "assembly", "cifar", "digits", "download", "image_folders"]
_SOURCES += ["local", "moons", "newsgroups", "official", "records", "svhn", "table_files"]
_SOURCES += ["web_of_science"]
# An earlier release's files of the library, and where they are now.
MOVED = {
    **{name: f"runtime/{name}" for name in ("allocator", "devices", "plugins", "processes")},
    "code_digest": "runtime/digests",
    "prediction": "inference/prediction",
    "scratch": "runtime/scratch",
    "suggestions": "runtime/messages",
    "team": "runtime/process_group",
    "watch": "runtime/guard",
    "analysis/ensemble": "posthoc/ensemble",
    "analysis/evaluation": "analysis/study_rows",
    "analysis/mean_field": "posthoc/mean_field",
    "analysis/saved_study": "analysis/predicted_study",
    "analysis/temperature": "posthoc/calibrators/ts",
    "audit/array_grid": "audit/array_tables",
    "audit/grid": "audit/raw_table",
    "audit/saved": "audit/prediction_file",
    "audit/text_grid": "audit/text_tables",
    **{f"cli/{name}": f"project/{name}" for name in ("new_study", "presets", "upgrade")},
    "config/staged_network": "models/_staged_settings",
    "config/transformer": "models/_transformer_settings",
    "data/sources": "data/reading",
    **{f"data/{name}": f"data/sources/{name}" for name in _SOURCES},
    "export/abstention": "posthoc/decisions/abstention",
    "launch/view": "launch/display",
    **{f"tabular/{name}": f"tables/{name}" for name in ("__init__", "formats", "labels")},
    "tabular/rows": "tables/delimited",
    "training/pieces": "training/micro_batches",
    "training/starting_weights": "pretrained/starting_weights",
}
MOVED_FILES = {f"{LIBRARY}/{old}.py": f"{LIBRARY}/{new}.py" for old, new in MOVED.items()}


def module_name(path: str) -> str:
    """Of a file of the library, by its path in a study."""
    return path.removeprefix("pipeline/").removesuffix(".py").replace("/", ".")


def numbers(release: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", release)[:3]]


def trains_differently(since: str, files: Iterable[str]) -> list[str]:
    """Those of a release's files whose code has come to train other weights."""
    return _listed(TRAINS_DIFFERENTLY, since, files)


def prepares_differently(since: str, files: Iterable[str]) -> list[str]:
    return _listed(PREPARES_DIFFERENTLY, since, files)


def _listed(table: dict[str, list[str]], since: str, files: Iterable[str]) -> list[str]:
    later = [p for r, each in table.items() if numbers(r) > numbers(since) for p in each]
    return [f for f in files if any(fnmatch(MOVED_FILES.get(f, f), pattern) for pattern in later)]
