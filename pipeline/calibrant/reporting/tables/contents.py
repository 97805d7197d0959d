"""Which tables a study has, and what stands in them."""

from dataclasses import replace
from itertools import compress

from calibrant.analysis.results import ON_TEST, Evaluation, Metrics, Row, shift_metric
from calibrant.reporting.tables.comparisons import primary_table, secondary_table
from calibrant.reporting.tables.detectors import detector_tables
from calibrant.reporting.tables.shift import shift_tables
from calibrant.reporting.tables.table import (
    UNDEFINED,
    Column,
    Table,
    by_row,
    metric,
    metric_title,
)


def caption(evaluation: Evaluation) -> str:
    counts = sorted(
        {
            len(row.seeds) + row.diverged_seeds
            for row in evaluation.rows
            if row.seeds or not evaluation.seeds
        }
    ) or [1]
    seeds = " to ".join(map(str, dict.fromkeys([max(counts[0], 1), counts[-1]])))
    spread = f"mean ± standard deviation over {seeds} seeds" if counts[-1] > 1 else "one seed"
    if evaluation.seeds:
        sentences = [f"Test set of {evaluation.data}, {spread}."]
    else:
        size, several = evaluation.rows[0].test_samples, f", {spread}" * (counts[-1] > 1)
        sentences = [f"{size:,} predictions in {evaluation.data}{several}."]
    for name, title in evaluation.calibrators.items():
        sentences.append(
            f"+{name} uses test data: each half of the test set is measured at the temperature "
            "fitted on the other."
            if name == ON_TEST
            else f"+{name} is after {title}."
        )
    return " ".join(sentences)


def summary_table(evaluation: Evaluation) -> Table:
    columns = {
        "Coefficient": _coefficient,
        "Accuracy": metric("accuracy"),
        "NLL": metric("nll"),
        "ECE": metric("ece"),
        **{f"AUROC {name}": metric(f"ood.{name}.auroc") for name in evaluation.ood},
    }
    for name in evaluation.shifts:
        columns[f"NLL {name}"] = metric(shift_metric(name, "nll"))
    return by_row("summary", "Summary", evaluation.rows, columns)


def all_tables(evaluation: Evaluation) -> list[Table]:
    rows = evaluation.rows
    mistakes = {**_detection("misclassification"), "AURC ↓": metric("aurc")}
    tables = [
        primary_table(evaluation),
        _intervals(rows),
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
        def cell(row: Row) -> str:
            if name not in row.intervals:
                return UNDEFINED
            low, high = row.intervals[name]
            return f"{row.mean[name]:.3f} [{low:.3f}, {high:.3f}]"

        return cell

    names = dict.fromkeys(name for row in rows for name in row.intervals)
    columns: dict[str, Column] = {"Coefficient": _coefficient}
    columns |= {metric_title(name): interval(name) for name in names}
    columns["Covers"] = lambda row: "seeds, samples" if len(row.by_seed) > 1 else "samples only"
    note = "For new seeds and new test samples, with the same training and validation data."
    if not any(row.seeds for row in rows):
        del columns["Covers"]
        note = "For new samples, with the same model."
    return by_row("intervals", "Means with 95% intervals", rows, columns, note)


def _calibration(evaluation: Evaluation) -> Table:
    rows = evaluation.rows
    columns: dict[str, Column] = {"Coefficient": _coefficient}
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
    columns = {
        "ECE ↓": metric("ece"),
        "Noise floor": lambda row: "{:.3f} [{:.3f}, {:.3f}]".format(
            *(row.mean[f"noise_floor.{each}"] for each in ("mean", "low", "high"))
        ),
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
    columns = {
        f"{title}: {what}": metric(f"sets.{kind}.{name}", decimals=decimals, spread=False)
        for kind, title in (("lac", "LAC"), ("aps", "APS"), ("by_class", "By class"))
        for name, what, decimals in (
            ("coverage", "coverage", 3),
            ("size", "size ↓", 2),
            ("worst_class", "worst class", 3),
        )
    }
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


def _coefficient(row: Row) -> str:
    return UNDEFINED if row.coefficient is None else f"{row.coefficient:g}"


def _temperature(row: Row) -> str:
    return metric("temperature", decimals=2)(row) if row.mean["temperature"] != 1 else UNDEFINED
