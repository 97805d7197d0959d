"""The rule that an export serves: a list of promises, each with its threshold."""

from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from calibrant.plugins import find_class
from calibrant.posthoc.decisions._promise import ANSWER, UNFAMILIAR, UNSURE, Flags, Outputs, Promise
from calibrant.posthoc.decisions.abstention import Estimate
from calibrant.posthoc.decisions.conformal import Sets
from calibrant.posthoc.decisions.guarantee import Guarantee
from calibrant.posthoc.decisions.unfamiliar import Unfamiliar

Kind = TypeVar("Kind", bound=Promise)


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
class ClassCounts:
    """How many samples one class has, how many of them are answered, and how many rightly.

    `named` counts the answers that name the class, whatever the sample's own class is.
    """

    samples: int
    answered: int
    right: int
    named: int

    @property
    def missed(self) -> int:
        return self.answered - self.right


@dataclass(frozen=True)
class Rule:
    promises: tuple[Promise, ...] = ()

    @classmethod
    def load(cls, stored: list[dict[str, Any]]) -> "Rule":
        promises = []
        for each in stored:
            kind = find_class(__package__, each["kind"], Promise)
            promises.append(kind(**{key: value for key, value in each.items() if key != "kind"}))
        return cls(tuple(promises))

    def stored(self) -> list[dict[str, Any]]:
        """The promises as export.json lists them. A promise's `kind` is the name of its file."""
        return [{"kind": each.kind, **asdict(each)} for each in self.promises]

    def aiming_at(self, estimate: Estimate, validation: Outputs) -> "Rule":
        """Return this rule with a further threshold, which meets `estimate` on validation data."""
        return Rule((estimate.fitted(validation, self.answers(validation)), *self.promises))

    def first(self, kind: type[Kind]) -> Kind | None:
        """The first promise of this kind, if the rule has one."""
        for promise in self.promises:
            if isinstance(promise, kind):
                return promise
        return None

    @property
    def threshold(self) -> float:
        """The certainty below which no input is answered, whatever its class."""
        own = (each for each in self.promises if isinstance(each, Guarantee | Estimate))
        return float(max((each.threshold for each in own), default=0.0))

    def unfamiliar(self, given: Outputs) -> Flags:
        found = given.wild_rows
        for promise in self.promises:
            if promise.status_of_refused == UNFAMILIAR:
                found = found | ~promise.allows(given)
        return found

    def answers(self, given: Outputs) -> Flags:
        found = ~self.unfamiliar(given)
        for promise in self.promises:
            found &= promise.allows(given)
        return found

    def statuses(self, given: Outputs) -> NDArray[np.str_]:
        familiar = np.where(self.answers(given), ANSWER, UNSURE)
        return np.where(self.unfamiliar(given), UNFAMILIAR, familiar)

    def sets(self, given: Outputs) -> Flags | None:
        promise = self.first(Sets)
        return None if promise is None else promise.members(given)

    def measure(self, given: Outputs) -> Answered:
        def mean(values: NDArray[Any]) -> float | None:
            return float(np.mean(values)) if len(values) else None

        answers, sets = self.answers(given), self.sets(given)
        found = Answered(len(given), float(answers.mean()), None)
        if self.first(Unfamiliar) or given.is_wild is not None:
            found = replace(found, unfamiliar=mean(self.unfamiliar(given)))
        if given.labels is None:
            return found
        if sets is not None:
            holds = sets[np.arange(len(given)), given.labels]
            found = replace(found, set_coverage=mean(holds), set_size=mean(sets.sum(axis=1)))
        return replace(
            found, accuracy=mean(given.correct[answers]), accuracy_of_all=mean(given.correct)
        )

    def count_by_class(self, given: Outputs, classes: int) -> list[ClassCounts]:
        labels, answers = given.known_labels, self.answers(given)
        kinds = labels, labels[answers], labels[answers & given.correct], given.predicted[answers]
        counts = (np.bincount(each, minlength=classes).tolist() for each in kinds)
        return [ClassCounts(*each) for each in zip(*counts, strict=True)]
