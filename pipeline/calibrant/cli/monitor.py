"""What `calibrant monitor` prints, and its exit status."""

import json
from pathlib import Path

from calibrant.cli.summary import listed_line
from calibrant.errors import warn
from calibrant.export.monitoring import wording
from calibrant.export.monitoring.columns import Declared
from calibrant.export.monitoring.judging import Monitored, monitor_log
from calibrant.export.monitoring.page import PAGE, require_page_folder, write_page
from calibrant.report.notation import one_line
from calibrant.report.tables.markdown import print_text

ALARM = 3  # 1 is an error, and 2 a wrong option


def monitor_files(
    folder: Path,
    logs: list[Path],
    declared: Declared,
    risk: float | None,
    as_json: bool,
    report: Path | None,
) -> int:
    if report:
        require_page_folder(report, folder)
    found, watching = monitor_log(folder, logs, declared, risk)
    if report:
        write_page(found, watching, folder.resolve().name, report)
    for note in found.notes:
        warn(one_line(note))
    if as_json:
        print(json.dumps(found.as_json(), indent=2, allow_nan=False))
    else:
        print_text(_summary(found) + (f"\n\nThe page is {report / PAGE}." if report else ""))
    return ALARM if found.broken or found.drifted else 0


def _summary(found: Monitored) -> str:
    blocks = [f"{wording.headline(found)} {wording.extent(found)}"]
    for heading, lines in wording.sections(found).items():
        blocks.append("\n".join([f"{heading}:", *map(listed_line, lines)]))
    return "\n\n".join(blocks)
