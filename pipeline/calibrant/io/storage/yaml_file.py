"""Reading YAML as DVC does: version 1.2, in which `1e-4` is a number and `no` is text."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError

from calibrant.errors import CalibrantError

MOST_LEVELS = 50
MOST_VALUES = 200_000  # beyond those that are written out, where aliases repeat them


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = parse_yaml(path.read_text(encoding="utf-8"))
    except OSError as error:
        raise CalibrantError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise CalibrantError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise CalibrantError(f"{path}{line}: not valid YAML: {error.problem}.") from error
    except RecursionError:
        raise CalibrantError(f"{path} is nested more than {MOST_LEVELS} levels deep.") from None
    except OverflowError:
        raise CalibrantError(f"{path} has aliases for over {MOST_VALUES:,} values.") from None
    except (YAMLError, ValueError) as error:
        raise CalibrantError(f"{path}: not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise CalibrantError(f"{path} must hold lines of the form `key: value`.")
    return content


def editor() -> YAML:
    """A YAML reader and writer that keeps comments and layout, for editing a user's file."""
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width, yaml.preserve_quotes = 4096, True
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def parse_yaml(text: str) -> Any:
    """Parse the text. Aliases can make a short text huge, so its depth and size are limited."""
    values = 0

    def respell(value: Any, level: int = 0) -> Any:
        """Make 30, 30.0 and 3e1 one value, as they are to DVC."""
        nonlocal values
        values += 1
        if level > MOST_LEVELS:
            raise RecursionError
        if values > len(text) + MOST_VALUES:
            raise OverflowError
        if isinstance(value, dict):
            return {str(key): respell(item, level + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [respell(item, level + 1) for item in value]
        return int(value) if isinstance(value, float) and value.is_integer() else value

    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _CountingMerges
    return respell(yaml.load(text))


class _CountingMerges(SafeConstructor):
    """Limits the values that `<<` copies, which happens before `parse_yaml` can count them."""

    _merged = 0

    def flatten_mapping(self, node: Any) -> None:
        super().flatten_mapping(node)
        self._merged += len(node.merge or ())
        if self._merged > MOST_VALUES:
            raise OverflowError
