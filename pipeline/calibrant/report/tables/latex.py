"""The tables as LaTeX: a booktabs `tabular` a file, and a document that shows them all."""

import re

from calibrant.analysis.results import Evaluation
from calibrant.report.tables.classes import class_tables, one_line
from calibrant.report.tables.contents import all_tables, caption
from calibrant.report.tables.paper import paper_table, with_display_names
from calibrant.report.tables.table import Table

ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "`": r"\textasciigrave{}",
    # At the start of a line, the rule or line break before would take these as its argument.
    "[": "{[}",
    "*": "{*}",
    "(": "{(}",
    "±": r"$\pm$",
    "−": "$-$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "‖": r"$\|$",
    "∗": r"$^{*}$",
    "†": r"$^{\dagger}$",
    **{chr(ord("₀") + digit): f"$_{digit}$" for digit in range(10)},
    "ℓ": r"$\ell$",
    "α": r"$\alpha$",
    "λ": r"$\lambda$",
}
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


def escape(text: str) -> str:
    # Two hyphens would become a dash, and two commas or apostrophes a quotation mark.
    escaped = "".join(ESCAPES.get(character, character) for character in text)
    return re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)


def latex_files(evaluation: Evaluation) -> dict[str, str]:
    """The text of each LaTeX file, by its name. results.tex is the document."""
    tables = []
    if evaluation.rows:
        for table in (paper_table(evaluation), *all_tables(evaluation)):
            tables.append(with_display_names(table, evaluation))
        tables += class_tables(evaluation)
    files = {f"{table.name}.tex": _tabular(table) for table in tables}
    preamble = PREAMBLE % _stand_ins("".join([*files.values(), caption(evaluation)]))
    body = [escape(one_line(caption(evaluation))), *map(_section, tables), "\\end{document}\n"]
    return {**files, "results.tex": preamble + "\n\n".join(body)}


def _stand_ins(text: str) -> str:
    """Makes pdfLaTeX show the code point of a letter that it has no font for, and not stop."""
    codes = sorted({ord(letter) for letter in text if letter > LAST_LATIN_1})
    return "".join(
        f"  \\ifcsname u8:\\detokenize{{{chr(code)}}}\\endcsname\\else"
        f"\\DeclareUnicodeCharacter{{{code:04X}}}{{{{[U+{code:04X}]}}}}\\fi\n"
        for code in codes
    )


def _tabular(table: Table) -> str:
    def line(number: int, cells: list[str]) -> str:
        shown = []
        for column, cell in enumerate(cells):
            text = escape(one_line(cell))
            shown.append(rf"\textbf{{{text}}}" if (number, column) in table.bold else text)
        return " & ".join(shown) + r" \\"

    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            line(-1, table.header),
            r"\midrule",
            *(line(number, cells) for number, cells in enumerate(table.lines)),
            r"\bottomrule",
            "\\end{tabular}\n",
        ]
    )


def _section(table: Table) -> str:
    return (
        f"\\section*{{{escape(table.title)}}}\n{escape(table.note)}\n"
        f"\\par\\nopagebreak\\medskip\\centerline{{\\fitted{{{table.name}.tex}}}}"
    )
