"""The decisions together: what was asked of a model, and the thresholds that it then serves."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.posthoc.decisions import Decision, Flags, Outputs
from calibrant.posthoc.decisions.abstention import Estimate
from calibrant.posthoc.decisions.conformal import Sets
from calibrant.posthoc.decisions.guarantee import Guarantee
from calibrant.posthoc.decisions.unfamiliar import Unfamiliar

ANSWER, UNSURE, UNFAMILIAR, UNREADABLE = STATUSES = ("answer", "unsure", "unfamiliar", "unreadable")
DEFAULT_RISK = 0.05
FAILURES = ("risk", "unfamiliar")


@dataclass(frozen=True)
class Promises:
    """Each field is the option of that name."""

    guarantee: float | None = None
    risk: float | None = None
    unfamiliar: float | None = None
    sets: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 0 < value < 1:
                example = 0.05 if name in FAILURES else 0.95
                raise CalibrantError(
                    f"--{name} takes a share between 0 and 1, such as {example}, not {value:g}."
                )
            if name in FAILURES and (value or 0) > 0.5:
                problem = "is how often it may go wrong, so at most 0.5"
                raise CalibrantError(f"--{name} {problem}. Did you mean {1 - value:g}?")
        if self.risk and not self.guarantee:
            raise CalibrantError("--risk is the risk of a guarantee, and needs --guarantee.")
        if self.guarantee:
            object.__setattr__(self, "risk", self.risk or DEFAULT_RISK)

    @property
    def decisions(self) -> list[Decision]:
        return [
            *([Guarantee(self.guarantee, self.risk or DEFAULT_RISK)] if self.guarantee else []),
            *([Unfamiliar(self.unfamiliar)] if self.unfamiliar else []),
            *([Sets(self.sets)] if self.sets else []),
        ]


@dataclass(frozen=True)
class Answered:
    """How a rule fares on a set. `accuracy` is among the share `coverage` that gets an answer."""

    samples: int
    coverage: float
    accuracy: float | None
    accuracy_of_all: float | None = None
    unfamiliar: float | None = None
    set_coverage: float | None = None
    set_size: float | None = None


@dataclass(frozen=True)
class Rule:
    threshold: float = 0.0
    unfamiliar_above: float | None = None
    set_threshold: float | None = None

    @classmethod
    def certified(cls, asked: Promises, held_out: Outputs) -> "Rule":
        """A guarantee is of the rule as it is served, so unfamiliar samples are set aside."""
        rule = cls()
        if asked.unfamiliar:
            with _of_the_option("--unfamiliar"):
                rule = replace(rule, unfamiliar_above=Unfamiliar(asked.unfamiliar).fit(held_out))
        if asked.guarantee:
            familiar = held_out.take(~rule.unfamiliar(held_out))
            decision = Guarantee(asked.guarantee, asked.risk or DEFAULT_RISK)
            with _of_the_option("--guarantee"):
                rule = replace(
                    rule, threshold=decision.fit(familiar, len(held_out) - len(familiar))
                )
        return replace(rule, set_threshold=Sets(asked.sets).fit(held_out) if asked.sets else None)

    def aiming_at(self, estimate: Estimate, validation: Outputs) -> "Rule":
        """An unfamiliar sample counts against the coverage, and not in the accuracy."""
        strange = self.unfamiliar(validation)
        if estimate.accuracy is None:
            validation = replace(validation, certainty=np.where(strange, 0, validation.certainty))
        else:
            validation = validation.take(~strange)
        return replace(self, threshold=estimate.fit(validation))

    def unfamiliar(self, given: Outputs) -> Flags:
        if self.unfamiliar_above is None:
            return np.zeros(len(given), bool)
        return Unfamiliar.decide(self.unfamiliar_above, given)

    def statuses(self, given: Outputs) -> NDArray[np.str_]:
        is_sure = Decision.decide(self.threshold, given)
        return np.where(self.unfamiliar(given), UNFAMILIAR, np.where(is_sure, ANSWER, UNSURE))

    def sets(self, given: Outputs) -> Flags | None:
        return None if self.set_threshold is None else Sets.decide(self.set_threshold, given)

    def measure(self, given: Outputs) -> Answered:
        def mean(values: NDArray[np.generic]) -> float | None:
            return float(np.mean(values)) if len(values) else None  # type: ignore[arg-type]

        answers, sets = self.statuses(given) == ANSWER, self.sets(given)
        found = Answered(len(given), float(answers.mean()), None)
        if self.unfamiliar_above is not None:
            found = replace(found, unfamiliar=mean(self.unfamiliar(given)))
        if given.labels is None:
            return found
        if sets is not None:
            holds = sets[np.arange(len(given)), given.labels]
            found = replace(found, set_coverage=mean(holds), set_size=mean(sets.sum(axis=1)))
        return replace(
            found, accuracy=mean(given.correct[answers]), accuracy_of_all=mean(given.correct)
        )


@contextmanager
def _of_the_option(name: str) -> Iterator[None]:
    try:
        yield
    except CalibrantError as error:
        raise CalibrantError(f"{name}: {error}") from error
