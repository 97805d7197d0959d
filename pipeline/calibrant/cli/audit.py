"""What `calibrant audit` prints. Only the result goes to standard output."""

import json
import re
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

from calibrant.audit.judging import Audit
from calibrant.audit.prediction_file import read_prediction_file
from calibrant.audit.report import PAGE, require_report_folder, write_report
from calibrant.errors import CalibrantError
from calibrant.reporting.tables.classes import one_line
from calibrant.runtime.messages import summarize_names


def read_audit(
    test: tuple[Path, Path | None],
    validation: tuple[Path | None, Path | None],
    ood: list[str],
    kind: str | None,
    bins: int,
) -> Audit:
    """`test` and `validation` are each a file of predictions and one of labels."""
    if validation[1] and not validation[0]:
        raise CalibrantError("--validation-labels needs --validation FILE.")
    outside = {}
    for option in ood:
        name, _, path = option.partition("=")
        if (
            not path
            or not re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", name, re.ASCII)
            or name in outside
        ):
            raise CalibrantError(
                f"--ood takes NAME=FILE, with a name of its own in letters, digits, '_' and '-', "
                f"as in svhn=svhn.npz. '{option}' is not that."
            )
        outside[name] = Path(path).expanduser()
    return Audit(
        read_prediction_file(*test, kind, "--labels"),
        read_prediction_file(validation[0], validation[1], kind, "--validation-labels")
        if validation[0]
        else None,
        {name: read_prediction_file(path, None, kind, None) for name, path in outside.items()},
        bins,
    )


def show_audit(audit: Audit, as_json: bool, report: Path | None) -> None:
    if report:
        require_report_folder(report)
    for saved in audit.files:
        content = saved.content
        size = len(content.logits if hasattr(content, "logits") else content)
        _say(
            f"{saved.path}: {size:,} samples of {len(saved.classes):,} classes "
            f"({summarize_names(list(saved.classes))}), "
            f"taken for {saved.taken_for}."
        )
    for note in audit.notes:
        _say(f"warning: {note}")
    evaluation = cache(audit.evaluation)
    if as_json:
        print(json.dumps(audit.entry, indent=2, allow_nan=False))
    else:
        from calibrant.reporting.tables.markdown import print_text, results_page

        print_text(results_page(replace(evaluation(), data_notes=[])))
    if report:
        write_report(audit, evaluation(), report)
        _say(f"The report is {report / PAGE}.")


def _say(line: str) -> None:
    print(one_line(line), file=sys.stderr)
