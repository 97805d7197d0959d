"""A params.yaml past a stated limit, and a slip that stops nothing."""

import pytest

from calibrant.errors import CalibrantError
from calibrant.study.settings.study import load_study

ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}*a{n}]\n" for n in range(12))
MERGES = "".join(f"m{n + 1}: &m{n + 1} {{<<: [*m{n}, *m{n}]}}\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"x: {'[' * 3000}{']' * 3000}", "more than 50 levels deep"),
        (f"x: {'{a: ' * 3000}1{'}' * 3000}", "more than 50 levels deep"),
        (f"x:\n{'- ' * 60}1", "more than 50 levels deep"),
        ("x: &x [*x]", "more than 50 levels deep"),
        (f"a0: &a0 1\n{ALIASES}", "aliases for over 200,000 values"),
        (f"m0: &m0 {{a: 1}}\n{MERGES}", "aliases for over 200,000 values"),
        (f"x: {[*range(100_000)]}", "more than 256,000 bytes"),
    ],
    ids=["lists", "maps", "blocks", "a circle", "aliases", "merges", "size"],
)
def test_an_absurd_file_is_refused(new_study, text, words):
    new_study.append("params.yaml", text)
    with pytest.raises(CalibrantError, match=words):
        load_study(new_study.root)


def test_too_many_models_are_refused(new_study):
    new_study.set("runs", [f"per={n}" for n in range(101)])
    new_study.set("seeds", [*range(100)])
    with pytest.raises(CalibrantError, match="101 runs at 100 seeds are more than the 10,000"):
        load_study(new_study.root)


def test_only_a_published_row_that_could_never_be_gets_a_note(new_study):
    rows = ["vanila+ts", "l1", "ensemble", "vanilla+ts_test", "per,epochs=3", "per=0.1"]
    new_study.set("published", {"source": "A paper", "rows": {row: {"nll": 1} for row in rows}})
    first, second = load_study(new_study.root).notes
    assert ("'vanila+ts'" in first, "Did you mean 'vanilla+ts'" in first) == (True, True)
    assert ("'per=0.1'" in second, "Did you mean 'per'" in second) == (True, True)


def test_the_note_reaches_the_terminal_and_the_results(study):
    study.set("published", {"source": "A paper", "rows": {"vanila": {"nll": 1}}})
    assert "Did you mean 'vanilla'" in study.repro("evaluate").text
    assert "vanila" in (study.root / "results/tables/results.md").read_text()
