"""The promises that were asked of a model, checked before any work."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real

from calibrant.errors import CalibrantError
from calibrant.posthoc.decisions import BoundedErrors, Promise
from calibrant.posthoc.decisions.conformal import Sets
from calibrant.posthoc.decisions.guarantee import Guarantee
from calibrant.posthoc.decisions.precision import Precision
from calibrant.posthoc.decisions.recall import Recall
from calibrant.posthoc.decisions.unfamiliar import Unfamiliar
from calibrant.runtime.messages import nearest
from calibrant.tables.cells import category_key, plain_name, without_apostrophe

DEFAULT_RISK = 0.05
FAILURES = ("risk", "unfamiliar")
EACH = ""  # in place of a class's name


@dataclass(frozen=True)
class Pick:
    """One of the `candidates` that test results could have picked, with its share of the risk."""

    candidates: int = 1
    share: float = 1.0


@dataclass(frozen=True)
class Promises:
    """Each field is the option of that name. `recall` and `precision` have shares by class."""

    guarantee: float | None = None
    risk: float | None = None
    unfamiliar: float | None = None
    sets: float | None = None
    recall: Mapping[str, float] = field(default_factory=dict)
    precision: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, given in vars(self).items():
            for share in given.values() if isinstance(given, Mapping) else [given]:
                if share is not None:
                    _check_share(name, share)
        if self.risk and not self.has_a_risk:
            raise CalibrantError("--risk needs --guarantee, --recall or --precision.")
        if self.has_a_risk:
            object.__setattr__(self, "risk", self.risk or DEFAULT_RISK)

    def __bool__(self) -> bool:
        return bool(self.has_a_risk or self.unfamiliar or self.sets)

    @property
    def has_a_risk(self) -> bool:
        """The other promises hold on average."""
        return bool(self.guarantee or self.recall or self.precision)

    def listed(self, classes: Sequence[str], risk_share: float = 1.0) -> list[Promise]:
        """In the order in which they are fitted.

        They have equal parts of this model's share of the risk.
        """
        bounded: list[BoundedErrors] = []
        for name, kind in (("recall", Recall), ("precision", Precision)):
            shares = _by_label(getattr(self, name), classes, name)
            bounded += [kind(share, label=label) for label, share in sorted(shares.items())]
        if self.guarantee:
            bounded.append(Guarantee(self.guarantee))
        stated = self.risk or DEFAULT_RISK
        risk = stated * risk_share / max(1, len(bounded))
        return [
            *([Unfamiliar(self.unfamiliar)] if self.unfamiliar else []),
            *(replace(each, risk=risk, stated_risk=stated) for each in bounded),
            *([Sets(self.sets)] if self.sets else []),
        ]


def parse_shares(option: str, arguments: Iterable[str] | None) -> dict[str, float]:
    """From the arguments of `--recall` or `--precision`, each of which is [CLASS=]SHARE."""
    shares: dict[str, float] = {}
    for argument in arguments or ():
        name, _, number = argument.rpartition("=")
        try:
            share = float(number)
        except ValueError:
            raise CalibrantError(
                f"--{option} takes CLASS=SHARE, as in fraud=0.9, or a share alone for each class. "
                f"{argument!r} is neither."
            ) from None
        if shares.setdefault(name.strip(), share) != share:
            raise CalibrantError(f"--{option} has two shares for {name or 'each class'}. Give one.")
    return shares


def _check_share(name: str, share: object) -> None:
    if not isinstance(share, Real) or not 0 < float(share) < 1:
        example = 0.05 if name in FAILURES else 0.95
        given = f"{float(share):g}" if isinstance(share, Real) else repr(share)
        raise CalibrantError(
            f"--{name} takes a share between 0 and 1, such as {example}, not {given}."
        )
    if name in FAILURES and float(share) > 0.5:
        problem = "is how often it may go wrong, so at most 0.5"
        raise CalibrantError(f"--{name} {problem}. Did you mean {1 - float(share):g}?")


def _by_label(shares: Mapping[str, float], classes: Sequence[str], option: str) -> dict[int, float]:
    """A class's own share comes before the one for each class."""
    named: dict[int, float] = {}
    for name, share in shares.items():
        if name != EACH and named.setdefault(_label(name, classes, option), share) != share:
            raise CalibrantError(f"--{option} has two shares for {name}. Give one.")
    return (dict.fromkeys(range(len(classes)), shares[EACH]) if EACH in shares else {}) | named


def _label(name: str, classes: Sequence[str], option: str) -> int:
    for spelt in (str, without_apostrophe, category_key, plain_name):
        found = [at for at, each in enumerate(classes) if spelt(each) == spelt(name)]
        if len(found) == 1:
            return found[0]
    raise CalibrantError(f"--{option}: no class is named {name!r}. {nearest(name, classes)}")
