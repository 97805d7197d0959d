"""Keeps the user's text, such as class names and display names, text in LaTeX and Markdown."""

import re

from calibrant.report.notation import one_line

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


def escape_latex(text: str) -> str:
    # Two hyphens would become a dash, and two commas or apostrophes a quotation mark.
    escaped = "".join(ESCAPES.get(character, character) for character in one_line(text))
    return re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)


def escape_markdown(text: str) -> str:
    """An `_` inside a word is safe, and stays as it is."""
    return re.sub(r"([\\`*<>\[\]&~$|]|\b_|_\b)", r"\\\1", one_line(text))
