"""Parsing the name of a run, which is NAME[=coefficient][,recipe_key=value...].

An example is `per=0.03,epochs=40`. Runs that differ only in their coefficient compete for one row
of the results.
"""

import re
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAMLError

from calibrant.errors import SettingError
from calibrant.io.storage.yaml_file import parse_yaml

# A name reaches a shell and a file system, and `@` or `:` would break DVC's look-up of stages.
UNSAFE = re.compile(r"[^A-Za-z0-9_.=,+-]")
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
LONGEST = 200


@dataclass(frozen=True)
class RunName:
    text: str
    method: str
    coefficient: float | None
    overrides: dict[str, Any]

    @property
    def row(self) -> str:
        """The name without its coefficient."""
        return ",".join([self.method, *self.text.split(",")[1:]])

    @property
    def row_identity(self) -> tuple[Any, ...]:
        """Equal for rows that differ only in the order or spelling of their overrides."""
        return (self.method, *sorted(self.overrides.items()))


def parse_run_name(text: str, key: str) -> RunName:
    if unsafe := UNSAFE.search(text):
        raise SettingError(
            key,
            f"{text!r} holds {unsafe[0]!r}. A run is NAME[=coefficient][,recipe_key=value...], "
            "in letters, digits and _ . = , + - without spaces.",
        )
    if len(text) > LONGEST:
        raise SettingError(
            key, f"a run's name has {LONGEST} characters at most. Put its overrides in `methods`."
        )
    first, *pairs = text.split(",")
    method, equals, number = first.partition("=")
    overrides: dict[str, Any] = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if not name or not value:
            hint = " A decimal mark is a point." if name.isdigit() else ""
            raise SettingError(key, f"in '{text}', '{pair}' is not recipe_key=value.{hint}")
        if name in overrides:
            raise SettingError(key, f"'{text}' sets {name} twice. Remove one.")
        overrides[name] = _scalar(value)
    return RunName(text, method, _coefficient(method, number, key) if equals else None, overrides)


def _coefficient(method: str, number: str, key: str) -> float:
    if not NUMBER.fullmatch(number):
        raise SettingError(
            key, f"the coefficient of {method} is '{number}', not a number. Write {method}=0.1."
        )
    if number.startswith("-"):
        raise SettingError(
            key,
            f"the coefficient of {method} is {number}, and cannot be negative. "
            f"Did you mean '{method}={number[1:]}'?",
        )
    return float(number)


def _scalar(text: str) -> Any:
    """The number, boolean or null that YAML takes the text for, or else the text."""
    try:
        value = parse_yaml(text)
    except (YAMLError, ValueError):
        return text
    return value if value is None or isinstance(value, int | float) else text
