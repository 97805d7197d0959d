"""What `calibrant audit` prints. Only the result goes to standard output."""

import json
import shlex
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibrant.analysis.audit.comparing import Audit
from calibrant.errors import WARNING, CalibrantError
from calibrant.io.predictions.prediction_file import PredictionFile
from calibrant.messages import summarize_names
from calibrant.posthoc.calibrators import calibrator_names
from calibrant.posthoc.decisions import Promises
from calibrant.report.audit_folder import PAGE, require_report_folder, write_report
from calibrant.report.notation import one_line
from calibrant.report.tables.audit_summary import WIDTH, audit_summary
from calibrant.report.tables.markdown import print_text


@dataclass(frozen=True)
class Saving:
    """The options of `--save`. `study` is the one whose own calibrators and detectors are used."""

    folder: Path | None = None
    onnx: bool = False
    detector: str | None = None
    study: Path | None = None

    def check(self, asked: Promises, calibrators: list[str]) -> None:
        """Refuses what cannot be saved, before any file is read."""
        if not self.folder:
            if self.onnx or asked.unfamiliar or self.detector:
                raise CalibrantError("--onnx, --unfamiliar and --detector need --save DIR.")
            return
        from calibrant.export.folder import require_unused
        from calibrant.export.onnx import require_convertible
        from calibrant.export.request import Request

        require_unused(self.folder)
        Request(asked, detector=self.detector)
        if self.onnx:
            known = (name for name in calibrators if name in calibrator_names())
            require_convertible(None, next(known, None), self.detector)


def show_audit(
    audit: Audit,
    as_json: bool,
    report: Path | None,
    asked: Promises | None = None,
    saving: Saving | None = None,
) -> None:
    saving = saving or Saving()
    if report:
        require_report_folder(report)
    for file in audit.files:
        _say_how_it_was_read(file)
    for note in audit.notes:
        _say(f"{WARNING}{note}")
    certified: dict[str, Any] = {}
    if asked is not None and (asked.has_a_risk or saving.folder):
        certified = _certify(audit, asked, saving)
    # First, since a reader of the output, such as `head`, may end this command.
    if report:
        write_report(audit, report)
    if as_json:
        print(json.dumps(audit.entry | certified, indent=2, allow_nan=False, default=vars))
    else:
        print_text(audit_summary(audit.evaluation))
    if report:
        _say(f"The report is {report / PAGE}.")


def _say_how_it_was_read(file: PredictionFile) -> None:
    size = f"{len(file):,} samples"
    if not file.has_flags_only:
        size += f" of {len(file.classes):,} classes ({summarize_names(list(file.classes))})"
    _say(f"{file.path}:")
    for text in (f"{size}, taken for {file.taken_for},", f"as with {file.columns.flags}"):
        for line in textwrap.wrap(one_line(text), WIDTH - 2, break_on_hyphens=False, max_lines=3):
            print(f"  {line}", file=sys.stderr)


def _certify(audit: Audit, asked: Promises, saving: Saving) -> dict[str, Any]:
    """Certify, print the summary and save if asked. Return what `--json` adds for it."""
    from calibrant.cli.summary import export_summary
    from calibrant.export import findings
    from calibrant.export.audited import certify_audit

    found = certify_audit(audit, asked, saving.detector)
    save = saving.folder
    made = found.save(save, saving.study, saving.onnx) if save else found.description
    if summary := export_summary(made):
        print(f"\n{summary}\n", file=sys.stderr)
    if asked.guarantee:
        _say(f"It abstains below {made.rule.threshold:.6g}.")
    for line in findings.warnings(made):
        _say(f"{WARNING}{line}")
    if save:
        _say(f"Saved. Apply it with `calibrant predict {shlex.quote(str(save))} PREDICTIONS`.")
    if not asked:
        return {}
    keys = ("promises", "rule", "threshold", "by_class")
    stored = made.stored()
    return {"certificate": stored["certificate"] | {key: stored[key] for key in keys}}


def _say(line: str) -> None:
    print(one_line(line), file=sys.stderr)
