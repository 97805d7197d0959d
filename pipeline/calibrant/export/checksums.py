"""The digest of each of an export's files, in the format of `sha256sum`.

A few changed bytes of the weights still load, and give answers that no promise covers.
"""

from collections.abc import Collection
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.io.storage.digests import content_digest
from calibrant.io.storage.files import write_text

CHECKSUMS = "SHA256SUMS"
WAY_OUT = "Copy the export again, or make a new one."


def write_checksums(folder: Path) -> None:
    files = sorted(each for each in folder.rglob("*") if each.is_file() and each.name != CHECKSUMS)
    lines = (f"{content_digest(each)}  {each.relative_to(folder).as_posix()}\n" for each in files)
    write_text(folder / CHECKSUMS, "".join(lines))


def verify_checksums(folder: Path, optional: Collection[str]) -> None:
    """Refuse a folder in which a listed file has changed, or is missing and not `optional`."""
    listing = folder / CHECKSUMS
    lines = listing.read_bytes().decode(errors="replace").splitlines() if listing.is_file() else []
    if not lines:
        raise CalibrantError(f"{listing} is missing or empty. {WAY_OUT}")
    for line in lines:
        digest, _, name = line.partition("  ")
        if len(digest) != 64 or not name.isprintable():
            raise CalibrantError(f"{listing} is damaged. {WAY_OUT}")
        found = content_digest(folder / name)
        if found is None and name not in optional:
            raise CalibrantError(f"{folder / name}, which {CHECKSUMS} lists, is missing. {WAY_OUT}")
        if found not in (None, digest):
            raise CalibrantError(
                f"{folder / name} cannot be trusted: its checksum is not the one in {CHECKSUMS}, "
                f"so it has changed since it was exported. {WAY_OUT}"
            )
