"""Text tables: their delimiters, headers, rows and encodings."""

import csv
import gzip
import io

import numpy as np
import pytest

from calibrant.errors import CalibrantError
from calibrant.io.tables.reading import open_table

RANDOM = np.random.default_rng(0)
STAFF = [
    [
        str(RANDOM.integers(18, 70)),
        RANDOM.choice(["farm", "office"]),
        str(n % 9),
        ["low", "high"][n % 2],
    ]
    for n in range(5, 45)
]
SCORES = [[str(n % 3), *(f"{x:.4f}" for x in RANDOM.normal(size=3))] for n in range(40)]
CODES = [[f"K{n % 3}", *row[:2], f"M{n % 2}", f"P{n % 5}", *row[2:]] for n, row in enumerate(STAFF)]
WORDS = [["xb"[n % 2], "syf"[n % 3], "nw"[n % 5 == 0], "ep"[n % 2]] for n in range(40)]
KNOWN = ["label", "text", "review", "y", "true"]


def opened(folder, content, known=KNOWN, **options):
    (folder / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_table(folder / "a.csv", "text", known, **options)


def cells(table):
    return [row for _, row in table.rows()]


def joined(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("delimiter", [",", ", ", ",   ", ";", "\t", "|", " ", "   "])
@pytest.mark.parametrize("title", ["", "|1x3 Cross validator\n", "# by me, today\n\nEpoch 3\n"])
@pytest.mark.parametrize("has_header", [False, True])
def test_any_delimiter_with_or_without_a_title_and_a_header(tmp_path, delimiter, title, has_header):
    for rows in (STAFF, SCORES, CODES, WORDS):
        header = [f"name_{letter}" * has_header for letter in "abcdefg"[: len(rows[0])]]
        table = opened(tmp_path, title + joined([header] * has_header + rows, delimiter))
        assert (table.header, cells(table)) == (header, rows)


@pytest.mark.parametrize(
    ("rows", "known"),
    [
        (STAFF, ["5"]),
        (STAFF, [str(position) for position in range(1, 70)]),
        ([*SCORES[:9], ["y", "2", "8", "3"], *SCORES], KNOWN),
        (
            [
                ["Y", "2", "8", "8"],
                *([chr(65 + n % 20), *row[::2], "1"] for n, row in enumerate(STAFF)),
            ],
            KNOWN,
        ),
        ([["?", "farm", "NA", "low"], *STAFF], KNOWN),
        ([["99", "mine", "12", "rare"], *STAFF], KNOWN),
        ([["#DIV/0!", *SCORES[0][1:]], *SCORES, ["#N/A"] * 4], KNOWN),
        ([["cat", "0", "1"], *(["cat", *row[1:3]] for row in SCORES)], KNOWN),
        ([[f"{name}.jpg", label] for name, label in zip("abcde", "pqqrr", strict=True)], KNOWN),
        ([[f"text {n}", str(n % 2)] for n in range(20)], KNOWN),
        ([["0", ""], ["1", "2.5"], ["2", "3.5"]], KNOWN),
        ([["true"], ["false"], ["true"], ["false"]], KNOWN),
        ([[name] for name in ["cat", "dog", "cat", "dog", "review", "cat"]], KNOWN),
        ([[f"Text number {n} is fine"] for n in range(40)], KNOWN),
    ],
)
def test_no_sample_is_taken_for_a_header_or_a_title(tmp_path, rows, known):
    table = opened(tmp_path, joined(rows), known)
    assert (any(table.header), cells(table), table.notes) == (False, rows, [])


@pytest.mark.parametrize(
    ("top", "rows", "header"),
    [
        ("# label,a,b,c", SCORES, ["label", "a", "b", "c"]),
        (",0,1,2", [[str(n), *row[1:]] for n, row in enumerate(SCORES)], ["", "0", "1", "2"]),
        ("0,1,2,3", SCORES, ["0", "1", "2", "3"]),
        ("0,1,2,3", STAFF, ["0", "1", "2", "3"]),
        ("kind,2019,2020,2021", SCORES, ["kind", "2019", "2020", "2021"]),
        (
            "label,400,410",
            [["ab"[n % 2], *r[1:3]] for n, r in enumerate(SCORES)],
            ["label", "400", "410"],
        ),
        ('"a","b","c"', [[f"r{n}", *row[1:]] for n, row in enumerate(SCORES)], ["", "a", "b", "c"]),
        ("age,farm,years,label", STAFF, ["age", "farm", "years", "label"]),
        ("age,label", [["23", "y"], ["28", "n"]], ["age", "label"]),
        ("body,stars", [["so so", "9"], ["review", "8"], ["fine", "1"]], ["body", "stars"]),
        ("p_spam", [["0,492"], ["0,001"], ["0,68"]], ["p_spam"]),
        ("label,8,3", [["cat", *row[1:3]] for row in SCORES], ["label", "8", "3"]),
        ("a,b,c,d,", SCORES, ["a", "b", "c", "d"]),
        ("a,b,c,d", [[*row, ""] for row in SCORES], ["a", "b", "c", "d", ""]),
        ("Our staff,,,\nYear,2024,,\na,b,c,d", STAFF, ["a", "b", "c", "d"]),
        ("# remark\n" * 100 + "a,b,c,d", STAFF, ["a", "b", "c", "d"]),
        ("text", [[f"one, and {n}"] for n in range(20)], ["text"]),
        ("label", [[f"grade {n % 3}"] for n in range(20)], ["label"]),
        ("scores", [[f"[0.{n}, 0.5]"] for n in range(20)], ["scores"]),
        ("tags,label", [[f"a|b{n};c", "0"] for n in range(20)], ["tags", "label"]),
    ],
)
def test_headers(tmp_path, top, rows, header):
    table = opened(tmp_path, f"{top}\n{joined(rows)}")
    assert (table.header, cells(table)) == (header, rows)


@pytest.mark.parametrize("delimiter", [";", "\t", " "])
def test_decimal_commas_are_no_delimiters(tmp_path, delimiter):
    rows = [[cell.replace(".", ",") for cell in row] for row in SCORES]
    assert cells(opened(tmp_path, joined(rows, delimiter))) == rows
    pairs = [row[:2] for row in rows]
    if delimiter != " ":
        assert cells(opened(tmp_path, "May, again\n" + joined(pairs, delimiter))) == pairs


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_what_python_writes_is_read_back_over_several_batches(tmp_path, delimiter, quoting):
    parts = ["it's", '"', ", ", ";", "\r\n", "\n\n", " ", "é", "|", "# "]
    random = np.random.default_rng(1)
    rows = [[str(n), "a" + "".join(random.choice(parts, n % 6)), "x"] for n in range(2500)]
    rows[7][1] = "long, " * 100_000
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting)
    writer.writerows([["id", "text", "label"], *rows])
    table = opened(tmp_path, gzip.compress(text.getvalue().encode(), 1))
    assert list(table.rows()) == list(enumerate(rows, start=2))


def test_files_joined_end_to_end_are_one_table(tmp_path):
    part = "\ufefflabel,a,b,c\n" + joined(SCORES)
    table = opened(tmp_path, f"{part}# the second fold\n{part}{part[1:]}")
    assert cells(table) == SCORES * 3
    assert len(table.notes) == 3


def test_every_row_can_keep_its_place(tmp_path):
    table = opened(tmp_path, "a,b\n1,2\n\n,\n1,2,3\n3,4\n5,6\n", keeps_every_row=True)
    found = dict(table.rows())
    assert all("row 5 has 3 cells" in str(cell) for cell in found.pop(5))
    assert found == {2: ["1", "2"], 4: ["", ""], 6: ["3", "4"], 7: ["5", "6"]}
    table = opened(tmp_path, "text\n\none\n\ntwo\n\n", keeps_every_row=True)
    assert cells(table) == [[""], ["one"], [""], ["two"]]


def test_the_rows_above_a_fault_are_given(tmp_path):
    rows = opened(tmp_path, joined([*SCORES, ["1", "2"]])).rows()
    assert [next(rows)[1] for _ in SCORES] == SCORES
    with pytest.raises(CalibrantError, match="row 41 has 2 cells"):
        next(rows)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (joined([STAFF[0][:3], *STAFF]), "row 1 has 3 cells"),
        (joined([*STAFF[:3], ["a", "b", "c", "label"], *STAFF]), "row 4 looks like the header"),
        ('label,text\n0,a\n1,"b\n0,c\n', "row 3: .*quotation mark"),
        ("% remark\n" * 70 + "@RELATION staff\n@attribute age numeric\n@data\n3\n", "ARFF"),
        ("+1 1:0.5 3:1 7:-2\n-1 2:1 3:1 4:1\n", "LIBSVM"),
    ],
)
def test_a_fault_is_named(tmp_path, content, words):
    with pytest.raises(CalibrantError, match=words):
        cells(opened(tmp_path, content))


@pytest.mark.parametrize("text", ["café", "Größe", "°C", "£££", "coração", "été", "it’s “good”"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_western_text_is_read(tmp_path, text, encoding):
    rows = [[text, "0"]] * 20
    assert cells(opened(tmp_path, joined([["text", "label"], *rows]).encode(encoding))) == rows


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("男", "gbk"),
        ("这部电影非常好看", "gbk"),
        ("да", "cp1251"),
        ("Отличный фильм, 10 из 10", "cp1251"),
        ("面白い映画", "shift_jis"),
        ("カメラ", "shift_jis"),
        ("고양이", "cp949"),
    ],
)
def test_another_script_is_refused_at_its_row_and_not_read_as_latin_1(tmp_path, text, encoding):
    content = f"text;label\nplain;0\n{text};1\n".encode(encoding)
    with pytest.raises(CalibrantError, match="row 3 is not UTF-8"):
        cells(opened(tmp_path, content))


@pytest.mark.parametrize("text", ["café", "映画"])
def test_a_stray_byte_in_utf8_is_refused_at_its_row(tmp_path, text):
    content = ("text,label\n" + f"{text},0\n" * 3000).encode() + b"caf\xe9,1\n"
    with pytest.raises(CalibrantError, match="row 3002 is not UTF-8"):
        cells(opened(tmp_path, content))


def test_a_header_may_begin_with_a_comment_sign(tmp_path):
    rows = [["#age", "sector", "years", "label"], *STAFF]
    (file := tmp_path / "a.tsv").write_text("\n".join(map("\t".join, rows)))
    assert open_table(file, "text", ["label"]).header == ["age", "sector", "years", "label"]
