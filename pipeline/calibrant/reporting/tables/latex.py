"""The tables as LaTeX: a booktabs `tabular` a file, and a document that shows them all."""

import re

from calibrant.analysis.results import Evaluation
from calibrant.reporting.tables.classes import class_tables, one_line
from calibrant.reporting.tables.contents import all_tables, caption
from calibrant.reporting.tables.paper import paper_table, with_display_names
from calibrant.reporting.tables.table import Table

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
    """File name to text."""
    tables = []
    if evaluation.rows:
        of_rows = [paper_table(evaluation), *all_tables(evaluation)]
        tables = [with_display_names(each, evaluation) for each in of_rows] + class_tables(
            evaluation
        )
    files = {f"{table.name}.tex": _tabular(table) for table in tables}
    # pdfLaTeX stops at a letter that it has no font for. It is shown its code point instead.
    foreign = sorted(
        {
            ord(c)
            for text in [*files.values(), caption(evaluation)]
            for c in text
            if c > LAST_LATIN_1
        }
    )
    stand_ins = "".join(
        f"  \\ifcsname u8:\\detokenize{{{chr(code)}}}\\endcsname\\else"
        f"\\DeclareUnicodeCharacter{{{code:04X}}}{{{{[U+{code:04X}]}}}}\\fi\n"
        for code in foreign
    )
    body = [escape(one_line(caption(evaluation))), *map(_section, tables), "\\end{document}\n"]
    return {**files, "results.tex": PREAMBLE % stand_ins + "\n\n".join(body)}


def _tabular(table: Table) -> str:
    def line(at: int, cells: list[str]) -> str:
        texts = enumerate(escape(one_line(cell)) for cell in cells)
        shown = (rf"\textbf{{{text}}}" if (at, c) in table.bold else text for c, text in texts)
        return " & ".join(shown) + r" \\"

    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            line(-1, table.header),
            r"\midrule",
            *(line(*each) for each in enumerate(table.lines)),
            r"\bottomrule",
            "\\end{tabular}\n",
        ]
    )


def _section(table: Table) -> str:
    return (
        f"\\section*{{{escape(table.title)}}}\n{escape(table.note)}\n"
        f"\\par\\nopagebreak\\medskip\\centerline{{\\fitted{{{table.name}.tex}}}}"
    )
