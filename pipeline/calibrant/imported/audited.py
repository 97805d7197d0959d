"""`calibrant audit --save`: an audited model's calibrator and thresholds, as an export."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibrant.audit.comparing import Audit
from calibrant.audit.judging import AuditedModel
from calibrant.errors import CalibrantError
from calibrant.export.card import write_card
from calibrant.export.certifying import certificate
from calibrant.export.checking import require_same
from calibrant.export.folder import PREDICTIONS, TOP_LABELS, Description, write_description
from calibrant.export.model import ExportedModel
from calibrant.export.scoring import Scorer
from calibrant.metrics.scored_set import TopLabels
from calibrant.posthoc.calibrators import Fitted, as_predictions
from calibrant.posthoc.decisions._rule import Promises, Rule
from calibrant.runtime.releases import VERSION
from calibrant.storage.whole import whole


@dataclass(frozen=True)
class Certified:
    model: AuditedModel
    scorer: Scorer
    made: Description

    def save(self, folder: Path) -> None:
        with whole(folder) as partial:
            partial.mkdir()
            self.scorer.save(partial)
            write_description(partial, self.made)
            loaded = ExportedModel(partial, None, trust_code=False)
            require_same(loaded._scorer, self.scorer, self.model.test.content)
            write_card(partial)


def certify_audit(audit: Audit, asked: Promises) -> Certified:
    """Without validation data, a random half fits the calibrator and the other half certifies."""
    model, *others = (each for seeds in audit.models.values() for each in seeds)
    if others or len(model.fits) > 1:
        raise CalibrantError("--guarantee and --save take one file, and one --calibrator at most.")
    if model.overlaps and asked.decisions:
        raise CalibrantError(
            "the validation data equals the audited data, and a promise needs samples that nothing "
            "was fitted on. Leave out --validation, and the audited file is split."
        )
    file, fitted = model.test, next(iter(model.fits.values()), None)
    every, is_top = as_predictions(file.content), isinstance(file.content, TopLabels)
    certifies, source = np.ones(size := len(every.logits), bool), file.path.name
    fitting = len(as_predictions(model.validation.content).logits) if model.validation else 0
    if fitted and not model.validation:
        if asked.decisions:
            certifies = np.random.RandomState(0).permutation(size) % 2 == 0
            source = f"{source} (the random half that the calibrator did not see)"
        fits = ~certifies if asked.decisions else certifies
        fitted, fitting = Fitted.on(every.take(fits), fitted.name), int(fits.sum())
    held_out = (scorer := Scorer(fitted))(file.content).take(certifies)
    try:
        rule = Rule.certified(asked, held_out)
    except CalibrantError as error:
        half = " Half of the file fits the calibrator, so it needs twice as many, or --validation."
        raise CalibrantError(f"{error}{half * (not certifies.all())}") from error
    made = certificate(asked, rule, held_out, source) | {
        "calibrant": VERSION,
        "row": file.path.name,
        "classes": list(file.classes),
        "modality": PREDICTIONS,
        "calibrator": fitted and fitted.name,
        "temperature": fitted(every.take(np.arange(1))).temperature if fitted else 1.0,
        "own_code": [],
        "statuses": True,
        "estimate": None,
        "ood": {name: rule.measure(scorer(each.content)) for name, each in model.ood.items()},
        "origin": {"data": file.path.name, "fitting_samples": fitting},
        "notes": model.notes + (_same_samples(model) if asked.decisions else []),
        "checked_on": size,
        PREDICTIONS: {
            "reading": _reading(model),
            "as_probabilities": file.taken_for.startswith("probabilities"),
            "kind": TOP_LABELS if is_top else every.kind,
        },
    }
    return Certified(
        model, scorer, made | ({"warning": fitted.warning} if fitted and fitted.warning else {})
    )


def _same_samples(model: AuditedModel) -> list[str]:
    """Two sets that are each sorted by class can have equal labels too, so this only warns."""
    if not model.validation:
        return []
    ours, theirs = (as_predictions(f.content).known_labels for f in (model.test, model.validation))
    note = (
        "The validation file has the audited file's labels, row for row. If it holds the same "
        "samples, the promises do not hold."
    )
    return [note] * np.array_equal(ours, theirs)


def _reading(model: AuditedModel) -> dict[str, object]:
    # A column's position may mean something else in a file without labels.
    by_position = "'column " in model.test.columns.flags
    columns = model.options.columns if by_position else model.test.columns
    return {
        "kind": model.options.kind,
        "label_column": columns.label,
        "score_columns": columns.scores,
        "predicted_column": columns.predicted,
        "classes": None,
    }
