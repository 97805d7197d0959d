"""`calibrant run --until-decided`: rounds of training, each with seeds where they can matter.

params.yaml is the only state. Each round is written there before it trains, so a killed run goes
on from it, and `dvc repro` in a clone comes to the same results.
"""

import io
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from calibrant.analysis.looks import KEPT_OF_A_GRID, LEVEL_A_LOOK, LOOKS, next_look
from calibrant.analysis.results import Evaluation, Selection
from calibrant.io.storage.dataclass_files import read_dataclass
from calibrant.io.storage.files import write_text
from calibrant.io.storage.yaml_file import editor
from calibrant.metrics.catalogue import gain
from calibrant.run.forecast import forecast
from calibrant.study.settings.study import Study, load_study

Seeds = dict[str, list[int]]  # by run
Later = list[tuple[list[str], int]]  # each grid's runs, and the most models that it adds


def _first_round(study: Study) -> tuple[Seeds, Counter[str], Later]:
    """Its seeds, how many models it trains of each run, and the most that may follow."""
    trained = {
        (each.run, each.seed) for each in forecast(study) if each.action in ("keep", "restore")
    }
    first, later = {}, []
    for row, grid in _grids(study).items():
        # A large grid is screened at one seed before its best runs get more.
        least = 1 if len(grid) > KEPT_OF_A_GRID else LOOKS[0]
        for run in grid:
            first[run] = _extended(study, _seeds_so_far(study, run, trained), least)
        counts = [len(first[run]) for run in grid]
        later.append((grid, _most_models_later(counts, row in study.evaluate.ensembles)))
    new = Counter(run for run in first for seed in first[run] if (run, seed) not in trained)
    return first, new, later


def models_to_come(study: Study) -> tuple[Counter[str], Later]:
    """How many models of each run the first round trains, and the most that later rounds add."""
    _, new, later = _first_round(study)
    once = {run.name.text for run in study.runs if not run.is_random}
    new.update(each.run for each in forecast(study) if each.run in once and each.action == "train")
    return new, later


def outlook(study: Study) -> tuple[Seeds, str]:
    """The first round's seeds, and a sentence on how many models all the rounds may train."""
    first, new, later = _first_round(study)
    most = new.total() + sum(count for _, count in later)
    looks = f"{', '.join(map(str, LOOKS[:-1]))} and {LOOKS[-1]}"
    return first, (
        f"At most {most} more models will train. Rows are judged at {looks} seeds, and each stops "
        "when it is decided or has nothing of worth to gain. The seeds go into params.yaml."
    )


def _seeds_so_far(study: Study, run: str, trained: set[tuple[str, int]]) -> list[int]:
    """The seeds that a run already has, or was given for a round that was interrupted."""
    if run in study.seeds_by_run:
        return study.seeds_by_run[run]
    seeds = [seed for seed in study.seeds if (run, seed) in trained]
    # The stricter level shows that this command wrote params.yaml, and so chose `seeds` itself.
    if seeds and study.evaluate.level <= LEVEL_A_LOOK:
        return study.seeds
    return seeds


def _most_models_later(counts: list[int], has_ensemble: bool) -> int:
    """The most models that a grid trains after the first round. `counts` has its runs' seeds.

    Its best two runs reach the first analysis, and the winner reaches the last. An ensemble may
    rest on the other run, which then goes on too.
    """
    kept = sorted(counts)[-KEPT_OF_A_GRID:]
    going_on = kept if has_ensemble else kept[-1:]
    until_first = sum(max(0, LOOKS[0] - count) for count in kept)
    until_last = sum(max(0, LOOKS[-1] - max(LOOKS[0], count)) for count in going_on)
    return until_first + until_last


def add_seeds(root: Path, evaluate: Callable[[Study], None]) -> None:
    """Run rounds until no run needs more seeds. `evaluate` trains and evaluates one round."""
    study = load_study(root)
    seeds, sentence = outlook(study)
    print(sentence, flush=True)
    while True:
        _write(root, study, seeds)
        study = load_study(root)
        evaluate(study)
        evaluation = read_dataclass(root / "out/evaluation.json", Evaluation)
        if not (evaluation.verdict and evaluation.selection):
            break
        counts = {run: len(each) for run, each in seeds.items()}
        wanted = _after_screening(study, evaluation.selection, counts)
        if wanted == counts:
            wanted = next_look(
                evaluation.rows, evaluation.verdict.open, study.evaluate.margin, counts
            )
        if wanted == counts:
            break
        more = ", ".join(f"{run} to {wanted[run]}" for run in counts if wanted[run] > counts[run])
        print(f"Adding seeds: {more}.", flush=True)
        seeds = {run: _extended(study, seeds[run], wanted[run]) for run in seeds}


def _grids(study: Study) -> dict[str, list[str]]:
    """The names of the runs that compete for each row, of those that can have further seeds."""
    grids = defaultdict(list)
    for run in study.runs:
        if run.is_random:
            grids[run.row].append(run.name.text)
    return grids


def _extended(study: Study, seeds: list[int], least: int) -> list[int]:
    """Add seeds until there are `least`. All runs add them in one order, and so stay paired."""
    order = dict.fromkeys([*study.seeds, *range(LOOKS[-1])])
    unused = [seed for seed in order if seed not in seeds]
    return sorted([*seeds, *unused[: max(0, least - len(seeds))]])


def _after_screening(study: Study, selection: Selection, counts: dict[str, int]) -> dict[str, int]:
    """Each run's number of seeds, once the best of each grid on validation data have got more."""
    ranks = defaultdict(list)
    for choice in selection.rows.values():
        for run in choice.candidates:
            if run.value is not None:
                ranks[run.name].append((round(-gain(selection.metric, run.value), 12), run.nll))

    def place(run: str) -> tuple[object, ...]:
        # A run that has passed the screening keeps its place, whatever its further seeds showed.
        return counts[run] < LOOKS[0], min(ranks[run]), run

    wanted = dict(counts)
    for grid in _grids(study).values():
        order = sorted(ranks.keys() & grid, key=place)
        wanted |= {run: max(counts[run], LOOKS[0]) for run in order[:KEPT_OF_A_GRID]}
    return wanted


def _write(root: Path, study: Study, seeds: Seeds) -> None:
    """Put a round's seeds and the stricter test level into params.yaml, keeping its comments."""
    path, yaml = (root / "params.yaml").resolve(), editor()
    before = path.read_text(encoding="utf-8")
    params = yaml.load(before)
    every_seed = set().union(*seeds.values())
    params["seeds"].extend(sorted(every_seed - set(study.seeds)))
    fewer = {run: each for run, each in seeds.items() if len(each) < len(params["seeds"])}
    if fewer and not params.get("seeds_by_run"):
        params.pop("seeds_by_run", None)
        params.insert(len(params), "seeds_by_run", CommentedMap(), "the other seeds do not train")
    for run in list(params.get("seeds_by_run") or ()):
        if run not in fewer:
            del params["seeds_by_run"][run]
    for run, wanted in fewer.items():
        if params["seeds_by_run"].get(run) != wanted:
            on_one_line = CommentedSeq(wanted)
            on_one_line.fa.set_flow_style()
            params["seeds_by_run"][run] = on_one_line
    if study.evaluate.level > LEVEL_A_LOOK:
        params["evaluate"] = params.get("evaluate") or CommentedMap()
        params["evaluate"].pop("level", None)
        params["evaluate"].insert(0, "level", LEVEL_A_LOOK, "stricter, since it tests three times")
    text = io.StringIO()
    yaml.dump(params, text)
    if text.getvalue() != before:
        write_text(path, text.getvalue())
