"""Says which tables a study has, and what stands in them, for Markdown, LaTeX and HTML alike."""

from dataclasses import replace
from itertools import compress

from calibrant.analysis.results import ON_TEST, Evaluation, Row, shift_metric
from calibrant.report.notation import UNDEFINED, Column, Notation
from calibrant.report.tables.comparisons import primary_table, secondary_table
from calibrant.report.tables.detectors import detector_tables
from calibrant.report.tables.published import published_tables
from calibrant.report.tables.shift import shift_tables
from calibrant.report.tables.table import Table, by_row, coefficient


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
    shown = Notation(evaluation)
    for name, title in evaluation.calibrators.items():
        sentences.append(
            f"+{shown.name(name)} uses test data: each half of the test set is measured at the "
            "temperature fitted on the other."
            if name == ON_TEST
            else f"+{shown.name(name)} is after {title}."
        )
    if evaluation.constant:
        sentences.append(
            f"The {evaluation.constant.name} gives every sample the classes' shares of the "
            "training set."
        )
    return " ".join(sentences)


def summary_table(evaluation: Evaluation) -> Table:
    shown, metrics = Notation(evaluation), ["accuracy", "nll", "ece"]
    metrics += [f"ood.{name}.auroc" for name in evaluation.ood]
    metrics += [shift_metric(name, "nll") for name in evaluation.shifts]
    if evaluation.verdict:
        metrics.append(evaluation.verdict.metric)
    columns = {"Coefficient": coefficient, **shown.means(*metrics)}
    table = by_row(shown, "summary", "Summary", evaluation.rows_and_constant, columns)
    return _without_empty_columns(table) if table.lines else table


def all_tables(evaluation: Evaluation) -> list[Table]:
    """The tables in the order in which they are shown, without empty tables and empty columns."""
    shown, rows = Notation(evaluation), evaluation.rows
    mistakes = _detection(shown, "misclassification") | shown.means("aurc")
    further = shown.means(*evaluation.plugin_metrics)
    tables = [
        primary_table(evaluation),
        _intervals(shown, evaluation.rows_and_constant),
        secondary_table(evaluation),
        _calibration(shown, evaluation),
        _calibration_errors(shown, rows),
        _answered(shown, rows),
        by_row(shown, "further-metrics", "Further metrics", rows, further),
        *_prediction_sets(shown, evaluation),
        by_row(shown, "misclassification", "Detecting mistakes, by confidence", rows, mistakes),
    ]
    for name in evaluation.ood:
        columns = {"Score": lambda row: row.ood_score, **_detection(shown, f"ood.{name}")}
        title = f"Detecting the OOD set {shown.name(name)}"
        tables.append(by_row(shown, f"ood-{name}", title, rows, columns))
    tables += [*detector_tables(evaluation), *shift_tables(evaluation)]
    tables += [_costs(shown, rows), *published_tables(evaluation)]
    filled = [_without_empty_columns(table) for table in tables if table.lines]
    return [table for table in filled if len(table.header) > table.labels]


def _without_empty_columns(table: Table) -> Table:
    kept = [any(cell != UNDEFINED for cell in column) for column in zip(*table.lines, strict=True)]
    lines = [list(compress(line, kept)) for line in table.lines]
    return replace(table, header=list(compress(table.header, kept)), lines=lines)


def _intervals(shown: Notation, rows: list[Row]) -> Table:
    names = dict.fromkeys(name for row in rows for name in row.intervals)
    columns: dict[str, Column] = {"Coefficient": coefficient}
    columns |= {shown.title(name): shown.mean_with_interval(name) for name in names}
    columns["Covers"] = lambda row: "seeds, samples" if len(row.by_seed) > 1 else "samples only"
    note = "For new seeds and new test samples, with the same training and validation data."
    if not any(row.seeds for row in rows):
        del columns["Covers"]
        note = "For new samples, with the same model."
    return by_row(shown, "intervals", "Means with 95% intervals", rows, columns, note)


def _calibration(shown: Notation, evaluation: Evaluation) -> Table:
    columns: dict[str, Column] = {
        "Coefficient": coefficient,
        "Mean-field factor": shown.mean("factor", decimals=1),
        "Temperature": temperature(shown),
        **shown.means("accuracy", "nll", "brier", "ece", "ecd"),
        "‖f‖₂": shown.mean("logit_norm", decimals=1),
        "Weight norm": shown.mean("weight_norm", decimals=1),
    }
    title = f"Calibration ({evaluation.ece_bins} bins)"
    return by_row(shown, "calibration", title, evaluation.rows, columns)


def _calibration_errors(shown: Notation, rows: list[Row]) -> Table:
    def noise_floor(row: Row) -> str:
        parts = (row.mean[f"noise_floor.{each}"] for each in ("mean", "low", "high"))
        return "{} [{}, {}]".format(*(shown.number("ece", each) for each in parts))

    columns = {
        **shown.means("ece"),
        "Noise floor": noise_floor,
        **shown.means("equal_mass_ece", "smooth_ece"),
        shown.title("classwise_ece"): shown.mean("classwise_ece", decimals=4),
        **shown.means("mce"),
    }
    note = (
        "The noise floor is the ECE that one of the row's models would score on this many samples "
        "if it were perfectly calibrated, with its 95% range."
    )
    return by_row(
        shown, "calibration-errors", "Calibration error in other forms", rows, columns, note
    )


def _answered(shown: Notation, rows: list[Row]) -> Table:
    columns = shown.means(*(f"answered_at.{n}" for n in (90, 95, 99)))
    note = (
        "The largest share of the test samples, most confident first, that has this accuracy. The "
        "threshold is found on the test set itself, so one chosen beforehand will do less well."
    )
    return by_row(shown, "answered", "Share answered", rows, columns, note)


def _prediction_sets(shown: Notation, evaluation: Evaluation) -> list[Table]:
    if not evaluation.set_coverage:
        return []
    columns = {}
    for kind, label in (("lac", "LAC"), ("aps", "APS"), ("by_class", "By class")):
        for part in ("coverage", "size", "worst_class"):
            name, heading = f"sets.{kind}.{part}", f"{label}: {part.replace('_', ' ')}"
            decimals = 2 if part == "size" else 3
            columns[shown.title(name, heading)] = shown.mean(name, decimals, spread=False)
    title = f"Prediction sets for a coverage of {100 * evaluation.set_coverage:g}%"
    note = (
        "Coverage is the share of sets that hold the true class, and size their mean number of "
        "classes. LAC makes the smallest sets, APS larger ones for harder samples, and the third "
        "kind keeps the promise for each class. Means over random halvings of the test set."
    )
    return [by_row(shown, "sets", title, evaluation.rows, columns, note)]


def _costs(shown: Notation, rows: list[Row]) -> Table:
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
    return by_row(shown, "cost", "Cost and tuning budget", plain, columns, note)


def _detection(shown: Notation, task: str) -> dict[str, Column]:
    columns = {}
    for kind in ("auroc", "aupr", "aupr_chance", "fpr95", "nbaucc"):
        columns[shown.title(kind)] = shown.mean(f"{task}.{kind}", spread=kind != "aupr_chance")
    return columns


def temperature(shown: Notation, spread: bool = True) -> Column:
    """A column of the temperatures, which is empty for a row without one."""
    cell = shown.mean("temperature", decimals=2, spread=spread)
    return lambda row: UNDEFINED if row.mean["temperature"] == 1 else cell(row)
