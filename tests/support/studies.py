"""Small studies in temporary folders, driven through the real commands."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from calibrant.study.new_study import create_study
from calibrant.study.plans import plan_files
from calibrant.study.settings.study import load_study
from tests.support.data_files import noise_images, write_parquet

ROOT = Path(__file__).resolve().parents[2]

SMALL_PARAMS = {
    "data": {
        "name": "digits",
        "path": "data/sources/digits.yaml",
        "held_out_classes": [8, 9],
        "validation_size": 200,
        "train_size": 160,
    },
    "ood": {"noise": {"path": "data/noise.parquet"}},
    "model": {"name": "resnet", "widths": [16], "blocks": [1]},
    "recipe": {"epochs": 5, "batch_size": 16, "learning_rate": 0.2, "weight_decay": 0.0001},
    "seeds": [0],
    "runs": ["vanilla", "per=0.1"],
    "methods": {"per": {"projections": 32}},
    "select": {"metric": "nll"},
    "evaluate": {"ece_bins": 15},
    "figures": {"dpi": 50},
}


@dataclass
class Done:
    status: int
    text: str
    dvc_log: str = ""  # what the command added to it

    @property
    def ran(self):
        """The stages that DVC executed, as opposed to skipped or restored."""
        return set(re.findall(r"Running stage '([^']+)'", self.text + self.dvc_log))

    @property
    def trained(self):
        return {name.removeprefix("train@") for name in self.ran if name.startswith("train@")}


def _environment(extra):
    """A test's own PYTHONPATH must not hide this checkout's library, wherever that is installed."""
    merged = {**os.environ, **(extra or {})}
    if merged.get("PYTHONPATH"):
        merged["PYTHONPATH"] += f"{os.pathsep}{ROOT / 'pipeline'}"
    return merged


def run(*command, cwd, check=True, env=None):
    log = Path(cwd, "out/logs/dvc.log")
    logged = log.stat().st_size if log.is_file() else 0
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=_environment(env),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1500,
    )
    assert not (check and done.returncode), done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    added = log.read_bytes()[logged:].decode(errors="replace") if log.is_file() else ""
    return Done(done.returncode, done.stdout, added)


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


@dataclass
class StudyFolder:
    root: Path

    @classmethod
    def create(cls, root):
        create_study(root, "digits", None, [])
        return cls(root).made_small()

    @classmethod
    def checkout(cls, root):
        """A study that holds a copy of this checkout's library."""
        tops = [".dvc", ".dvcignore", ".gitignore", ".watched", "data", "dvc.yaml"]
        listing = "git", "ls-files", "-co", "--exclude-standard", *tops, "pipeline", "stages"
        for name in run(*listing, cwd=ROOT).text.splitlines():
            if (ROOT / name).is_file():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, root / name)
        run("git", "init", "--quiet", cwd=root)
        return cls(root).made_small()

    def made_small(self):
        write_parquet(self.root / "data/noise.parquet", noise_images(40))
        (self.root / "params.yaml").write_text(yaml.safe_dump(SMALL_PARAMS))
        return self

    def copy(self, target):
        shutil.copytree(self.root, target, symlinks=True)
        return StudyFolder(target)

    @contextmanager
    def params(self):
        """Edit params.yaml as a dictionary."""
        path = self.root / "params.yaml"
        params = yaml.safe_load(path.read_text())
        yield params
        path.write_text(yaml.safe_dump(params, sort_keys=False))

    def set(self, key, value):
        with self.params() as section:
            *parents, last = key.split(".")
            for parent in parents:
                section = section.setdefault(parent, {})
            section[last] = value

    def replace(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        (self.root / path).write_text(text.replace(old, new))

    def append(self, path, text):
        with (self.root / path).open("a") as file:
            file.write(text)

    def add_method(self, name, source):
        (self.root / f"pipeline/calibrant/methods/{name}.py").write_text(source)

    def adopt(self, name):
        """Copy a built-in file into the study, as a user does to edit it. Returns its path."""
        path = f"pipeline/calibrant/{name}"
        shutil.copy(ROOT / path, self.root / path)
        return path

    def plans(self):
        """What `plan` would write, by name: "train/vanilla", "split"..."""
        files = plan_files(load_study(self.root))
        return {p.as_posix()[len("out/plan/") : -len(".json")]: t for p, t in files.items()}

    def parsed_plans(self):
        return {name: json.loads(text) for name, text in self.plans().items()}

    def run(self, *command, **options):
        return run(*command, cwd=self.root, **options)

    def repro(self, *targets, imports_into=None, env=None, check=True):
        if imports_into:
            imports_into.mkdir()
            env = {
                "PYTHONPATH": str(ROOT / "tests/support/import_log"),
                "IMPORT_LOG": str(imports_into),
            }
        return self.run("dvc", "repro", *targets, env=env, check=check)

    def dry_run(self):
        """The stages that `calibrant run --dry-run` says would train."""
        text = self.run("calibrant", "run", "--dry-run").text
        lines = re.findall(r"^  (\S+) +seeds? ([\d, ]+):", text, re.MULTILINE)
        return {f"{name}-{seed}" for name, seeds in lines for seed in seeds.split(", ")}

    @contextmanager
    def started(self, *command, env=None):
        """A command in the background, in a process group that ends with the block."""
        with subprocess.Popen(
            list(map(str, command)),
            cwd=self.root,
            env=_environment(env),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def weights(self, run="vanilla", seed=0):
        return (self.root / f"out/models/{run}/seed-{seed}/weights.safetensors").read_bytes()

    def is_clean(self):
        return json.loads(self.run("dvc", "status", "--json").text) == {}

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "Results")

    def read_json(self, path):
        return json.loads((self.root / path).read_text())

    def means(self):
        """Every metric of each row."""
        with (self.root / "results/tables/results.csv").open() as file:
            lines = list(csv.DictReader(file))
        return {
            line["row"]: {k: float(v) for k, v in line.items() if re.fullmatch(r"[-+.\de]+", v)}
            for line in lines
        }

    def metrics(self):
        return self.read_json("results/metrics.json")

    def released_metrics(self):
        """Those that the earlier releases wrote too."""
        rows = self.metrics().items()
        return {row: {k: v for k, v in each.items() if k != "augrc"} for row, each in rows}
