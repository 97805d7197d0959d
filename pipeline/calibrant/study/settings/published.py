"""A paper's own figures, which the results table sets beside the study's."""

from typing import Annotated, Any

from pydantic import Field, PositiveInt

from calibrant.config.base import BaseSettings
from calibrant.config.recipe import Recipe
from calibrant.errors import SettingError
from calibrant.messages import nearest
from calibrant.metrics.catalogue import DETECTION_METRICS
from calibrant.study.settings.checks import check, refuse_unknown

METRICS = ("coefficient", "accuracy", "nll", "brier", "ece", "mce", "ecd", "logit_norm")
FRACTIONS = ("accuracy", "ece", "mce", *DETECTION_METRICS)


Sentence = Annotated[str, Field(min_length=1, max_length=300)]


class PaperSetting(BaseSettings):
    """How the paper got its figures, as far as it says. `differences` are any further ones."""

    data: Sentence | None = None
    train_samples: PositiveInt | None = None
    test_samples: PositiveInt | None = None
    epochs: PositiveInt | None = None
    seeds: PositiveInt | None = None
    differences: list[Sentence] = Field(default=[])


class Published(BaseSettings):
    """`rows` maps a row to its figures, named as the columns of results.csv are."""

    source: Annotated[str, Field(min_length=1, max_length=200)]
    rows: dict[str, dict[str, float]]
    setting: PaperSetting = Field(default=PaperSetting())


def check_published(values: Any, ood_sets: list[str]) -> Published:
    """Check the section. It may have rows that the study lacks, so that `runs` can be cut down."""
    published = check(Published, values, "published")
    tasks = ["misclassification", *(f"ood.{name}" for name in ood_sets)]
    for row, figures in published.rows.items():
        key = f"published.rows.{row}"
        # It may also have OOD sets that the study lacks, since `calibrant init --ood` replaces
        # them.
        named = [name.rpartition(".")[0] for name in figures if name.startswith("ood.")]
        known = [f"{task}.{metric}" for task in tasks + named for metric in DETECTION_METRICS]
        refuse_unknown(figures, [*METRICS, *known], key)
        for name, value in figures.items():
            if name.rpartition(".")[2] in FRACTIONS and not 0 <= value <= 1:
                raise SettingError(
                    f"{key}.{name}",
                    f"is a fraction, not a percentage. Did you mean {value / 100:g}?",
                )
    return published


def unknown_rows(published: Published, possible: set[str]) -> list[str]:
    """A note on each row that no choice of `runs` could give, and that is probably mistyped."""
    return [
        f"params.yaml: published.rows has '{row}', which is no row's name, so its figures are not "
        f"shown. {nearest(row, possible)}"
        for row in published.rows
        if row not in possible and not _is_an_override(row, possible)
    ]


def _is_an_override(row: str, possible: set[str]) -> bool:
    method, *pairs = row.split(",")
    keys = {pair.partition("=")[0] for pair in pairs}
    return bool(pairs) and method in possible and keys <= Recipe.model_fields.keys()
