"""How every table, figure and sentence writes names and numbers.

`display_names` and `evaluate.percentages` in params.yaml decide that. CSV and JSON files are for
programs, and keep the rows' own names and fractions.
"""

from collections.abc import Callable

from calibrant.analysis.results import BY, Comparison, Evaluation, Row, row_name
from calibrant.metrics.catalogue import HIGHER, LOWER, in_a_sentence, kind_of, metric_title

Column = Callable[[Row], str]
UNDEFINED = "-"
ARROWS = {HIGHER: " ↑", LOWER: " ↓"}


def one_line(name: str) -> str:
    """Replaces line breaks and other unprintable characters with spaces."""
    return "".join(character if character.isprintable() else " " for character in name)


class Notation:
    """The names that it returns may be the user's text, so each format must escape them."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._given = {key: one_line(name) for key, name in evaluation.display_names.items()}
        self._rows = {row.name: row for row in evaluation.rows_and_constant}
        self._percentages = evaluation.percentages

    def name(self, key: str) -> str:
        """The display name of a method, a calibrator, an OOD set or a shift."""
        return self._given.get(key, key)

    def plain(self, plain_name: str) -> str:
        """The display name of a row without its calibrator, with any overrides of its recipe."""
        if plain_name in self._given:
            return self._given[plain_name]
        method, *overrides = plain_name.removesuffix("+ensemble").split(",")
        if method not in self._given:
            return plain_name
        shown = ", ".join([self._given[method], *overrides])
        return f"{shown} + {self.name('ensemble')}" if plain_name.endswith("+ensemble") else shown

    def row(self, name: str) -> str:
        """The display name of a row, or of a row's detector."""
        if name not in self._rows and BY in name:
            row, _, detector = name.rpartition(BY)
            return f"{self.row(row)}{BY}{detector}"
        if name in self._given or name not in self._rows:
            return self.name(name)
        plain, calibrator = self.plain(self._rows[name].plain_name), self._rows[name].calibrator
        if calibrator in self._given:
            return f"{plain} + {self._given[calibrator]}"
        return row_name(plain, calibrator)

    def title(self, metric: str, text: str | None = None) -> str:
        """A heading such as "Accuracy (%) ↑". `text` replaces the metric's own words."""
        unit = " (%)" if self.is_percent(metric) else ""
        return (
            (text or metric_title(metric, self.name))
            + unit
            + ARROWS.get(kind_of(metric).better, "")
        )

    def words(self, metric: str) -> str:
        """The metric as a sentence names it."""
        return in_a_sentence(metric_title(metric, self.name))

    def is_percent(self, metric: str) -> bool:
        return self._percentages and kind_of(metric).is_share

    def scale(self, metric: str) -> int:
        return 100 if self.is_percent(metric) else 1

    def number(self, metric: str, value: float | None, decimals: int = 3) -> str:
        """A value, with as many digits in percent as it has `decimals` as a fraction."""
        if value is None:
            return UNDEFINED
        if self.is_percent(metric):
            return f"{100 * value:z.{decimals - 2}f}"
        return f"{value:z.{decimals}f}"

    def difference(self, metric: str, value: float, sign: str = "") -> str:
        """A difference as `number` writes it, or with more decimals where that would read as 0."""
        decimals = 3
        while value and round(value, decimals) == 0 and decimals < 6:
            decimals += 1
        text = self.number(metric, value, decimals).replace("-", "−")
        return sign + text if value > 0 else text

    def in_words(self, metric: str, value: float, is_difference: bool = False) -> str:
        """A number for a sentence, which has no heading to give its unit."""
        text = self.difference(metric, value) if is_difference else self.number(metric, value)
        if not self.is_percent(metric):
            return text
        return f"{text} points" if is_difference else f"{text}%"

    def interval(self, comparison: Comparison) -> str:
        ends = (comparison.low, comparison.high)
        return f"[{', '.join(self.difference(comparison.metric, end, '+') for end in ends)}]"

    def with_interval(self, comparison: Comparison) -> str:
        """The difference and its interval, and the finding if there is one."""
        difference = self.difference(comparison.metric, comparison.difference, "+")
        return with_finding(f"{difference} {self.interval(comparison)}", comparison)

    def mean(self, metric: str, decimals: int = 3, spread: bool = True) -> Column:
        """A column of the metric's mean over seeds, and its standard deviation if there is one."""

        def cell(row: Row) -> str:
            mean = self.number(metric, row.mean[metric], decimals)
            if mean == UNDEFINED or not spread or row.std[metric] is None:
                return mean
            return f"{mean} ± {self.number(metric, row.std[metric], decimals)}"

        return cell

    def means(self, *metrics: str) -> dict[str, Column]:
        """A column for each metric, by its title."""
        return {self.title(metric): self.mean(metric) for metric in metrics}

    def mean_with_interval(self, metric: str) -> Column:
        def cell(row: Row) -> str:
            ends = (row.intervals | row.published_intervals | row.detector_intervals).get(metric)
            mean = self.number(metric, row.mean.get(metric))
            if ends is None:
                return mean
            return f"{mean} [{self.number(metric, ends[0])}, {self.number(metric, ends[1])}]"

        return cell


def with_finding(text: str, comparison: Comparison) -> str:
    return text if comparison.verdict == "cannot tell" else f"{text} {comparison.verdict}"
