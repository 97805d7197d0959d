"""Turn each checkpoint and each set of saved predictions under `imports` into a row's files."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.io.storage.atomic import copy
from calibrant.io.storage.files import write_text
from calibrant.io.storage.locks import SCRATCH
from calibrant.io.storage.predictions import IMPORTED, seed_folder
from calibrant.io.storage.pruning import prune
from calibrant.run.scratch import Scratch
from calibrant.study.guard import Guard
from stages import run_stage

MODELS, PREDICTIONS = Path("out/imported"), Path("out/predictions", IMPORTED)


def predict_checkpoint(name: str, seed: int) -> Path:
    """Returns a folder with `model` and `predictions`, which stays while other imports change."""
    plan = (guard := Guard()).read_plan("imports")["rows"][name][seed]
    sets = {stem: Path(f"data/split/{stem}.npz") for stem in plan["sets"]}
    train = Path("data/split/train.npz")

    def make(folder: Path) -> None:
        # Not above: what was made ahead of this stage is delivered without torch.
        from calibrant.io.storage.samples import Samples
        from calibrant.machine.devices import choose_threads, use_device
        from calibrant.training.imported.checkpoints import import_checkpoint
        from calibrant.training.prediction import save_predictions

        choose_threads()
        device, model = use_device(), folder / "model"
        with _of_the_import(name):
            import_checkpoint(plan, seed, Samples.load(sets["validation"]), device, model)
        save_predictions(model, {}, sets, device, folder / "predictions", train)
        guard.require_unchanged()

    scratch = Scratch("imports", name, seed, [plan, *guard.hold_content(train, *sets.values())])
    return scratch.produce(make, use=_forget_earlier)


def _forget_earlier(result: Path) -> None:
    prune(result.parents[1], keep=[result.parent, result.parent.with_suffix(".lock")])


@contextmanager
def _of_the_import(name: str) -> Iterator[None]:
    try:
        yield
    except CalibrantError as error:
        message = re.sub(r"^params\.yaml: model(\.pretrained)?: ", "", str(error))
        raise CalibrantError(f"params.yaml: imports.{name}: {message}") from error


def _deliver(name: str, seed: int, plan: dict[str, Any]) -> None:
    predictions = seed_folder(PREDICTIONS / name, seed)
    if "checkpoint" in plan:
        made = predict_checkpoint(name, seed)
        copy(made / "model", seed_folder(MODELS / name, seed))
        copy(made / "predictions", predictions)
    else:
        # Not above: most studies import nothing.
        from calibrant.analysis.imported_predictions import import_predictions

        with _of_the_import(name):
            import_predictions(plan, seed, Path("data"), predictions)


def main() -> None:
    with Guard() as guard:
        rows = guard.read_plan("imports")["rows"]
        guard.hold_untouched(Path("data/raw"), Path("data/split"))
        for folder in (MODELS, PREDICTIONS):
            shutil.rmtree(folder, ignore_errors=True)
            # DVC does not keep an empty folder.
            write_text(folder / "rows.txt", "".join(f"{name}\n" for name in rows))
        if (kept := SCRATCH / "imports").is_dir():
            prune(kept, keep=[kept / name for name in rows])
        for name, members in rows.items():
            for seed, plan in enumerate(members):
                _deliver(name, seed, plan)


if __name__ == "__main__":
    run_stage(main)
