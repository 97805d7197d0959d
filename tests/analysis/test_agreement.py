"""No two statements of a verdict disagree, in random studies of awkward kinds."""

import csv
import io
import json
import re

import numpy as np
import pytest

from calibrant.io.storage.predictions import Predictions
from calibrant.report.figures import forest
from calibrant.report.figures.looks import looks_of
from calibrant.report.findings import HEADINGS, findings
from calibrant.report.first_screen import first_screen
from calibrant.report.tables.comparisons import primary_table
from calibrant.report.tables.csv_files import table_files
from calibrant.report.tables.headline import findings_json, verdict_json
from calibrant.report.tables.paper import paper_table
from tests.support.saved import evaluate, save_study

CLASSES, SAMPLES = 3, 300
LISTS = {
    "best": ("recommended", "too close to call"),
    "behind_an_ensemble": ("behind an ensemble",),
    "ruled_out": ("ruled out",),
    "no_better_than_constant": ("no better than a constant",),
    "collapsed": ("collapsed",),
}
HIGHER_IS_BETTER = ("accuracy", "ood.far.auroc")


def random_study(folder, number):
    """It may have uneven seeds, an ensemble, a wild loser, and a row with vanilla's weights."""
    random = np.random.default_rng(number)
    labels = np.arange(SAMPLES) % CLASSES
    hardness = random.normal(size=(3, SAMPLES, CLASSES))

    def trained(skill, noise):
        logits = 0.8 * hardness + 0.6 * random.normal(size=hardness.shape)
        logits[:2] += random.normal(skill, noise) * np.eye(CLASSES)[labels]
        return logits * random.uniform(1, 3)

    def seeds(skill, noise=0.05):
        return [trained(skill, noise) for _ in range(random.choice([1, 2, 3, 3, 3, 5]))]

    runs = {"vanilla": [trained(1.5, 0.05) for _ in range(random.choice([2, 3, 5]))]}
    for name in ("alpha=1", "beta", "gamma")[: random.integers(1, 4)]:
        runs[name] = seeds(random.choice([0, 0.7, 1.5, 1.5, 1.7, 2.5]))
    if random.random() < 0.5:
        runs["alpha=9"] = seeds(0.3, noise=0.5)
    if random.random() < 0.5:
        runs["twin"] = [each + 0.05 * trained(3, 0.1) for each in runs["vanilla"]]

    def sets(logits):
        validation, test, far = logits.astype(np.float32)
        labelled = {"validation": validation, "test": test}
        return {name: Predictions(each, labels=labels) for name, each in labelled.items()} | {
            "ood-far": Predictions(far)
        }

    study = save_study(folder, {name: [*map(sets, each)] for name, each in runs.items()}, ["far"])
    return evaluate(
        study,
        calibrators=["ts"] * (random.random() < 0.7),
        ensembles=["vanilla"] * (random.random() < 0.6),
        judged_by=random.choice(["nll", "nll", "accuracy", "ece", "ood.far.auroc"]).item(),
        class_counts=[100] * CLASSES * (random.random() < 0.4),
        margin=0.02 if random.random() < 0.2 else None,
    )


def number(text):
    return float(text.replace("−", "-"))


def names_in(text):
    return set(re.split(r", | and ", text))


@pytest.mark.parametrize(
    "study", [*range(25), *(pytest.param(n, marks=pytest.mark.slow) for n in range(25, 200))]
)
def test_all_statements_agree(tmp_path, study):
    evaluation = random_study(tmp_path, study)
    stored = json.loads(verdict_json(evaluation))
    table = {line[0]: line for line in primary_table(evaluation).lines}
    lines = csv.DictReader(io.StringIO(table_files(evaluation)["comparisons.csv"]))
    primary = {line["row"]: line for line in lines if line["family"] == "primary"}
    check_standings(evaluation, stored, table)
    check_comparisons(evaluation, stored, table, primary)
    check_plot(evaluation, stored, primary)
    check_first_screen(evaluation, stored)


def check_standings(evaluation, stored, table):
    assert sorted(name for key in LISTS for name in stored[key]) == sorted(table)
    for key, standings in LISTS.items():
        assert all(table[name][1] in standings for name in stored[key])
    assert [name for name in table if table[name][1] == "recommended"] == [stored["recommended"]]
    assert stored["best_single"] in (None, *stored["best"], *stored["behind_an_ensemble"])

    sentences = dict(line[:-1].split(": ", 1) for line in findings(evaluation) if ": " in line)
    for standing, heading in HEADINGS.items():
        named = names_in(sentences[heading]) if heading in sentences else set()
        assert named == {name for name in table if table[name][1] == standing}
    tracked = json.loads(findings_json(evaluation))["method"]
    for name, line in table.items():
        entry = tracked[evaluation.row(name).plain_name]
        assert (entry["among_all"], entry.get("against_baseline", "-")) == (line[1], line[6])
    bold = re.findall(r"^\\textbf\{(.*?)\}", paper_table(evaluation), re.MULTILINE)
    assert set(bold) == set(stored["best"])


def check_comparisons(evaluation, stored, table, primary):
    open_rows = {each["row"]: each for each in stored["open"]}
    sign = 1 if stored["metric"] in HIGHER_IS_BETTER else -1
    in_the_running = [*stored["best"], *stored["behind_an_ensemble"]]
    for name, line in primary.items():
        low, high = sorted(sign * float(line[end]) for end in ("low", "high"))
        finding = "better" if low > 0 else "worse" if high < 0 else "cannot tell"
        assert line["verdict"] == finding
        assert (float(line["p_adjusted"]) < stored["level"]) == (finding != "cannot tell")
        assert (name in open_rows) == (finding == "cannot tell")

        *_, against, difference, interval, said, advice = table[name]
        assert (against, said) == (
            line["against"],
            finding.replace("cannot tell", "too close to call"),
        )
        assert number(difference) == pytest.approx(float(line["difference"]), abs=5.01e-4)
        printed_low, printed_high = map(number, interval[1:-1].split(", "))
        assert (printed_low <= 0 <= printed_high) == (finding == "cannot tell")

        winner, loser = (name, against) if finding == "better" else (against, name)
        if finding != "cannot tell" and winner not in stored["no_better_than_constant"]:
            assert loser not in stored["best"]
        if name not in in_the_running:
            assert advice == "-"
        if name in open_rows:
            assert open_rows[name]["largest_gain"] == pytest.approx(high)
            seeds, factor = (open_rows[name][key] for key in ("seeds_needed", "test_set_factor"))
            if seeds:
                assert advice.startswith(f"{seeds} seeds")
                assert seeds > min(len(evaluation.row(each).seeds) for each in (name, against))
            if factor:
                assert 1 < number(advice.split()[2]) == pytest.approx(min(factor, 100), rel=0.1)


def check_plot(evaluation, stored, primary):
    axes = forest.draw(evaluation, looks_of(evaluation.rows, {})).axes[0]
    labels = axes.get_yticklabels()
    for bar, dot in zip(axes.lines[1::2], axes.lines[2::2], strict=True):
        label = labels[int(dot.get_ydata()[0])]
        line = primary[label.get_text()]
        expected = [float(line[key]) for key in ("low", "high", "difference")]
        assert [*bar.get_xdata(), *dot.get_xdata()] == pytest.approx(expected)
        assert (dot.get_markerfacecolor() == "white") == (line["verdict"] == "cannot tell")
        assert (label.get_fontweight() == "bold") == (line["row"] == stored["recommended"])
    assert len(axes.lines) == 1 + 2 * len(primary)


def check_first_screen(evaluation, stored):
    screen, lead = first_screen(evaluation), stored["lead"]
    assert re.match(rf"Use {re.escape(stored['recommended'])}[,.]", screen.headline)
    rivals = set(stored["best"]) - {stored["recommended"]}
    said = screen.facts["Its lead"]
    assert said.startswith("Too close to call") == bool(rivals)
    if rivals:
        assert lead["against"] in rivals
        assert lead["low"] <= 0 <= lead["high"]
        assert re.search(rf"from \S+ worse to \S+ better than {re.escape(lead['against'])}\.", said)
    elif lead:
        assert said.startswith("Real")
        assert lead["verdict"] == "better"
    if evaluation.row(stored["recommended"]).is_ensemble and stored["best_single"]:
        assert stored["best_single"] not in stored["best"]
