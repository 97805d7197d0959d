"""The method of a model that was trained elsewhere: one pass, through a linear head."""

from calibrant.methods import Part


class Imported(Part):
    """Every hook keeps its default."""
