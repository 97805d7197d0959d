"""What all plans share. A plan is a file in out/plan with all that decides one stage's result.

Each kind of plan is a record that lies beside the code that carries it out. This file imports no
large library, because a stage that only delivers a finished result reads its plan too.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from calibrant.errors import CalibrantError
from calibrant.io.storage.files import read_json


@dataclass(frozen=True)
class Plan:
    """A record that is stored as JSON. One that holds other records overrides `from_json`."""

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        return cls(**content)

    @classmethod
    def from_json_and(cls, content: Mapping[str, Any], **records: Any) -> Self:
        """Make a plan of `content`, with these inner records in place of their JSON."""
        return cls(**{**content, **records})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def read(cls, file: Path) -> Self:
        content = read_json(file)
        try:
            return cls.from_json(content)
        except (KeyError, TypeError) as error:
            raise CalibrantError(
                f"{file} was written by another version of Calibrant. Run `calibrant run`."
            ) from error


@dataclass(frozen=True, kw_only=True)
class StagePlan(Plan):
    """A plan that also identifies the files that its stage uses, and that DVC does not track."""

    # The digest of each source file, or the version of each installed part.
    code: dict[str, str] = field(default_factory=dict)
    # The digest of each other file, such as starting weights.
    outside: dict[str, str | None] = field(default_factory=dict)
