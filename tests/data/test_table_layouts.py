"""Tables as public data sets and common tools save them: each is read rightly, or stopped."""

import numpy as np
import pandas as pd
import pytest

from calibrant.data.reading import read_data
from calibrant.errors import CalibrantError
from tests.support.own_tables import answers_to, expected_of, result_of, staff, write_files

ALL = staff()
TRAIN, TEST = ALL[:80], ALL[80:]
WHOLE, SPLIT, ONLY_TRAIN = expected_of(ALL), expected_of(ALL, 40), expected_of(TRAIN)
UNLABELLED, ROWS = TEST.drop(columns="label"), np.arange(120)
SHUFFLED = np.random.default_rng(0).permutation(120)
MARKS = np.where(ROWS < 80, "train", "test")
DAYS = pd.date_range("2020-01-01", periods=120).astype(str)
SUBMISSION = TEST[["label"]].reset_index()
TEXTS = pd.DataFrame({"text": [f"it was fine on day {n}" for n in ROWS], "label": ALL.label})
SENTENCES = TEXTS.rename(columns={"text": "sentence"})
TEXT = {"modality": "text"}
BANDS = ALL.rename(columns={"label": "band"})
BUT_FIVE = expected_of(ALL.assign(label=ROWS % 2)[5:])


def bare(frame, separator=", "):
    return "\n".join(separator.join(map(str, row)) for row in frame.itertuples(index=False))


def unnamed(result):
    return result._replace(columns=["column 1", "column 2", "column 3"])


def pair(train=TRAIN, test=TEST):
    return {"train.csv": train, "test.csv": test}


def one(frame=ALL, **columns):
    return {"a.csv": frame.assign(**columns)}


# For each layout: its files, the keys that are set, and the right result.
READ = {
    "UCI Adult": (
        {
            "adult.data": bare(TRAIN),
            "adult.test": "|1x3 Cross validator\n" + bare(TEST.assign(label=TEST.label + ".")),
            "adult.names": "age: continuous.",
            "Index": "Index of adult",
        },
        {"label_column": 4},
        unnamed(SPLIT),
    ),
    "UCI optdigits": (
        {"o.tra": bare(TRAIN), "o.tes": bare(TEST)},
        {"label_column": 4},
        unnamed(SPLIT),
    ),
    "psql": ({"a.csv": ALL.to_csv(index=False, sep="|") + "(120 rows)\n"}, {}, WHOLE),
    "MySQL": (
        one(age=ALL.age.astype(str).where(ROWS > 0, "\\N")),
        {},
        expected_of(ALL.assign(age=ALL.age.where(ROWS > 0))),
    ),
    "doccano": (
        {"a.jsonl": TEXTS.assign(label=[[each] for each in ALL.label])},
        TEXT,
        expected_of(TEXTS),
    ),
    "SMS spam": (
        {"a.csv": "v1,v2,,,\n" + bare(TEXTS[["label", "text"]].assign(a="", b="", c=""), ",")},
        TEXT | {"label_column": "v1", "text_column": "v2"},
        expected_of(TEXTS),
    ),
    "mushrooms": (
        one(ALL[["label", "age", "pay", "sector"]].rename(columns={"label": "class"})),
        {},
        expected_of(ALL[["age", "pay", "sector", "label"]]),
    ),
    "NSL-KDD": ({"KDDTrain+.txt": TRAIN, "KDDTest+.txt": TEST}, {}, SPLIT),
    "UCI occupancy": ({"datatraining.txt": TRAIN, "datatest.txt": TEST}, {}, SPLIT),
    "a split's word by chance": ({"car_evaluation.csv": ALL}, {}, WHOLE),
    "Kaggle": (pair(test=UNLABELLED) | {"gender_submission.csv": SUBMISSION}, {}, ONLY_TRAIN),
    "Kaggle, labels by position": (
        pair(TRAIN[["label", "age", "sector", "pay"]], UNLABELLED),
        {"label_column": 1},
        ONLY_TRAIN,
    ),
    "Kaggle, one table": (
        one() | {"sampleSubmission.csv": SUBMISSION, "data_dictionary.csv": "name,meaning\na,b"},
        {},
        WHOLE,
    ),
    "Kaggle, with plots": (one() | {"a.png": b"", "b.png": b""}, {}, WHOLE),
    **{
        f"test labels {mark!r}": (pair(test=TEST.assign(label=mark)), {}, ONLY_TRAIN)
        for mark in ("", "?", "NA", -1)
    },
    "test rows without labels": (one(label=ALL.label[:80], split=MARKS), {}, ONLY_TRAIN),
    "test labels in capitals": (pair(test=TEST.assign(label=TEST.label.str.upper())), {}, SPLIT),
    "test columns in another order": (pair(test=TEST.iloc[:, ::-1]), {"label_column": 4}, SPLIT),
    "GLUE": (
        {
            "train.tsv": SENTENCES[:80],
            "dev.tsv": SENTENCES[80:],
            "test.tsv": SENTENCES[["sentence"]].reset_index(),
            "original/dictionary.txt": "fine|1",
        },
        TEXT,
        expected_of(TEXTS, 40),
    ),
    "Hugging Face shards": (
        {
            "data/train-00000-of-00002.parquet": ALL[:40],
            "data/train-00001-of-00002.parquet": ALL[40:80],
            "data/validation-00000-of-00001.parquet": ALL[80:100],
            "data/test-00000-of-00001.parquet": ALL[100:],
            "dataset_infos.json": "{}",
        },
        {},
        expected_of(ALL, 20),
    ),
    "Hugging Face, all called train": ({"train.parquet": ALL.assign(split=MARKS)}, {}, SPLIT),
    "two formats": (pair() | {"train.parquet": TRAIN, "lookup.parquet": SUBMISSION}, {}, SPLIT),
    "Spark": (
        {
            "part-00000-3f2a9c1e-77aa-c000.csv": TRAIN,
            "part-00001-3f2a9c1e-77aa-c000.csv": TEST,
            "_SUCCESS": "",
        },
        {},
        WHOLE,
    ),
    "Spark, by split": (
        {"split=train/p-0.parquet": TRAIN, "split=test/p-0.parquet": TEST},
        {},
        SPLIT,
    ),
    "months": (
        {"train_jan.csv": ALL[:40], "train_feb.csv": ALL[40:80], "test.csv": TEST},
        {},
        SPLIT,
    ),
    "pandas' index of a sample": ({"a.csv": ALL.set_index(SHUFFLED * 37).to_csv()}, {}, WHOLE),
    "pandas' index in one file": ({"train.csv": TRAIN.to_csv(), "test.csv": TEST}, {}, SPLIT),
    "R's write.csv": ({"a.csv": ALL.set_index(ROWS + 1).to_csv(quoting=2)}, {}, WHOLE),
    "a policy's number": (one(PolicyNumber=SHUFFLED * 91), {}, WHOLE),
    "a passenger's id": (one(PassengerId=SHUFFLED * 91), {}, WHOLE),
    "a shuffled count": (one(UDI=SHUFFLED), {}, WHOLE),
    "a count in each file": (pair(TRAIN.assign(n=ROWS[:80]), TEST.assign(n=ROWS[:40])), {}, SPLIT),
    "dates beside a test split": (one(seen=DAYS[ROWS % 30], split=MARKS), {}, SPLIT),
    "dates of independent rows": (one(date=20200101 + ROWS % 28), {"independent": True}, WHOLE),
    "an ignored column in training": (pair(TRAIN.assign(z=1)), {"ignore_columns": ["z"]}, SPLIT),
}


@pytest.mark.parametrize("layout", READ)
def test_a_layout_is_read(tmp_path, layout):
    files, options, expected = READ[layout]
    assert result_of(write_files(tmp_path, files), **options) == expected


AIRLINE = ALL.rename(columns={"sector": "Class", "label": "satisfied"})
SOME_IN_CAPITALS = ALL.label.where(ROWS % 4 > 0, ALL.label.str.title())
# For each layout: its files, words of the question, and the result that one of its answers gives.
ASKED = {
    "a copy": (pair() | {"train (1).csv": TRAIN}, "parts of one table", SPLIT),
    "a version": (
        pair() | {"train_scaled.csv": TRAIN.assign(pay=0.5)},
        "parts of one table",
        SPLIT,
    ),
    "a numbered copy": ({"a1.csv": ALL, "a2.csv": ALL[:50]}, "largely the same rows", WHOLE),
    "a backup": (pair() | {"old/train.csv": TRAIN[:50]}, "both hold `train` files", SPLIT),
    "a stray test file": (
        {"train.csv": TRAIN, "old/test.csv": TEST},
        "different folders",
        ONLY_TRAIN,
    ),
    "days": ({"monday.csv": TRAIN, "friday.csv": TEST}, "parts of one table", WHOLE),
    "a lookup table": (one() | {"shops.csv": "shop,town\n1,Bern"}, "different columns", WHOLE),
    "no training file": ({"data.csv": TRAIN, "test.csv": TEST}, "no file with `train`", SPLIT),
    "other test labels": (
        pair(test=TEST.rename(columns={"label": "pay_band"})),
        "Only it has pay_band",
        ONLY_TRAIN,
    ),
    "FER2013": (one(Usage=np.where(ROWS < 80, "Training", "PublicTest")), "which split", SPLIT),
    "Vertex AI": (one(ml_use=["TRAIN"] * 60 + ["VALIDATE"] * 20 + ["TEST"] * 40), "which", SPLIT),
    "SAS": (one(_PartInd_=ROWS % 2), "folds or splits", WHOLE),
    "a rare -1": (one(label=np.where(ROWS < 5, -1, ROWS % 2)), "there is none", BUT_FIVE),
    "no known name": (one(BANDS), "label_column: band +# the classes are high, low", WHOLE),
    "a category first": (
        one(BANDS[["sector", "age", "pay", "band"]].rename(columns={"sector": "category"})),
        "category may be an input",
        expected_of(ALL[["sector", "age", "pay", "label"]].rename(columns={"sector": "category"})),
    ),
    "years": (
        {"year=2020/p.parquet": TRAIN, "year=2021/p.parquet": TEST},
        "partitioned by year",
        WHOLE,
    ),
    "a flag": (one(is_train=ROWS < 80), "which split", SPLIT),
    "another kind of split": (one(split=ROWS % 5), "the split is '0'", WHOLE),
    "Yes and yes": (one(label=SOME_IN_CAPITALS), "'high' and 'High'", WHOLE),
    "missing labels": (one(label=ALL.label[:80]), "row 82: the label is ''", ONLY_TRAIN),
    "question marks": (one(label=ALL.label.where(ROWS < 80, "?")), "there is none", ONLY_TRAIN),
    "Yes and Y": (
        pair(TRAIN.assign(member=["Yes", "No"] * 40), TEST.assign(member=["Y", "N"] * 20)),
        "40 of the 40 test rows have 'y', 'n'",
        SPLIT,
    ),
    "one category respelt": (
        pair(TRAIN.assign(c=[*"abcd"] * 20), TEST.assign(c=[*"abce"] * 10)),
        "have 'e', which no training row has. The training rows have 'd'",
        SPLIT,
    ),
    "codes": (one(code=[n * n if n % 4 else f"QX {n}" for n in ROWS]), "here it is 'QX 0'", WHOLE),
    "prices": (one(price=[f"${n}.50" for n in SHUFFLED]), "words or units", WHOLE),
    "mostly unknown": (one(m=[n / 7 if n < 40 else "unknown" for n in ROWS]), "words or", WHOLE),
    "a rising number": (one(ref=ROWS * ROWS), "rises from each row", WHOLE),
    "long numbers first": (
        one(ALL.set_index(SHUFFLED * 9001).reset_index(names="ref")),
        "ids",
        WHOLE,
    ),
    "a second header": (
        {"a.csv": "label,age,sector,pay\nBand of pay,,,\n" + bare(ALL.iloc[:, [3, 0, 1, 2]], ",")},
        "row 2: only the first or last rows have the label 'Band of pay'",
        WHOLE,
    ),
    "known only afterwards": (
        pair(TRAIN.assign(z=0.5), TEST.assign(z="")),
        "every test row",
        SPLIT,
    ),
    "the label again": (one(band=(ALL.label == "high") * 1), "gives the label away", WHOLE),
    "predictions": (one(y_pred=ALL.label.to_numpy()[SHUFFLED]), "is named as labels", WHOLE),
    "a ticket's class": (
        one(AIRLINE),
        "Class may be an input",
        WHOLE._replace(columns=["age", "Class", "pay"]),
    ),
}


@pytest.mark.parametrize("layout", ASKED)
def test_a_layout_gets_a_question_whose_answers_work(tmp_path, layout):
    files, words, expected = ASKED[layout]
    with pytest.raises(CalibrantError, match=words) as question:
        result_of(write_files(tmp_path, files))
    results = []
    for answer in answers_to(question.value):
        try:
            results.append(result_of(tmp_path, **answer))
        except CalibrantError as error:
            results.append(str(error))
    assert expected in results
    assert str(question.value) not in results


CODES = ALL.assign(label=(ALL.label == "high") * 1)
FEATURES, LABELS = ALL.drop(columns="label"), ALL[["label"]]
# For each layout: its files, the keys that are set, and words of the refusal.
STOPPED = {
    "X and y": ({"X_train.csv": FEATURES, "y_train.csv": LABELS}, {}, "into one table.$"),
    "Jigsaw": (pair(test=UNLABELLED) | {"test_labels.csv": SUBMISSION}, {}, "join them"),
    "Hive partitions": (
        {"label=high/p.parquet": FEATURES[:60], "label=low/p.parquet": FEATURES[60:]},
        {},
        "partitioned by label.*one table.$",
    ),
    "pandas' JSON": ({"a.json": ALL.to_json()}, {}, 'orient="records"'),
    "Cyrillic letters": (
        {"a.csv": ALL.assign(label=["д", "н"] * 60).to_csv().encode("cp1251")},
        {},
        "save the file as UTF-8",
    ),
    "Prodigy": (
        {"a.jsonl": TEXTS.assign(answer=["accept"] * 110 + ["reject"] * 10)},
        TEXT,
        r"(?s)says `reject`.*ignore_columns: \[answer\]",
    ),
    "a coordinate": (one(FEATURES, x=ROWS % 7, y=ROWS % 5), {}, "may be a coordinate"),
    "a stance": (
        one(TEXTS[["text"]], target=ALL.sector, view=ALL.label),
        TEXT,
        "label_column: view +# the classes are high, low",
    ),
    "no known names": (
        one(TEXTS.set_axis(["Body", "Band"], axis=1)),
        TEXT,
        "(?s)Band. Add this.*text_column: Body.*label_column: Band",
    ),
    "ids with gaps": (
        one(cabin=[f"C{n // 2}" if n < 80 else "" for n in ROWS]),
        {},
        "(?s)40 values that recur in 80 rows(?!.*group_column: )",
    ),
    "a narrower test file": (
        {"a.data": bare(TRAIN.iloc[:, ::-1]), "a.test": bare(UNLABELLED.iloc[:, ::-1])},
        {"label_column": 1},
        "3 columns and .* 4",
    ),
    "folds": (
        {"a1tra.dat": TRAIN, "a1tst.dat": TEST, "a2tra.dat": ALL[40:], "a2tst.dat": ALL[:40]},
        {},
        "folds of a cross-validation",
    ),
    "packed but for the submission": (
        {"train.csv.zip": b"PK", "sample_submission.csv": ALL},
        {},
        "holds no data",
    ),
    "placeholders": (pair(CODES[:80], CODES[80:].assign(label=0)), {}, "all 40 test rows have"),
    "test classes from 1": (
        pair(CODES[:80], CODES[80:].assign(label=CODES.label + 1)),
        {},
        "have 2, which no training row has. The training rows have 0",
    ),
    "short test labels": (pair(test=TEST.assign(label=TEST.label.str[0])), {}, "spell them alike"),
    "some test labels": (pair(test=TEST.assign(label=TEST.label[:9])), {}, "row 11: the label is"),
    "prices as labels": (one(label=SHUFFLED * 950), {}, "120 different labels"),
    "Excel's totals": ({"a.csv": CODES.to_csv() + "Total,4000,,600,2"}, {}, "seems to sum up"),
    "totals without a word": (
        {"a.csv": CODES.to_csv(index=False) + f"4000,,600,{CODES.label.sum()}"},
        {},
        "seems to sum up",
    ),
    "LIBSVM": (
        {"a.txt": "\n".join(f"{n % 2} 1:{n % 7} 2:0.{n % 3}" for n in ROWS)},
        {"label_column": 1},
        "LIBSVM",
    ),
    "fastText": (
        {"a.train": "\n".join(f"__label__{n % 2} it was fine on day {n}" for n in ROWS)},
        TEXT,
        "only one column|no header was found",
    ),
    "QNLI": (one(SENTENCES, question="why"), TEXT, "text_column: sentence .*\n.*question"),
    "two texts": (one(SENTENCES, review="ok"), TEXT, "several columns could hold the texts"),
    "a missing file": (pair(), {"ignore_files": ["trian.csv"]}, "matches no file"),
    "texts for a table": (one(), {"text_column": "sector"}, "data.text_column: .*read no texts"),
    "no such validation": (pair(), {"validation_split": "own"}, "no validation split"),
    "no such folders": (one(), {"class_folder": "innermost"}, "data.class_folder"),
    "no such column": (one(TEXTS), TEXT | {"ignore_columns": ["z"]}, "there is no column 'z'"),
    "no such position": (one(), {"label_column": 9}, "end at 4"),
    "no such splits": (one(), {"split_column": "part"}, "needs a column named part"),
    "texts as labels": (one(TEXTS), TEXT | {"label_column": "text"}, "cannot hold both"),
}


@pytest.mark.parametrize("layout", STOPPED)
def test_a_layout_is_stopped_with_its_cause(tmp_path, layout):
    files, options, words = STOPPED[layout]
    with pytest.raises(CalibrantError, match=words):
        result_of(write_files(tmp_path, files), **options)


def test_a_few_new_categories_and_classes_are_normal(tmp_path):
    test = TEST.copy()
    test.loc[80:82, "sector"], test.loc[90:92, "label"] = "mine", "middle"
    found = result_of(write_files(tmp_path, pair(test=test)))
    assert found == expected_of(pd.concat([TRAIN, test]), 40)


def test_true_in_one_file_is_1_in_another(tmp_path):
    files = pair(
        CODES[:80].assign(member=[0, 1] * 40), CODES[80:].assign(member=[False, True] * 20)
    )
    files["test.csv"]["label"] = files["test.csv"].label == 1
    expected = CODES.assign(member=ROWS % 2)[["age", "sector", "pay", "member", "label"]]
    assert result_of(write_files(tmp_path, files)) == expected_of(expected, 40)


def test_a_key_keeps_what_would_be_merged_or_left_out(tmp_path):
    write_files(tmp_path, one(label=SOME_IN_CAPITALS, PolicyNumber=ROWS))
    found = result_of(tmp_path, labels="as_written", number_columns=["PolicyNumber"])
    assert {row[0] for row in found.rows} == {"high", "High", "low", "Low"}
    assert found.columns[-1] == "PolicyNumber"


def test_arrays_are_named_by_the_keys_and_never_guessed(tmp_path):
    np.savez(file := tmp_path / "a.npz", x=np.eye(120)[:, :9], y=ROWS % 2, target=ROWS % 3)
    with pytest.raises(CalibrantError, match="y or target could hold the labels"):
        read_data("own", file)
    assert read_data("own", file, label_column="target")["test"].classes == ("0", "1", "2")
    with pytest.raises(CalibrantError, match=r"data\.label_column: .* an array named kind"):
        read_data("own", file, label_column="kind")
    with pytest.raises(CalibrantError, match=r"data\.ignore_columns: .* no named columns"):
        read_data("own", file, label_column="y", ignore_columns=["x"])
