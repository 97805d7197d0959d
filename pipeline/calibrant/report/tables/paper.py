"""summary.tex, the table for a paper: intervals, marks for findings, and the best set in bold.

It fits a page of LaTeX's `article` as it is. Metrics that would make it too wide go on in a further
block below, and if that would make it too long, each method keeps only its candidate.
"""

from calibrant.analysis.results import Evaluation, Row
from calibrant.report.notation import UNDEFINED, Notation
from calibrant.report.tables.escaping import escape_latex
from calibrant.report.tables.table import coefficient

MARKS = {"better": "*", "worse": r"\dagger"}
# The room on the page, and what the parts take in \footnotesize, in points.
PAGE_WIDTH, PAGE_HEIGHT = 345, 540
LETTER, METRIC_COLUMN, COEFFICIENT_COLUMN, PADDING, LINE = 4.6, 50, 30, 6, 10.2
WIDEST_NAME = 140
LINES_OF_A_HEADER = 3


def paper_note(evaluation: Evaluation) -> str:
    note = (
        "Means, with half the width of their 95% intervals. ∗ is better and † worse than the "
        "baseline: a plain model than the plain one, a calibrated model than the calibrated one, "
        "and the calibrated baseline than the plain one."
    )
    if not evaluation.verdict:
        return note
    metric = Notation(evaluation).words(evaluation.verdict.metric)
    return note + (
        f" No model is shown to beat a bold one on {metric}. Only the marks on {metric} of each "
        "method's preferred row, against the baseline's preferred row, are primary tests."
    )


def paper_table(evaluation: Evaluation) -> str:
    shown, rows = Notation(evaluation), evaluation.rows_and_constant
    metrics = list(dict.fromkeys(metric for row in evaluation.rows for metric in row.intervals))
    has_coefficients = any(row.coefficient is not None for row in rows)
    longest = max(len(shown.row(row.name)) for row in rows)
    name_width = min(round(LETTER * max(longest, len("Model"))), WIDEST_NAME)
    room = PAGE_WIDTH - name_width - has_coefficients * (COEFFICIENT_COLUMN + PADDING)
    across = max(1, room // (METRIC_COLUMN + PADDING))
    blocks = [metrics[start : start + across] for start in range(0, len(metrics), across)]
    lines_a_row = -(-round(LETTER * longest) // WIDEST_NAME)
    is_too_long = len(blocks) * (lines_a_row * len(rows) + LINES_OF_A_HEADER) * LINE > PAGE_HEIGHT
    if is_too_long and evaluation.verdict:
        candidates = evaluation.verdict.standings()
        rows = [row for row in rows if row.name in candidates or row is evaluation.constant]

    marks, width = _marks(evaluation), len(blocks[0])
    text = [
        f"% For the caption: {escape_latex(paper_note(evaluation))}",
        rf"\begingroup\footnotesize\setlength{{\tabcolsep}}{{{PADDING // 2}pt}}%",
        rf"\begin{{tabular}}{{@{{}}p{{{name_width}pt}}{'r' * has_coefficients}{'c' * width}@{{}}}}",
    ]
    for at, block in enumerate(blocks):
        header = [
            "Model",
            *["Coef."] * has_coefficients,
            *(_heading(shown.title(each)) for each in block),
        ]
        text += [r"\midrule" if at else r"\toprule", " & ".join(header) + r" \\", r"\midrule"]
        for row in rows:
            verdict = evaluation.verdict
            bold = verdict.metric if verdict and row.name in verdict.best else None
            name = escape_latex(shown.row(row.name))
            cells = [
                (rf"\textbf{{{name}}}" if bold else name) + r"\raggedright" * (lines_a_row > 1),
                *[coefficient(row)] * has_coefficients,
            ]
            cells += [
                _cell(row, each, marks.get((row.name, each), ""), each == bold, shown)
                for each in block
            ]
            text.append(" & ".join(cells) + r" \\")
    return "\n".join([*text, r"\bottomrule", "\\end{tabular}\\endgroup\n"])


def _heading(title: str) -> str:
    """A title that breaks into lines where it is wider than its column."""
    return rf"\parbox[b]{{{METRIC_COLUMN}pt}}{{\centering\hspace{{0pt}}{escape_latex(title)}}}"


def _cell(row: Row, metric: str, mark: str, is_bold: bool, shown: Notation) -> str:
    if metric not in row.intervals:
        return UNDEFINED
    mean, (low, high) = row.value(metric), row.intervals[metric]
    half = shown.number(metric, max(mean - low, high - mean))
    text = shown.number(metric, mean)
    return (rf"\textbf{{{text}}}" if is_bold else text) + rf"$^{{{mark}}}_{{\pm {half}}}$"


def _marks(evaluation: Evaluation) -> dict[tuple[str, str], str]:
    """The mark of each row and metric. A row has several comparisons, and a cell shows one."""
    primary = {
        each.row: each.against for each in evaluation.comparisons if each.family == "primary"
    }
    marks = {}
    for each in evaluation.comparisons:
        row, other = evaluation.row(each.row), evaluation.row(each.against)
        if row.name in primary:
            is_shown = other.name == primary[row.name]
        elif not row.calibrator:
            is_shown = not other.calibrator
        elif row.calibrator == evaluation.reference and other.name == row.plain_name:
            is_shown = True  # the calibrated baseline against the plain one
        else:
            is_shown = other.calibrator == evaluation.reference
        if is_shown:
            marks[each.row, each.metric] = MARKS.get(each.verdict, "")
    return marks
