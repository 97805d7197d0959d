"""The tables as LaTeX: a booktabs `tabular` a file, and a document that shows them all."""

from calibrant.analysis.results import Evaluation
from calibrant.report.tables.classes import class_tables
from calibrant.report.tables.contents import all_tables, caption
from calibrant.report.tables.escaping import escape_latex
from calibrant.report.tables.paper import paper_note, paper_table
from calibrant.report.tables.table import Table

LAST_LATIN_1 = "\xff"

PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx,iftex,lmodern}
\ifpdftex
  \usepackage[T1]{fontenc}
%s\fi
\newsavebox\tablebox
\newcommand\fitted[1]{\sbox\tablebox{\input{#1}}%%
  \ifdim\wd\tablebox>\linewidth\sbox\tablebox{\resizebox{\linewidth}{!}{\usebox\tablebox}}\fi
  \ifdim\dimexpr\ht\tablebox+\dp\tablebox>0.85\textheight
    \resizebox*{!}{0.85\textheight}{\usebox\tablebox}\else\usebox\tablebox\fi}
\begin{document}
"""


def latex_files(evaluation: Evaluation) -> dict[str, str]:
    """The text of each LaTeX file, by its name. results.tex is the document."""
    files, sections = {}, [escape_latex(caption(evaluation))]
    if evaluation.rows:
        files["summary.tex"] = paper_table(evaluation)
        # It comes first, since the caption is of the other tables.
        sections.insert(0, _section("summary", "Summary", paper_note(evaluation)))
        for table in (*all_tables(evaluation), *class_tables(evaluation)):
            files[f"{table.name}.tex"] = _tabular(table)
            sections.append(_section(table.name, table.title, table.note))
    body = "\n\n".join([*sections, "\\end{document}\n"])
    return {**files, "results.tex": PREAMBLE % _stand_ins("".join([*files.values(), body])) + body}


def _stand_ins(text: str) -> str:
    """Makes pdfLaTeX show the code point of a letter that it has no font for, and not stop."""
    codes = sorted({ord(letter) for letter in text if letter > LAST_LATIN_1})
    return "".join(
        f"  \\ifcsname u8:\\detokenize{{{chr(code)}}}\\endcsname\\else"
        f"\\DeclareUnicodeCharacter{{{code:04X}}}{{{{[U+{code:04X}]}}}}\\fi\n"
        for code in codes
    )


def _tabular(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(map(escape_latex, cells)) + r" \\"

    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            line(table.header),
            r"\midrule",
            *map(line, table.lines),
            r"\bottomrule",
            "\\end{tabular}\n",
        ]
    )


def _section(name: str, title: str, note: str) -> str:
    return (
        f"\\section*{{{escape_latex(title)}}}\n{escape_latex(note)}\n"
        f"\\par\\nopagebreak\\medskip\\centerline{{\\fitted{{{name}.tex}}}}"
    )
