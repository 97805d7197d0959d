"""Writes a monitor's page: what it found, and the course of the log."""

import base64
import json
from pathlib import Path

import jinja2

from calibrant.errors import CalibrantError
from calibrant.export.monitoring import wording
from calibrant.export.monitoring.judging import Monitored, Watching
from calibrant.io.storage.files import write_text
from calibrant.posthoc.decisions import percent

PAGE, AS_JSON = "monitor.html", "monitor.json"


def require_page_folder(folder: Path, model: Path) -> None:
    if folder.is_file():
        raise CalibrantError(f"--report: {folder} is a file. Name a folder.")
    if folder.resolve().is_relative_to(model.resolve()):
        raise CalibrantError(f"--report: {folder} is within the export. Name another folder.")


def write_page(found: Monitored, watching: Watching, name: str, folder: Path) -> None:
    # Imported here because matplotlib is slow to load.
    from calibrant.export.monitoring.figure import course_as_png

    source = Path(__file__).with_name(f"{PAGE}.jinja").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    png = course_as_png(found, watching) if found.rows else b""
    page = template.render(
        name=name,
        is_alarm=found.broken or found.drifted,
        headline=wording.headline(found),
        extent=wording.extent(found),
        sections=wording.sections(found),
        notes=found.notes,
        risk=percent(found.risk),
        png=base64.b64encode(png).decode(),
    )
    write_text(folder / PAGE, page)
    write_text(folder / AS_JSON, json.dumps(found.as_json(), indent=2) + "\n")
