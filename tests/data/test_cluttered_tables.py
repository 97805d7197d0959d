"""Whatever is added to a clean table or its folder, the result is the clean one or a question."""

import numpy as np
import pandas as pd
import pytest

from calibrant.errors import CalibrantError
from tests.support.own_files import FORMS, as_saved
from tests.support.own_tables import answers_to, expected_of, result_of, staff, write_files

ROWS, TEST_ROWS = 100, 30
DAYS = pd.date_range("2021-03-01", periods=40)


def further_columns(frame, random):
    """Columns that are no input. Each is drawn anew for every trial."""
    order, is_high = random.permutation(ROWS), frame.label == "high"
    return {
        "id": order + 1000,
        "RowNumber": np.arange(ROWS) + 1,
        "Unnamed: 0": order * 13,
        "InvoiceNo": order * 7 + 50_000,
        "uuid": [random.bytes(8).hex() for _ in order],
        "customer": [f"C{each:05}" for each in order],
        "remark": [f"called back after {each} hours or so" for each in order],
        "spare": "",
        "notes": "NA",
        "source": "survey",
        "version": 3,
        "created": random.choice(DAYS.strftime("%Y-%m-%d"), ROWS),
        "Last seen": random.choice(DAYS.strftime("%m/%d/%Y"), ROWS),
        str(random.choice(["target", "label_id", "is_high"])): is_high * 1,
        str(random.choice(["predicted", "pred_label"])): random.choice(["high", "low"], ROWS),
        "sample_weight": random.integers(1, 4, ROWS),
    }


def further_files(frame, name):
    """Files that are no part of the data. `name` is that of the training or the only file."""
    stem, other = name.removesuffix(".csv"), staff(40, seed=99)
    return {
        "README.md": "# Staff\n\nThe label is in the last column.",
        "README.txt": "Staff records",
        "LICENSE": "CC0",
        ".DS_Store": b"\0\0\0\1Bud1",
        f"._{name}": b"\0\5\26\7",
        "sample_submission.csv": frame[["label"]].reset_index(),
        "data_dictionary.csv": "column,meaning\nage,in years\nlabel,the band of pay",
        "label_map.json": '{"high": 1, "low": 0}',
        "classes.txt": "high\nlow",
        "labels.csv": "id,label\n0,low\n1,high",
        "notebooks/explore.ipynb": "{}",
        "plots/age.png": b"\x89PNG",
        "outputs/predictions.csv": other,
        f"{stem} (1).csv": frame,
        f"{stem}_old.csv": other,
        f"backup/{name}": other,
        f".ipynb_checkpoints/{stem}-checkpoint.csv": other,
        f"__MACOSX/{name}": b"\0\5\26\7",
    }


def some_of(choices, random):
    names = random.choice(list(choices), random.integers(3), replace=False)
    return {str(name): choices[name] for name in names}


def saved(frame, form):
    cells = [[str(cell) or " " for cell in row] for row in frame.itertuples(index=False)]
    return as_saved([list(frame.columns), *cells], form)


def trial(folder, seed):
    """Write a cluttered data set, and return the result that the clean one gives."""
    random, clean = np.random.default_rng(seed), staff(ROWS, seed)
    frame, form = clean.copy(), random.choice(FORMS)
    for title, cells in some_of(further_columns(clean, random), random).items():
        frame.insert(int(random.integers(frame.shape[1] + 1)), title, cells)
    tables = {"staff.csv": frame}
    if has_a_test_file := random.random() < 0.5:
        tables = {"train.csv": frame[:-TEST_ROWS], "test.csv": frame[-TEST_ROWS:]}
    write_files(folder, {name: saved(table, form) for name, table in tables.items()})
    name, first = next(iter(tables.items()))
    write_files(folder, some_of(further_files(first, name), random))
    return expected_of(clean, TEST_ROWS if has_a_test_file else None)


def without_constants(result):
    """A constant column is an input that can teach nothing. Titles lose their capitals."""
    columns = [title.lower() for title in result.columns]
    kept = [at for at in range(len(columns)) if len({row[at + 1] for row in result.rows}) > 1]
    rows = sorted((row[0], *(row[at + 1] for at in kept)) for row in result.rows)
    return result._replace(columns=[columns[at] for at in kept], rows=rows)


def results_after_answering(folder, options):
    """Yield the result of every way to answer the questions."""
    try:
        yield without_constants(result_of(folder, **options))
    except CalibrantError as question:
        for answer in answers_to(question):
            if options | answer != options:
                yield from results_after_answering(folder, options | answer)


@pytest.mark.parametrize(
    "seeds", [range(50), pytest.param(range(1000, 1200), marks=pytest.mark.slow)]
)
def test_clutter_gives_the_clean_result_or_a_question_that_leads_to_it(tmp_path, seeds):
    questions = 0
    for seed in seeds:
        expected = trial(folder := tmp_path / str(seed), seed)
        try:
            found = without_constants(result_of(folder))
        except CalibrantError:
            questions += 1
            assert expected in results_after_answering(folder, {}), seed
        else:
            assert found == expected, seed
    assert 0 < questions < len(seeds) / 2
