"""A file gives the clean file's result, or a question of which one answer gives it."""

import csv
import json
import re

import numpy as np
import pytest
from scipy.special import softmax

from tests.support.audits import audit, outcomes
from tests.support.own_files import FORMS, as_saved
from tests.support.studies import ROOT

INPUTS = ROOT.parent / "shared/inputs"
EXPECTED = {}
if INPUTS.is_dir():
    EXPECTED = json.loads((INPUTS / "expected.json").read_text())
    for name, case in json.loads((INPUTS / "layouts/cases.json").read_text()).items():
        if case["as"] == "audit":
            EXPECTED[f"layouts/{name}"] = case


def drawn(seed):
    """A clean file's columns with others among them, its accuracy, and its mean confidence."""
    random = np.random.default_rng(seed)
    pick, size, classes = random.choice, 300, int(random.choice([2, 2, 3, 12]))
    labels = random.permutation(np.arange(size) % classes)
    logits = random.normal(size=(size, classes)) + 1.5 * np.eye(classes)[labels]
    chances, named = softmax(logits, axis=1), bool(random.integers(2))
    names = np.array([*"cat dog owl ant bee cow elk fox gnu hen jay koi".split()][:classes])  # noqa: SIM905
    spelt = names if named else np.arange(classes)
    truth = pick(["label", "y_true", "target", "Actual", "class", "churn", "species"])
    form = pick(["logits", "chances", "top", "flag", *["single"] * (classes == 2)])
    if form == "top":
        columns = {pick(["pred", "prediction_label"]): spelt[logits.argmax(axis=1)]}
        columns[pick(["confidence", "score", "prediction_score"])] = chances.max(axis=1)
    elif form == "flag":
        columns = {pick(["confidence", "prob", "score"]): chances.max(axis=1)}
    elif form == "single":
        columns = {
            pick(["prob_dog", "dog", "score"] if named else ["y_pred", "p", "p1", "risk"]): chances[
                :, 1
            ]
        }
    else:
        patterns = ["logit_{}", "{}", "z_{}"] if form == "logits" else ["prob_{}", "{}", "{} score"]
        own = pick([names, spelt, spelt])
        columns = dict(
            zip(
                map(pick(patterns).format, own),
                (logits if form == "logits" else chances).T,
                strict=True,
            )
        )
    if form == "flag":
        columns[pick(["correct", "is_correct", "acc"])] = logits.argmax(axis=1) == labels
    else:
        columns[truth] = spelt[labels]
    extras = {
        "id": random.permutation(size),
        "age": random.normal(50, 10, size),
        "fold": random.integers(classes, size=size),
        "site": pick(["north", "south"], size),
        "sample_weight": random.random(size),
        "ood_score": random.random(size),
        "x1": random.normal(size=size),
        "x2": random.normal(size=size) + labels,
        "margin": np.ptp(chances, axis=1),
        "correct": (logits.argmax(axis=1) == labels) * 1,
        "predict": spelt[logits.argmax(axis=1)],
        "guess": spelt[logits.argmax(axis=1)],
        "income": random.integers(10**5, size=size),
        "credit_score": random.normal(600, 50, size),
        "entropy": -(chances * np.log(chances)).sum(axis=1),
        "max_prob": chances.max(axis=1),
        "latency": random.random(size),
        "category": pick(["a", "b", "c"], size),
    }
    columns |= {name: extras[name] for name in pick([*extras], random.integers(4), replace=False)}
    order = random.permutation([*columns]) if random.integers(2) else [*columns]
    rows = [[*order], *([str(columns[name][row]) for name in order] for row in range(size))]
    accuracy = (logits.argmax(axis=1) == labels).mean()
    return rows, pick(FORMS), {"accuracy": accuracy, "confidence": chances.max(axis=1).mean()}


def is_right(entry, clean):
    gap = abs(clean["confidence"] - clean["accuracy"])
    return (entry["accuracy"], entry["ece"]) == pytest.approx((clean["accuracy"], gap))


def test_plausible_columns_give_the_clean_result_or_a_question(tmp_path):
    asked = unanswered = 0
    for seed in range(120):
        rows, form, clean = drawn(seed)
        (tmp_path / "p.csv").write_bytes(as_saved(rows, form))
        question, entries = outcomes(tmp_path / "p.csv", bins=1)
        is_met = any(is_right(each, clean) for each in entries)
        assert is_met or "--score-columns" in (question or ""), (seed, form, rows[0], question)
        # Labels under a name of their own must get a question.
        asked += bool(question) and not {"churn", "species"} & {*rows[0]}
        unanswered += not is_met
    # A reader that always asked, or offered wrong answers only, would be of no use.
    assert asked < 20
    assert unanswered < 3


@pytest.mark.parametrize("skill", [0, 50])
@pytest.mark.parametrize("header", ["label,z0,z1,z2", "label,logit_0,logit_1,logit_2"])
def test_a_useless_and_a_perfect_model_in_a_plain_layout_are_read(tmp_path, header, skill):
    labels = np.arange(90) % 3
    logits = np.random.default_rng(0).normal(size=(90, 3)) + skill * np.eye(3)[labels]
    np.savetxt(file := tmp_path / "p", np.c_[labels, logits], "%g", ",", header=header, comments="")
    assert audit(file).entry["accuracy"] == (logits.argmax(axis=1) == labels).mean()


@pytest.mark.parametrize("name", EXPECTED or [None])
def test_the_reference_inputs_however_they_are_saved(tmp_path, name):
    if name is None:
        pytest.skip("the reference inputs are not beside the checkout, in ../shared/inputs")
    files, expected = [INPUTS / name], EXPECTED[name]
    flag, value = expected.get("flags", ["--kind", None])
    options = {"kind": value} if flag == "--kind" else {"labels": INPUTS / "layouts" / value}
    for form in FORMS if name.endswith(".csv") else ():
        rows = list(csv.reader(files[0].read_text().splitlines()))
        (file := tmp_path / form).write_bytes(as_saved(rows, form))
        files.append(file)
    for file in files:
        question, entries = outcomes(file, **options)
        assert not question or re.search(expected.get("names", ""), question), question
        if expected["must"] == "refuse":
            assert question, file
            assert "--kind" not in question
        else:
            assert not question or "ask" in expected["must"], question
            found = {key: entries[0][key] for key in expected["right"]}
            assert found == pytest.approx(expected["right"], abs=1e-4), file
