"""Tells a file's format from its first bytes, since names mislead, and decodes text files."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import IO, Any

from calibrant.errors import CalibrantError
from calibrant.io.tables.latin_1 import may_be_latin_1

MOST_BYTES = 4 << 30
BYTES_FOR_THE_ENCODING = 32 << 20
UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
ENCODINGS = ("ascii", *UNICODE, "cp1252", "latin-1")
GZIP = b"\x1f\x8b"
MARKS = {b"PAR1": "parquet", b"ARROW1": "feather", b"\x93NUMPY": "npy", b"MATLAB": "matlab"}
REFUSED = {
    b"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`",
    b"\xd0\xcf\x11\xe0": "is a spreadsheet. Save it as CSV",
    b"\x89HDF": "is HDF5. Save its arrays with numpy.savez",
    **{
        bytes([0x80, protocol]): "is a pickle, which could run code. Save it with numpy.savez"
        for protocol in range(2, 6)
    },
}


def file_format(path: Path) -> str:
    """Return one of MARKS' values, or npz, safetensors, archive, json, text, or else binary."""
    with _unpacked(path) as file:
        start, is_packed = file.read(4096), isinstance(file, gzip.GzipFile)
    for mark, problem in REFUSED.items():
        if start.startswith(mark):
            raise CalibrantError(f"{path} {problem}.")
    kind = next((name for mark, name in MARKS.items() if start.startswith(mark)), None)
    if start[257:262] == b"ustar" or (is_packed and (kind or start.startswith(b"PK"))):
        return "archive"
    if start.startswith(b"PK\x03\x04"):
        first_member = start[30 : 30 + int.from_bytes(start[26:28], "little")]
        if first_member.endswith(b".pkl"):
            raise CalibrantError(f"{path} is a PyTorch pickle. Save its arrays with numpy.savez.")
        if b"[Content_Types].xml" in start or first_member.startswith((b"_rels", b"xl/", b"docP")):
            raise CalibrantError(f"{path} is a spreadsheet. Save it as CSV.")
        return "npz" if first_member.endswith(b".npy") else "archive"
    if kind:
        return kind
    # Such a file begins with its JSON header's length, in eight bytes.
    if start[4:9] == b"\0\0\0\0{":
        return "safetensors"
    text = start.decode(_encoding(start), "replace").lstrip("\ufeff \t\r\n")
    if not text or 50 * text.count("\0") > len(text):
        return "binary"
    return "json" if text.lstrip("[ \t\r\n").startswith("{") else "text"


def refuse_if_huge(path: Path, size: int = 0) -> None:
    """Refuse a file too large to read into memory. `size` is its unpacked size, if known."""
    size = max(size, path.stat().st_size)
    if size > MOST_BYTES:
        raise CalibrantError(
            f"{path} has {size / 2**30:.1f} GiB, over the limit of {MOST_BYTES >> 30} GiB for a "
            "file that is read into memory. Use a part of it."
        )


class TextFile:
    """A file of text in any of ENCODINGS, which may be packed with gzip."""

    def __init__(self, path: Path) -> None:
        refuse_if_huge(path)
        with _unpacked(path) as file:
            start = file.read(BYTES_FOR_THE_ENCODING)
            if isinstance(file, gzip.GzipFile):
                # Seeking stops at the end of the unpacked content.
                refuse_if_huge(path, file.seek(MOST_BYTES + 1))
        self.path, self._encoding = path, _encoding(start)
        self.notes: list[str] = []
        if self._encoding not in UNICODE:
            if not may_be_latin_1(start):
                self._encoding = "utf-8"
                raise self._undecodable()
            self.notes.append(f"{path} is not UTF-8, and was read as Latin-1.")

    @contextmanager
    def open(self, errors: str = "strict") -> Iterator[IO[str]]:
        try:
            with _unpacked(self.path) as file:
                yield io.TextIOWrapper(file, self._encoding, errors, newline="")
        except UnicodeError as error:
            raise self._undecodable() from error

    def _undecodable(self) -> CalibrantError:
        """Return the error that names the first row with bytes that cannot be decoded."""
        with self.open("replace") as marked, self.open("ignore") as unmarked:
            pairs = enumerate(zip_longest(marked, unmarked), start=1)
            number, line = next((at, own) for at, (own, other) in pairs if own != other)
        place = max(line.find("\ufffd") - 20, 0)
        return CalibrantError(
            f"{self.path}, row {number} is not {self._encoding.removesuffix('-sig').upper()} text: "
            f"{line[place : place + 40].strip()!r}. Correct that row, or save the file as UTF-8."
        )


def _encoding(content: bytes) -> str:
    # Imported here because most stages read no text.
    import chardet

    options: dict[str, Any] = {"include_encodings": ENCODINGS, "compat_names": False}
    found = chardet.detect(content, max_bytes=len(content) + 1, **options)["encoding"]
    return (found or "ascii").replace("ascii", "utf-8")


@contextmanager
def _unpacked(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP) else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CalibrantError(f"{path} is corrupt ({error}). Fetch it again.") from error
