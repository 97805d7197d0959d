"""What stages really imported, against what can make them stale."""

import json
from pathlib import PurePath

import yaml


def watched_stages(study, folder):
    """By name: what dvc.lock records of each stage that was logged, and what it imported."""
    logs = [json.loads(file.read_text()) for file in folder.iterdir()]
    imported = {log["command"]: log for log in logs}
    locked = yaml.safe_load((study.root / "dvc.lock").read_text())["stages"]
    return {name: s | imported[s["cmd"]] for name, s in locked.items() if s["cmd"] in imported}


def uncovered(study, stage):
    deps = [dep["path"] for dep in stage["deps"]]
    plans = [study.read_json(dep) for dep in deps if dep.startswith("out/plan/")]
    covered = deps + [path for plan in plans for path in plan.get("code", ())]
    script = stage["cmd"].split()[2].replace(".", "/") + ".py"
    return {
        f for f in [script, *stage["files"]] if not any(map(PurePath(f).is_relative_to, covered))
    }
