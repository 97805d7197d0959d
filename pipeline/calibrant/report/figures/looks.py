"""Gives each plain row its colour and marker, which its calibrated rows share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from matplotlib.colors import is_color_like, to_hex

from calibrant.analysis.results import Identity
from calibrant.errors import CalibrantError

# Twelve that stay apart for the three kinds of colour blindness. Most are Okabe and Ito's or Tol's.
COLOURS = (
    *("#333333", "#0072B2", "#E69F00", "#009E73", "#D55E00", "#666633"),
    *("#56B4E9", "#AA3377", "#CC79A7", "#004488", "#EECC66", "#661100"),
)
MARKERS = "osD^vPX*<>ph"


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str

    @property
    def size(self) -> float:
        """The marker's size in points. A cross or a star needs more, to show its shape."""
        return 5.5 if self.marker in "PX*" else 4.0


Looks = dict[str, Look]  # by the rows' plain names


def looks_of(rows: Sequence[Identity], listed: Mapping[str, Sequence[str]]) -> Looks:
    """A row has the look that is `listed` for its method, unless another row has taken part of it.

    The others get free ones. So up to a dozen rows differ in both colour and marker, and any more
    in their combination.
    """
    wishes = {method: _checked(method, Look(*look)) for method, look in listed.items()}
    methods = {row.plain_name: row.method for row in rows}
    found: Looks = {}
    for method, wish in wishes.items():
        # The shortest name is that of the method at the study's own recipe.
        names = sorted((name for name in methods if methods[name] == method), key=len)
        if names and not _clashes(wish, found):
            found[names[0]] = wish
    every = [Look(*pair) for pair in product(COLOURS, MARKERS)]
    for name in methods:
        if name not in found:
            found[name] = min(every, key=lambda look: _clashes(look, found))
    return found


def _clashes(look: Look, taken: Looks) -> int:
    """How much the look has in common with those taken. The very same look weighs most."""
    colour = to_hex(look.colour)
    shared = [
        (to_hex(other.colour) == colour) + (other.marker == look.marker) for other in taken.values()
    ]
    return sum(len(COLOURS) ** 2 if count == 2 else count for count in shared)


def _checked(method: str, look: Look) -> Look:
    if not is_color_like(look.colour) or look.marker not in set(MARKERS):
        raise CalibrantError(
            f"methods/defaults.yaml: {method} needs a colour, and a marker out of {MARKERS}."
        )
    return look
