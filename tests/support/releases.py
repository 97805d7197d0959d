"""Earlier releases, unpacked from this clone's history and run with today's libraries."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from tests.support.data_files import noise_images, write_parquet
from tests.support.studies import ROOT, SMALL_PARAMS, StudyFolder, run

COMMITS = {"0.1.0": "d71b06a", "0.2.0": "0c709ee", "0.3.0": "65fc130"}
LAST_RELEASE = "0.3.0"


@dataclass
class Release:
    root: Path

    @classmethod
    def unpack(cls, version, folder):
        command = ["git", "archive", COMMITS[version]]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True)
        if archive.returncode:
            pytest.skip(f"release {version} is not in this clone's history")
        folder.mkdir()
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        return cls(folder)

    def python(self, *arguments, cwd):
        environment = {"PYTHONPATH": str(self.root / "pipeline")}
        return run(sys.executable, *arguments, cwd=cwd, env=environment)

    def calibrant(self, *arguments, cwd):
        return self.python("-c", "from calibrant.cli.main import main; main()", *arguments, cwd=cwd)

    def small_study(self, root):
        self.calibrant("init", root.name, cwd=root.parent)
        write_parquet(root / "data/noise.parquet", noise_images(40))
        (root / "params.yaml").write_text(yaml.safe_dump(SMALL_PARAMS))
        return StudyFolder(root)
