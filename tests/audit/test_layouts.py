"""Predictions as common tools save them: each is read, or asked about with the right flags."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from tests.support.audits import outcomes

RANDOM = np.random.default_rng(0)
SIZE = 200
NAMES = np.array(["cat", "dog", "sea lion", "yak"])
Y = RANDOM.integers(4, size=SIZE)
Z = RANDOM.normal(size=(SIZE, 4)) + 1.8 * np.eye(4)[Y]
P = softmax(Z, axis=1)
GUESS, TOP, RANKS = P.argmax(axis=1), P.max(axis=1), np.argsort(-P, axis=1)
SORTED, RIGHT = -np.sort(-P, axis=1), GUESS == Y
# A model of two classes, and its probability of the second.
B = RANDOM.integers(2, size=SIZE)
Q = softmax(RANDOM.normal(size=(SIZE, 2)) + 1.8 * np.eye(2)[B], axis=1)[:, 1]
B_GUESS, B_TOP, YES = (Q > 0.5) * 1, np.maximum(Q, 1 - Q), np.array(["No", "Yes"])
AGE, FILES = RANDOM.normal(50, 9, SIZE), [f"{n}.jpg" for n in range(SIZE)]
FOUR, TWO = (RIGHT.mean(), TOP.mean()), ((B_GUESS == B).mean(), B_TOP.mean())


def each(pattern, values, names=range(4)):
    return {pattern.format(name): column for name, column in zip(names, values.T, strict=False)}


def ranked(most, name, score):
    return [
        [{name: NAMES[k], score: row[k]} for k in order[:most]]
        for row, order in zip(P, RANKS, strict=True)
    ]


READ = {
    "tidymodels": (
        FOUR,
        {".pred_class": NAMES[GUESS], **each(".pred_{}", P, NAMES), "truth": NAMES[Y]},
    ),
    "mlr3": (FOUR, {"truth": NAMES[Y], "response": NAMES[GUESS], **each("prob.{}", P, NAMES)}),
    "caret": (FOUR, {"pred": NAMES[GUESS], "obs": NAMES[Y], **each("{}", P, NAMES), "age": AGE}),
    "rapidminer": (FOUR, {"label": NAMES[Y], **each("confidence({})", P, NAMES)}),
    "knime": (FOUR, {"class": NAMES[Y], **each("P (class={})", P, NAMES)}),
    "datarobot": (FOUR, {"actual": NAMES[Y], **each("kind_{}_PREDICTION", P, NAMES)}),
    "names ending in digits": (FOUR, {"label": [f"G{k + 1}" for k in Y], **each("G{}", P, "1234")}),
    "names and numbers": (FOUR, {"label": Y, "label_text": NAMES[Y], **each("p_{}", P, NAMES)}),
    "both kinds": (FOUR, {"label": Y, **each("prob_{}", P), **each("logit_{}", Z)}),
    "spark": (
        FOUR,
        {"label": Y * 1.0, "rawPrediction": (9 * P).tolist(), "probability": P.tolist()},
    ),
    "weka": (FOUR, {"actual": NAMES[Y], "predicted": NAMES[GUESS], "prediction": TOP}),
    "top labels twice": (
        FOUR,
        {
            "true_idx": Y,
            "true_label": NAMES[Y],
            "pred_idx": GUESS,
            "pred_label": NAMES[GUESS],
            "conf": TOP,
        },
    ),
    "pipeline": (FOUR, {"gold": NAMES[Y], "label": NAMES[GUESS], "score": TOP}),
    "pipeline's lists": (FOUR, {"label": NAMES[Y], "output": ranked(4, "label", "score")}),
    "pipeline's top two": (FOUR, {"label": NAMES[Y], "output": ranked(2, "label", "score")}),
    "an object": (
        FOUR,
        {"label": NAMES[Y], "prediction": [row[0] for row in ranked(1, "label", "score")]},
    ),
    "scores by name": (
        FOUR,
        {
            "label": NAMES[Y],
            "probs": [dict(zip(NAMES.tolist(), row.tolist(), strict=True)) for row in P],
        },
    ),
    "flags": (FOUR, {"id": FILES, "confidence": TOP, "correct": RIGHT}),
    "flags in words": (FOUR, {"prob": TOP, "is_correct": YES[RIGHT * 1]}),
    "flags and logarithms": (FOUR, {"logprob": np.log(TOP), "exact_match": RIGHT * 1.0}),
    "flags that a judge gave": (
        FOUR,
        {
            "target": [f"{n / 7}" for n in Y],
            "prediction": FILES,
            "confidence": TOP,
            "correct": RIGHT,
        },
    ),
    "flags that allow for wording": (
        FOUR,
        {
            "gold": NAMES[Y],
            "prediction": [f"a {n}" for n in NAMES[GUESS]],
            "confidence": TOP,
            "acc": RIGHT,
        },
    ),
    "a flag beside one class": (TWO, {"label": B, "prob": Q, "correct": B_GUESS == B}),
    "a score beside inputs": (TWO, {"credit_score": AGE, "y": B, "churn_probability": Q}),
    "the first class": (TWO, {"y_true": YES[B], "prob_class_no": 1 - Q}),
    "mixed spellings": (
        FOUR,
        {
            "label": NAMES[Y],
            "prediction": np.where(AGE > 50, NAMES[GUESS], np.char.title(NAMES[GUESS])),
            "conf": TOP,
        },
    ),
    "one-hot columns": (
        FOUR,
        {**each("true_{}", np.eye(4)[Y], NAMES), **each("pred_{}", P, NAMES)},
    ),
    "lists in an object": (
        FOUR,
        {"y": NAMES[Y], "output": [{"classes": NAMES.tolist(), "scores": p} for p in P.tolist()]},
    ),
    "positive first": (TWO, {"label": B, "prob_pos": Q, "prob_neg": 1 - Q}),
    "a margin": (TWO, {"y_true": B, "y_pred": B_GUESS, "y_score": np.log(Q / (1 - Q))}),
    "its logarithm": (TWO, {"label": B, "log_prob": np.log(Q)}),
}
ASKED = {
    "top k": (FOUR, {"label": Y, **each("index_{}", RANKS), **each("prob_{}", SORTED)}),
    "top two": (
        FOUR,
        {
            "label": NAMES[Y],
            **each("top{}_name", NAMES[RANKS], "12"),
            **each("top{}_prob", SORTED, "12"),
        },
    ),
    "another order": (FOUR, {"label": Y, **each("prob_{}", P[:, [0, 1, 3, 2]])}),
    "names for numbered columns": (FOUR, {"label": NAMES[Y], **each("p{}", P)}),
    "labels of their own name": (FOUR, {"species": NAMES[Y], **each("{}", P, NAMES)}),
    "predictions called label": (FOUR, {"label": GUESS, "kind": Y, **each("p{}", P)}),
    "a sum is no name": (FOUR, {"label": Y, **each("{}", P, "abcd"), "spread": P.std(axis=1)}),
    "a confidence of its own name": (FOUR, {"label": Y, "pred": GUESS, "sureness": TOP}),
    "a flag of its own name": (FOUR, {"confidence": TOP, "grade": RIGHT}),
    "choices": (
        FOUR,
        {
            "answer": np.array([*"ABCD"])[Y],
            "m_correct": RIGHT,
            **each("m_choice{}_probs", P, "ABCD"),
        },
    ),
    "a judge's verdict": (
        FOUR,
        {
            "gold": NAMES[Y],
            "prediction": np.where(AGE > 45, NAMES[GUESS], "it is one"),
            "confidence": TOP,
            "grade": np.where(RIGHT, "CORRECT", "INCORRECT"),
        },
    ),
    "an input called score": (TWO, {"credit_score": (AGE + 6 * B) / 99, "target": B, "pd": Q}),
    "an input called class": (TWO, {"survived": B, "class": B ^ (AGE > 56), "probability": Q}),
    "labels called correct": (TWO, {"correct": B, "predicted": B_GUESS, "confidence": B_TOP}),
    "a flag called label": (FOUR, {"confidence": TOP, "label": RIGHT * 1}),
    "lists in another order": (FOUR, {"label": Y, "probs": P[:, ::-1].tolist()}),
    "lists that name no class": (FOUR, {"label": NAMES[Y], "logits": Z.tolist()}),
    "pycaret": (TWO, {"target": B, "Label": B_GUESS, "Score": B_TOP}),
    "an unknown predicted column": (TWO, {"label": B, "call": B_GUESS, "confidence": B_TOP}),
    "two models": (TWO, {"label": B, "prob_a": Q, "prob_b": Q**2}),
    "a class that no name gives": (TWO, {"label": NAMES[B], "probability": Q}),
}
NEVER_READ = {
    "libsvm": {"labels": B_GUESS, "1": Q, "0": 1 - Q},
    "a pipeline without labels": {"label": YES[B_GUESS], "score": B_TOP},
    "inputs": {"label": B, "age": AGE - 9 * B, "income": 900 * AGE + 9000 * B},
    "standardised inputs": {"label": B, "x1": Z[:, 0] - 2 * B, "x2": Z[:, 1] + 2 * B},
    "an embedding": {"label": Y, "embedding": Z.tolist()},
    "a row for each class": {
        "label": np.r_[B, B],
        "class": [0] * SIZE + [1] * SIZE,
        "p": np.r_[1 - Q, Q],
    },
    "distances": {"label": NAMES[Y], **each("{}", 9 - Z, NAMES)},
    "the true class's score": {"gold_prob": P[range(SIZE), Y], "correct": RIGHT},
    "the opposite flag": {"confidence": TOP, "not_correct": ~RIGHT},
    "unlabelled rows": {
        "actual": np.where(AGE > 60, "?", NAMES[Y]),
        "pred": NAMES[GUESS],
        "conf": TOP,
    },
    "the top scores alone": {"label": Y, "probs": SORTED.tolist()},
}


def saved(folder, columns):
    """The table as CSV, and as JSON Lines."""
    records = json.loads(pd.DataFrame(columns).to_json(orient="records", double_precision=15))
    pd.DataFrame(records).to_csv(folder / "p.csv", index=False)
    (folder / "p.jsonl").write_text("\n".join(map(json.dumps, records)))
    return folder / "p.csv", folder / "p.jsonl"


def is_right(entry, expected):
    accuracy, confidence = expected
    # With one bin, the ECE is the gap between the mean confidence and the accuracy.
    return (entry["accuracy"], entry["ece"]) == pytest.approx(
        (accuracy, abs(confidence - accuracy))
    )


@pytest.mark.parametrize("name", READ)
def test_names_that_fit_a_layout_are_read(tmp_path, name):
    expected, columns = READ[name]
    for file in saved(tmp_path, columns):
        question, entries = outcomes(file, bins=1)
        assert not question
        assert is_right(entries[0], expected)


@pytest.mark.parametrize("name", ASKED)
def test_other_names_get_a_question_whose_first_answer_is_right(tmp_path, name):
    expected, columns = ASKED[name]
    question, entries = outcomes(saved(tmp_path, columns)[0], bins=1)
    assert question
    assert is_right(entries[0], expected), question


@pytest.mark.parametrize("name", NEVER_READ)
def test_what_only_looks_like_predictions_is_not_measured(tmp_path, name):
    for file in saved(tmp_path, NEVER_READ[name]):
        assert outcomes(file)[0]


def test_a_zero_shot_pipelines_parallel_lists(tmp_path):
    columns = {"gold": NAMES[Y], "labels": NAMES[RANKS].tolist(), "scores": SORTED.tolist()}
    for file in saved(tmp_path, columns):
        question, entries = outcomes(file, bins=1)
        assert not question
        assert is_right(entries[0], FOUR)
