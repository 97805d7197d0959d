"""Fills the templates of the report and the gallery. Jinja escapes every value, such as a name."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from calibrant.analysis.likeness import likeness_sentence
from calibrant.analysis.results import Evaluation
from calibrant.report.findings import findings
from calibrant.report.first_screen import against_the_floor, first_screen
from calibrant.report.notation import Notation
from calibrant.report.page.gallery import Thumbnail
from calibrant.report.tables.classes import class_tables, featured_row
from calibrant.report.tables.contents import all_tables, caption
from calibrant.report.tables.versions import version_notes

CAPTIONS = {
    "forest": "Each method against its baseline. A line that crosses zero is too close to call.",
    "uncertainty": "Uncertainty over the plane at the first seed. White dots are OOD points.",
    "reliability": "Accuracy against confidence. A calibrated model lies on the diagonal. Bars are "
    "95% intervals; below, the test samples in each bin.",
    "entropy": "Predictive entropy of correct, wrong and OOD samples. Further apart is better.",
    "risk-coverage": "The error rate when only the most confident samples are answered.",
    "class-curves": "The ROC and precision-recall curves, as means over seeds. A grey line is what "
    "guessing scores.",
    "classes": "Overconfidence by predicted class. At 0, confidence equals accuracy.",
    "training": "Training and validation curves, in a band from the lowest seed to the highest.",
}


def report_page(
    evaluation: Evaluation,
    figures: Path,
    sources: dict[str, list[str]],
    has_gallery: bool = False,
) -> str:
    """The report's HTML. It embeds the PNG files in `figures`, and `sources` is its provenance."""
    notes = [*evaluation.notes, *version_notes(evaluation)]
    has_rows, likeness, shown = bool(evaluation.rows), evaluation.likeness, Notation(evaluation)
    details, asides = findings(evaluation), list(evaluation.asides)
    if not evaluation.verdict:
        details[:0] = [against_the_floor(row, shown) for row in evaluation.rows[1:]]
    if likeness and not likeness.is_unlike:
        asides.insert(0, likeness_sentence(likeness))
    return _template("report.html.jinja").render(
        data=evaluation.data,
        screen=first_screen(evaluation),
        findings=details,
        asides=asides,
        has_gallery=has_gallery,
        featured=shown.row(featured_row(evaluation).name) if has_rows else None,
        notes=[*(note.replace("`", "") for note in notes), *evaluation.data_notes],
        caption=caption(evaluation),
        tables=[*all_tables(evaluation), *class_tables(evaluation)],
        figures=_embedded(evaluation, figures) if has_rows else [],
        provenance=sources,
    )


def gallery_page(evaluation: Evaluation, gallery: Sequence[Thumbnail]) -> str:
    """The gallery's HTML. It is a page of its own, so that the report can be shared without the
    images.
    """
    featured = Notation(evaluation).row(featured_row(evaluation).name) if evaluation.rows else None
    template = _template("gallery.html.jinja")
    return template.render(data=evaluation.data, featured=featured, gallery=gallery)


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def _embedded(evaluation: Evaluation, folder: Path) -> list[dict[str, str]]:
    """The name, caption and encoded image of each figure in the folder, in the report's order."""
    captions = dict(CAPTIONS)
    for name in evaluation.shifts:
        captions[f"shift.{name}"] = (
            f"Under the shift {Notation(evaluation).name(name)}, as a mean over seeds."
        )
    for key in evaluation.sweeps:
        captions[f"sweep-{key}"] = f"Test metrics against {key}."
        captions[f"sweep-{key}-norm"] = f"The logit norm during training, for each {key}."
    return [
        {
            "name": file.stem,
            "caption": text if file.stem == name else f"Continued. {text}",
            "png": base64.b64encode(file.read_bytes()).decode(),
        }
        for name, text in captions.items()
        for file in _pages(folder, name)
    ]


def _pages(folder: Path, name: str) -> Iterator[Path]:
    """Yields those of NAME.png, NAME-2.png and so on that exist."""
    file, page = folder / f"{name}.png", 1
    while file.is_file():
        yield file
        page += 1
        file = folder / f"{name}-{page}.png"
