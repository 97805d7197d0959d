"""Says which tables a study has, and what stands in them, for Markdown, LaTeX and HTML alike."""

from dataclasses import replace
from itertools import compress

from calibrant.analysis.results import ON_TEST, Evaluation, Metrics, Row, shift_metric
from calibrant.report.tables.comparisons import primary_table, secondary_table
from calibrant.report.tables.detectors import detector_tables
from calibrant.report.tables.shift import shift_tables
from calibrant.report.tables.table import (
    UNDEFINED,
    Column,
    Table,
    by_row,
    coefficient,
    mean_with_interval,
    metric,
    metric_title,
)


def caption(evaluation: Evaluation) -> str:
    """Says what the tables are measured on, over how many seeds, and what each calibrator is."""
    # A single imported model has no seeds, and is not counted beside trained ones.
    counted = [row for row in evaluation.rows if row.seeds or not evaluation.seeds]
    counts = [max(len(row.seeds) + row.diverged_seeds, 1) for row in counted]
    fewest, most = min(counts, default=1), max(counts, default=1)
    seeds = str(most) if fewest == most else f"{fewest} to {most}"
    spread = f"mean ± standard deviation over {seeds} seeds" if most > 1 else "one seed"
    if evaluation.seeds:
        sentences = [f"Test set of {evaluation.data}, {spread}."]
    elif any(row.is_fitted_once for row in evaluation.rows):
        sentences = [f"Test set of {evaluation.data}. Each model is fitted once."]
    else:
        source = f"{evaluation.rows[0].test_samples:,} predictions in {evaluation.data}"
        sentences = [f"{source}, {spread}." if most > 1 else f"{source}."]
    for name, title in evaluation.calibrators.items():
        sentences.append(
            f"+{name} uses test data: each half of the test set is measured at the temperature "
            "fitted on the other."
            if name == ON_TEST
            else f"+{name} is after {title}."
        )
    if evaluation.constant:
        sentences.append(
            f"The {evaluation.constant.name} gives every sample the classes' shares of the "
            "training set."
        )
    return " ".join(sentences)


def summary_table(evaluation: Evaluation) -> Table:
    columns = {
        "Coefficient": coefficient,
        "Accuracy": metric("accuracy"),
        "NLL": metric("nll"),
        "ECE": metric("ece"),
        **{f"AUROC {name}": metric(f"ood.{name}.auroc") for name in evaluation.ood},
    }
    for name in evaluation.shifts:
        columns[f"NLL {name}"] = metric(shift_metric(name, "nll"))
    return by_row("summary", "Summary", evaluation.rows_and_constant, columns)


def all_tables(evaluation: Evaluation) -> list[Table]:
    """The tables in the order in which they are shown, without empty tables and empty columns."""
    rows = evaluation.rows
    mistakes = {**_detection("misclassification"), "AURC ↓": metric("aurc")}
    tables = [
        primary_table(evaluation),
        _intervals(evaluation.rows_and_constant),
        secondary_table(evaluation),
        _calibration(evaluation),
        _calibration_errors(rows),
        _answered(rows),
        *_prediction_sets(evaluation),
        by_row("misclassification", "Detecting misclassification, by confidence", rows, mistakes),
    ]
    for name in evaluation.ood:
        columns = {"Score": lambda row: row.ood_score, **_detection(f"ood.{name}")}
        tables.append(by_row(f"ood-{name}", f"Detecting the OOD set {name}", rows, columns))
    tables += [*detector_tables(evaluation), *shift_tables(evaluation)]
    tables += [_costs(rows), *_beside_the_paper(evaluation)]
    return [_without_empty_columns(table) for table in tables if table.lines]


def _without_empty_columns(table: Table) -> Table:
    kept = [any(cell != UNDEFINED for cell in column) for column in zip(*table.lines, strict=True)]
    lines = [list(compress(line, kept)) for line in table.lines]
    return replace(table, header=list(compress(table.header, kept)), lines=lines)


def _intervals(rows: list[Row]) -> Table:
    def interval(name: str) -> Column:
        return lambda row: mean_with_interval(row, name)

    names = dict.fromkeys(name for row in rows for name in row.intervals)
    columns: dict[str, Column] = {"Coefficient": coefficient}
    columns |= {metric_title(name): interval(name) for name in names}
    columns["Covers"] = lambda row: "seeds, samples" if len(row.by_seed) > 1 else "samples only"
    note = "For new seeds and new test samples, with the same training and validation data."
    if not any(row.seeds for row in rows):
        del columns["Covers"]
        note = "For new samples, with the same model."
    return by_row("intervals", "Means with 95% intervals", rows, columns, note)


def _calibration(evaluation: Evaluation) -> Table:
    rows = evaluation.rows
    columns: dict[str, Column] = {"Coefficient": coefficient}
    if any(row.mean["factor"] is not None for row in rows):
        columns["Mean-field factor"] = metric("factor", decimals=1)
    columns |= {
        "Temperature": _temperature,
        "Accuracy ↑": metric("accuracy"),
        "NLL ↓": metric("nll"),
        "Brier ↓": metric("brier"),
        "ECE ↓": metric("ece"),
        "ECD ↓": metric("ecd"),
        "‖f‖₂": metric("logit_norm", decimals=1),
        "Weight norm": metric("weight_norm", decimals=1),
    }
    return by_row("calibration", f"Calibration ({evaluation.ece_bins} bins)", rows, columns)


def _calibration_errors(rows: list[Row]) -> Table:
    def noise_floor(row: Row) -> str:
        mean, low, high = (row.mean[f"noise_floor.{each}"] for each in ("mean", "low", "high"))
        return f"{mean:.3f} [{low:.3f}, {high:.3f}]"

    columns = {
        "ECE ↓": metric("ece"),
        "Noise floor": noise_floor,
        "Equal-mass ↓": metric("equal_mass_ece"),
        "Smooth ↓": metric("smooth_ece"),
        "Class-wise ↓": metric("classwise_ece", decimals=4),
        "MCE ↓": metric("mce"),
    }
    note = (
        "The noise floor is the ECE that one of the row's models would score on this many samples "
        "if it were perfectly calibrated, with its 95% range."
    )
    return by_row("calibration-errors", "Calibration error in other forms", rows, columns, note)


def _answered(rows: list[Row]) -> Table:
    columns = {f"At {n}% accuracy": metric(f"answered_at.{n}") for n in (90, 95, 99)}
    note = (
        "The largest share of the test samples, most confident first, that has this accuracy. The "
        "threshold is found on the test set itself, so one chosen beforehand will do less well."
    )
    return by_row("answered", "Share answered", rows, columns, note)


def _prediction_sets(evaluation: Evaluation) -> list[Table]:
    if not evaluation.set_coverage:
        return []
    columns = {}
    for kind, label in (("lac", "LAC"), ("aps", "APS"), ("by_class", "By class")):
        columns[f"{label}: coverage"] = metric(f"sets.{kind}.coverage", spread=False)
        columns[f"{label}: size ↓"] = metric(f"sets.{kind}.size", decimals=2, spread=False)
        columns[f"{label}: worst class"] = metric(f"sets.{kind}.worst_class", spread=False)
    title = f"Prediction sets for a coverage of {100 * evaluation.set_coverage:g}%"
    note = (
        "Coverage is the share of sets that hold the true class, and size their mean number of "
        "classes. LAC makes the smallest sets, APS larger ones for harder samples, and the third "
        "kind keeps the promise for each class. Means over random halvings of the test set."
    )
    return [by_row("sets", title, evaluation.rows, columns, note)]


def _costs(rows: list[Row]) -> Table:
    def cost(key: str) -> Column:
        form = ",.1f" if key.endswith("seconds") else ","
        return lambda row: format(getattr(row.cost, key), form)

    titles = {
        "parameters": "Parameters",
        "passes": "Passes to predict",
        "seconds": "Training (s)",
        "coefficients_tried": "Coefficients tried",
        "models_trained": "Models trained",
        "total_seconds": "All of them (s)",
    }
    note = (
        "Wall-clock times, which include whatever else the machine was doing. An ensemble reuses "
        "its base row's models. A row with more coefficients tried had more chances to do well."
    )
    plain = [row for row in rows if not row.calibrator and row.cost]
    columns = {title: cost(key) for key, title in titles.items()}
    return by_row("cost", "Cost and tuning budget", plain, columns, note)


def _beside_the_paper(evaluation: Evaluation) -> list[Table]:
    if not evaluation.published:
        return []
    theirs = evaluation.published.rows
    rows = [row for row in evaluation.rows if row.name in theirs]

    def cell(figures: Metrics, name: str, form: str) -> str:
        return UNDEFINED if figures.get(name) is None else format(figures[name], form)

    def ours(name: str) -> Column:
        form = "g" if name == "coefficient" else ".4f"
        return lambda row: cell({"coefficient": row.coefficient, **row.mean}, name, form)

    def the_papers(name: str) -> Column:
        return lambda row: cell(theirs[row.name], name, "g")

    columns: dict[str, Column] = {}
    for name in dict.fromkeys(name for row in rows for name in theirs[row.name]):
        columns |= {name: ours(name), f"{name}, paper": the_papers(name)}
    source = evaluation.published.source
    note = f'Columns marked "paper" are copied from {source}. They were not measured in this study.'
    return [by_row("paper", "Beside the paper", rows, columns, note)]


def _detection(task: str) -> dict[str, Column]:
    return {
        "AUROC ↑": metric(f"{task}.auroc"),
        "AUPR ↑": metric(f"{task}.aupr"),
        "AUPR by chance": metric(f"{task}.aupr_chance", spread=False),
        "FPR95 ↓": metric(f"{task}.fpr95"),
        "NBAUCC ↑": metric(f"{task}.nbaucc"),
    }


def _temperature(row: Row) -> str:
    return metric("temperature", decimals=2)(row) if row.mean["temperature"] != 1 else UNDEFINED
