"""What `calibrant audit` prints. Only the result goes to standard output."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from calibrant.audit.comparing import Audit
from calibrant.audit.report import PAGE, require_report_folder, write_report
from calibrant.reporting.tables.classes import one_line
from calibrant.runtime.messages import summarize_names


def show_audit(audit: Audit, as_json: bool, report: Path | None) -> None:
    if report:
        require_report_folder(report)
    for saved in audit.files:
        content = saved.content
        size = len(content.logits if hasattr(content, "logits") else content)
        _say(
            f"{saved.path}: {size:,} samples of {len(saved.classes):,} classes "
            f"({summarize_names(list(saved.classes))}), "
            f"taken for {saved.taken_for}, as with {saved.columns.flags}."
        )
    for note in audit.notes:
        _say(f"warning: {note}")
    # First, since a reader of the output, such as `head`, may end this command.
    if report:
        write_report(audit, report)
    if as_json:
        print(json.dumps(audit.entry, indent=2, allow_nan=False, default=vars))
    else:
        from calibrant.reporting.tables.markdown import print_text, results_page

        print_text(results_page(replace(audit.evaluation, data_notes=[])))
    if report:
        _say(f"The report is {report / PAGE}.")


def _say(line: str) -> None:
    print(one_line(line), file=sys.stderr)
