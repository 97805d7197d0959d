"""Cross-entropy and a linear head: what every other method is compared with."""

from calibrant.methods import Part


class Vanilla(Part):
    """Every hook keeps its default."""
