"""A preview of how a study's data is read, which `init` and `--dry-run` show before any work."""

from contextlib import chdir
from dataclasses import asdict
from pathlib import Path

from calibrant.data.checks import reading_notes
from calibrant.data.preparation import prepare_sets
from calibrant.data.reading import needs_download, read_data
from calibrant.data.sources.assembly import LOOK_ALIKES
from calibrant.errors import WARNING
from calibrant.messages import summarize_names
from calibrant.study.plans import download_plan, split_plan
from calibrant.study.settings.study import Study

MOST_CLASSES_SHOWN = 12


def describe_data(study: Study) -> list[str]:
    """Return the lines to print. Images are not decoded. An ambiguous file raises an error."""
    reading, cuts = download_plan(study).reading, split_plan(study)
    path = Path(study.data.path)
    with chdir(study.code.root):
        if needs_download(path):
            return ["The data has yet to be downloaded."]
        read = read_data(study.data.name, path, **asdict(reading), decodes=False)
    sets = prepare_sets(cuts, read["train"], read["test"], {})
    classes = list(map(repr, sets["train"].classes))
    sizes = (f"{name} {len(sets[name]):,}" for name in ("train", "validation", "test"))
    # Look-alike photos are found only once the pixels are read, and move the sizes a little.
    roughly = " (roughly)" if {*LOOK_ALIKES.values()} & {*read["test"].understood} else ""
    return [
        f"{len(classes):,} classes: {summarize_names(classes, MOST_CLASSES_SHOWN)}.",
        f"Samples{roughly}: {', '.join(sizes)}.",
        *(f"{line}." for line in read["test"].understood),
        *(f"{WARNING}{note}" for note in reading_notes(sets)),
    ]
