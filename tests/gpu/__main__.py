"""`make test-gpu`: tries Calibrant on this machine's GPU, and writes the results into one file.

It needs no network, no DVC and no data. Each part is a run of pytest in a process of its own, so
that even a crash of CUDA ends only that part. With `--cpu` it does the same at a tiny size.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
# Only the files with such tests are collected, since others import DVC.
HAS_CUDA_TESTS = re.compile(r"^@pytest.mark.cuda|def test_\w+\([^)]*\bdevice\b", re.MULTILINE)
CUDA_FILES = [
    str(file.relative_to(ROOT))
    for file in sorted(ROOT.glob("tests/**/test_*.py"))
    if HAS_CUDA_TESTS.search(file.read_text(encoding="utf-8"))
]
# These run side by side. The timings come after them, on a quiet machine.
SIDE_BY_SIDE = {
    "CUDA tests of training": [*[f for f in CUDA_FILES if "training" in f], "-m", "cuda"],
    "Other CUDA tests": [*[f for f in CUDA_FILES if "training" not in f], "-m", "cuda"],
    "Every method": ["tests/gpu/check_methods.py"],
    "Full-size architectures": ["tests/gpu/check_architectures.py"],
    "Embedding and an export": ["tests/gpu/check_serving.py"],
}
ALONE = {
    "Speed of each architecture": (["tests/gpu/check_speed.py", "-k", "architecture"], 100),
    # The usual loop can hang where /dev/shm is small, so nothing comes after it.
    "Speed of the loop": (["tests/gpu/check_speed.py", "-k", "usual"], 50),
}
SECONDS_SIDE_BY_SIDE = 280
NO_TEST_SELECTED = 5
MACHINE = """
import platform, torch
from calibrant.installation import build
from calibrant.machine.cores import usable_cores
from calibrant.machine.devices import detect_device, device_name
print(f"Calibrant {build()}, Python {platform.python_version()}, torch {torch.__version__}")
print(f"Device: {device_name(detect_device())}")
print(f"Cores: {usable_cores()}")
"""


def run_part(arguments, environment, seconds):
    """Each test's name, outcome, figures and message. A part that breaks off adds a failure."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
        command += ["--continue-on-collection-errors", "-o", "junit_family=xunit1"]
        with subprocess.Popen(
            [*command, f"--junitxml={report}", f"--basetemp={folder}/tmp", *arguments],
            cwd=ROOT,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process:
            output = _output_within(process, seconds)
        results = list(_results(report)) if report.is_file() else []
    if process.returncode not in (0, 1, NO_TEST_SELECTED) or not (
        results or process.returncode != 1
    ):
        cause = f"It broke off, or reached its limit of {seconds} s:\n{output[-2000:]}"
        results.append(("the part as a whole", "FAILED", "", cause))
    return results


def _output_within(process, seconds):
    # After an interrupt, pytest still writes what it has found so far.
    for limit, stop in ((seconds, signal.SIGINT), (10, signal.SIGKILL)):
        try:
            return process.communicate(timeout=limit)[0]
        except subprocess.TimeoutExpired:
            process.send_signal(stop)
    return ""


def _results(report):
    for case in ElementTree.parse(report).iterfind(".//testcase[@name]"):
        figures = "; ".join(f"{p.get('name')}: {p.get('value')}" for p in case.iter("property"))
        faults = [*case.iter("failure"), *case.iter("error")]
        outcome = "skipped" if case.find("skipped") is not None else "ok"
        message = (faults[0].text or "")[-2000:] if faults else ""
        yield case.get("name"), "FAILED" if faults else outcome, figures, message


def page(machine, parts, seconds):
    lines = ["# Calibrant on this machine", "", *(f"- {line}" for line in machine.splitlines())]
    lines += [f"- It took {seconds:.0f} s.", ""]
    for title, results in parts.items():
        outcomes = [outcome for _, outcome, _, _ in results]
        counts = ", ".join(f"{outcomes.count(each)} {each}" for each in ("ok", "FAILED", "skipped"))
        lines += [f"## {title}", "", f"{counts}.", ""]
        for name, outcome, figures, message in results:
            if figures or outcome == "FAILED":
                lines.append(f"- `{name}`: {outcome}. {figures}".rstrip())
            lines += [f"      {line}" for line in message.splitlines()]
        lines.append("")
    # The file is meant to be sent, so it does not show where the user's folders are.
    return "\n".join(lines).replace(str(ROOT), ".").replace(str(Path.home()), "~")


def main():
    parser = argparse.ArgumentParser(description="Try Calibrant on this machine's GPU.")
    parser.add_argument("--cpu", action="store_true", help="the same on the CPU, at a tiny size")
    parser.add_argument("--output", type=Path, default=Path("gpu-results.md"))
    options, started = parser.parse_args(), time.monotonic()
    device = "cpu" if options.cpu else "cuda"
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONPATH": _python_path()}
    environment |= {"CALIBRANT_DEVICE": device}
    machine = subprocess.run(
        [sys.executable, "-c", MACHINE], env=environment, capture_output=True, text=True
    )
    if machine.returncode:
        cause = machine.stderr.strip().rpartition("CalibrantError: ")[2][-1000:]
        options.output.write_text(page(f"{machine.stdout}FAILED: {cause}", {}, 0))
        sys.exit(f"No GPU can be used: {cause}\nFor the CPU, run: make test-gpu OPTIONS=--cpu")

    cores = int(machine.stdout.split()[-1])
    # The CUDA tests are many and small, so several share the GPU where there are cores for them.
    workers = ["-n", "4"] if cores >= 8 and find_spec("xdist") and not options.cpu else []
    shared = environment | {"OMP_NUM_THREADS": str(max(1, cores // len(SIDE_BY_SIDE)))}
    with ThreadPoolExecutor(len(SIDE_BY_SIDE)) as pool:
        running = {}
        for title, arguments in SIDE_BY_SIDE.items():
            own = arguments + workers if "cuda" in arguments else arguments
            running[title] = pool.submit(run_part, own, shared, SECONDS_SIDE_BY_SIDE)
    parts = {title: each.result() for title, each in running.items()}
    for title, (arguments, seconds) in ALONE.items():
        parts[title] = run_part(arguments, environment, seconds)
    note = "Every model is tiny here, whatever its name." if options.cpu else ""
    text = page(machine.stdout + note, parts, time.monotonic() - started)
    options.output.write_text(text)
    print(f"{text}\nThis is also in {options.output}.")
    sys.exit(any(outcome == "FAILED" for each in parts.values() for _, outcome, _, _ in each))


def _python_path():
    return os.pathsep.join(filter(None, [str(ROOT / "pipeline"), os.environ.get("PYTHONPATH")]))


if __name__ == "__main__":
    main()
