"""The promises that the user asked for, as the options of `export` and `audit` give them.

They are checked when they are made, so that a wrong option is refused before any long work.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real

from calibrant.errors import CalibrantError
from calibrant.io.class_matching import ClassIndex
from calibrant.io.tables.cells import without_apostrophe
from calibrant.messages import nearest
from calibrant.posthoc.decisions._promise import BoundedErrors, Promise
from calibrant.posthoc.decisions.conformal import Sets
from calibrant.posthoc.decisions.guarantee import Guarantee
from calibrant.posthoc.decisions.precision import Precision
from calibrant.posthoc.decisions.recall import Recall
from calibrant.posthoc.decisions.unfamiliar import Unfamiliar

DEFAULT_RISK = 0.05
FAILURES = ("risk", "unfamiliar")
EACH = ""  # in place of a class's name


@dataclass(frozen=True)
class Pick:
    """How the exported model was picked, and so what `share` of the risk is its own.

    A user who names a model may have chosen it by its test results. The risk is then shared among
    all the `candidates` that could have been named.
    """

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
            shares = given.values() if isinstance(given, Mapping) else [given]
            for share in shares:
                if share is not None:
                    check_share(name, share)
        if self.risk and not self.has_a_risk:
            raise CalibrantError("--risk needs --guarantee, --recall or --precision.")
        if self.has_a_risk:
            object.__setattr__(self, "risk", self.risk or DEFAULT_RISK)

    def __bool__(self) -> bool:
        return bool(self.has_a_risk or self.unfamiliar or self.sets)

    @property
    def has_a_risk(self) -> bool:
        """Whether a promise is made at a stated risk. `unfamiliar` and `sets` hold on average."""
        return bool(self.guarantee or self.recall or self.precision)

    def listed(self, classes: Sequence[str], risk_share: float = 1.0) -> list[Promise]:
        """Return the promises, still without thresholds, in the order in which they are fitted.

        Those at a risk get equal parts of `risk_share`, which is this model's share of the risk.
        """
        bounded: list[BoundedErrors] = []
        for name, kind in (("recall", Recall), ("precision", Precision)):
            shares = _by_label(getattr(self, name), classes, name)
            bounded += [kind(share, label=label) for label, share in sorted(shares.items())]
        if self.guarantee:
            bounded.append(Guarantee(self.guarantee))
        stated = self.risk or DEFAULT_RISK
        risk = stated * risk_share / max(1, len(bounded))
        promises: list[Promise] = []
        if self.unfamiliar:
            promises.append(Unfamiliar(self.unfamiliar))
        promises += [replace(each, risk=risk, stated_risk=stated) for each in bounded]
        if self.sets:
            promises.append(Sets(self.sets))
        return promises


def parse_shares(option: str, arguments: Iterable[str] | None) -> dict[str, float]:
    """Read the arguments of `--recall` or `--precision`, each [CLASS=]SHARE, as shares by name."""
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


def check_share(name: str, share: object) -> None:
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
    """Return the shares by class index. A class's own share overrules the one for each class."""
    named: dict[int, float] = {}
    for name, share in shares.items():
        if name == EACH:
            continue
        label = _label(name, classes, option)
        if named.setdefault(label, share) != share:
            raise CalibrantError(f"--{option} has two shares for {name}. Give one.")
    if EACH in shares:
        return dict.fromkeys(range(len(classes)), shares[EACH]) | named
    return named


def _label(name: str, classes: Sequence[str], option: str) -> int:
    index = ClassIndex(classes)
    # The name may be copied from `predict`'s output, which guards some with an apostrophe.
    for spelling in (name, without_apostrophe(name)):
        label = index.find(spelling)
        if label is not None:
            return label
    raise CalibrantError(f"--{option}: no class is named {name!r}. {nearest(name, classes)}")
