"""A study's requirements.txt, which pins the Calibrant that made it and the libraries it used."""

import json
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution, requires, version
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from calibrant.installation import LIBRARY, PACKAGE_FOLDER, TOP_LEVEL, VERSION, build

FILE = "requirements.txt"
HEADER = "# What made this study's results. `calibrant upgrade` moves these pins, and keeps yours."


@dataclass(frozen=True)
class Pin:
    """Which Calibrant a line of requirements.txt names, as far as the line says."""

    version: str | None
    build: str | None
    commit: str | None

    @classmethod
    def parse(cls, line: str) -> "Pin":
        def found(pattern: str) -> str | None:
            match = re.search(pattern, line)
            return match[1] if match else None

        version = found(r"==\s*([\w.]+)") or found(r"# build ([\w.]+)")
        return cls(version, found(r"# build (\S+)"), found(r"git\+\S+@([0-9a-f]{7,40})\b"))

    def contradicts(self, other: "Pin") -> bool:
        pairs = [(self.version, other.version), (self.build, other.build)]
        if self.commit and other.commit:
            length = min(len(self.commit), len(other.commit))
            pairs.append((self.commit[:length], other.commit[:length]))
        return any(ours and theirs and ours != theirs for ours, theirs in pairs)

    def __str__(self) -> str:
        name = self.build or self.version or "of an unknown version"
        return f"{name} (commit {self.commit[:7]})" if self.commit else name


def read_pin(root: Path) -> Pin | None:
    lines = [line for line in _lines(root) if _project(line) == "calibrant"]
    return Pin.parse(lines[0]) if lines else None


def pin_warning(root: Path) -> str | None:
    """A warning if the installed Calibrant is not the one that the study pins."""
    pinned = read_pin(root)
    if pinned is None:
        return None
    installed = Pin.parse(_calibrant_line())
    if not pinned.contradicts(installed):
        return None
    return (
        f"{FILE} pins Calibrant {pinned}, and {installed} is installed. Install the pinned one "
        f"with `pip install -r {FILE}`, or move the pin with `calibrant upgrade`."
    )


def requirements_text(root: Path) -> str:
    """The file for the installed versions, with the lines that the user added to it."""
    pins = {"calibrant": _calibrant_line()} | _library_lines()
    users = [line for line in _lines(root) if line != HEADER and _project(line) not in pins]
    return "".join(f"{line}\n" for line in [HEADER, *pins.values(), *users])


def uncommitted_code_warning() -> str | None:
    """A warning if the running Calibrant has edits that no commit, and so no pin, stands for."""
    if _runs_from_a_checkout() and _git(TOP_LEVEL, "status", "--porcelain", "pipeline", "stages"):
        return (
            f"the Calibrant in {TOP_LEVEL} has uncommitted changes, which {FILE} cannot pin. "
            "Commit them, and run `calibrant upgrade` in the study."
        )
    return None


def _calibrant_line() -> str:
    # The pip that comes with Python 3.11 refuses a git address without a host.
    source = (_source() or "").replace("git+file:///", "git+file://localhost/")
    requirement = f"calibrant @ {source}" if source else f"calibrant=={VERSION}"
    return f"{requirement}  # build {build()}"


def _source() -> str | None:
    """The address from which pip can install the running Calibrant again, where one is known."""
    if _runs_from_a_checkout():
        return _git_source(TOP_LEVEL) or TOP_LEVEL.as_uri()
    try:
        # pip writes this file for whatever it does not install from an index (PEP 610).
        origin = json.loads(distribution("calibrant").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        return None
    if "vcs_info" in origin:
        return f"{origin['vcs_info']['vcs']}+{origin['url']}@{origin['vcs_info']['commit_id']}"
    if "dir_info" in origin:
        folder = Path(url2pathname(urlsplit(origin["url"]).path))
        if _has_the_same_library(folder):
            return _git_source(folder) or str(origin["url"])
    return origin.get("url")


def _runs_from_a_checkout() -> bool:
    return (TOP_LEVEL / "pyproject.toml").is_file()


def _has_the_same_library(checkout: Path) -> bool:
    """The checkout may have moved on since pip copied the library out of it."""
    for file in (checkout / PACKAGE_FOLDER).rglob("*.py"):
        installed = LIBRARY / file.relative_to(checkout / PACKAGE_FOLDER)
        if not installed.is_file() or installed.read_bytes() != file.read_bytes():
            return False
    return True


def _git_source(checkout: Path) -> str | None:
    """Its commit at `origin` if it has been pushed there, and otherwise in the checkout itself."""
    commit = _git(checkout, "rev-parse", "HEAD") if (checkout / ".git").exists() else ""
    if not commit:
        return None
    is_pushed = _git(checkout, "branch", "--remotes", "--contains", commit, "--list", "origin/*")
    remote = _git(checkout, "remote", "get-url", "origin") if is_pushed else "."
    return f"git+{_as_url(remote, checkout)}@{commit}"


def _as_url(remote: str, checkout: Path) -> str:
    """A git remote as pip takes it, without any password or token that it holds."""
    if "://" in remote:
        return re.sub(r"^(https?://)[^/]*@", r"\1", remote)
    if scp_style := re.fullmatch(r"([^/:]+):(.*)", remote):
        return f"ssh://{scp_style[1]}/{scp_style[2].lstrip('/')}"
    return (checkout / remote).resolve().as_uri()


@cache
def _library_lines() -> dict[str, str]:
    """A pin of each library that Calibrant requires, without a machine's tag such as +cu126."""
    try:
        needed = [Requirement(text) for text in requires("calibrant") or ()]
        names = sorted(canonicalize_name(each.name) for each in needed if each.marker is None)
        return {name: f"{name}=={version(name).partition('+')[0]}" for name in names}
    except PackageNotFoundError:
        return {}


def _lines(root: Path) -> list[str]:
    file = root / FILE
    return file.read_text(encoding="utf-8-sig").splitlines() if file.is_file() else []


def _project(line: str) -> str | None:
    name = re.match(r"\s*([A-Za-z0-9][\w.-]*)", line)
    return canonicalize_name(name[1]) if name else None


def _git(folder: Path, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    return "" if done.returncode else done.stdout.strip()
