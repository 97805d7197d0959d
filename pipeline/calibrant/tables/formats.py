"""A file's format, told from its content, and its text in whichever encoding it was saved."""

import codecs
from pathlib import Path
from typing import TextIO

from calibrant.errors import CalibrantError

MOST_BYTES = 4 << 30
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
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
    """parquet, npy, npz, matlab, archive, json, text, or binary for any other."""
    with path.open("rb") as file:
        start = file.read(4096)
    for mark, problem in REFUSED.items():
        if start.startswith(mark):
            raise CalibrantError(f"{path} {problem}.")
    for mark, name in {b"PAR1": "parquet", b"\x93NUMPY": "npy", b"MATLAB": "matlab"}.items():
        if start.startswith(mark):
            return name
    if start.startswith(b"PK\x03\x04"):
        first_member = start[30 : 30 + int.from_bytes(start[26:28], "little")]
        if first_member.endswith(b".pkl"):
            raise CalibrantError(f"{path} is a PyTorch pickle. Save its arrays with numpy.savez.")
        if b"[Content_Types].xml" in start or first_member.startswith((b"_rels", b"xl/", b"docP")):
            raise CalibrantError(f"{path} is a spreadsheet. Save it as CSV.")
        return "npz" if first_member.endswith(b".npy") else "archive"
    if start.startswith(b"\x1f\x8b") or start[257:262] == b"ustar":
        return "archive"
    text = start.decode(_wide_encoding(start) or "utf-8", "replace").lstrip("\ufeff \t\r\n")
    if not text or 50 * text.count("\0") > len(text):
        return "binary"
    return "json" if text.lstrip("[ \t\r\n").startswith("{") else "text"


def refuse_if_huge(path: Path) -> None:
    """For a file that is read into memory."""
    if (size := path.stat().st_size) > MOST_BYTES:
        raise CalibrantError(
            f"{path} has {size / 2**30:.1f} GiB, over the limit of {MOST_BYTES >> 30} GiB for a "
            "file that is read into memory. Use a part of it."
        )


def text_encoding(path: Path) -> str:
    """What is neither UTF-16 nor UTF-8 is taken for Latin-1, with Windows' additions."""
    refuse_if_huge(path)
    with path.open("rb") as file:
        wide = _wide_encoding(file.read(4096))
    for encoding in [wide] if wide else ["utf-8-sig", "cp1252", "latin-1"]:
        try:
            with open_text(path, encoding) as text:
                while text.read(1 << 20):
                    pass
        except UnicodeError:
            continue
        return encoding
    raise CalibrantError(f"{path} begins as {wide} text, and is corrupt. Save it as UTF-8.")


def encoding_notes(path: Path, encoding: str) -> list[str]:
    guessed = encoding in ("cp1252", "latin-1")
    return [f"{path} is not UTF-8, and was read as Latin-1."] * guessed


def open_text(path: Path, encoding: str) -> TextIO:
    return path.open(encoding=encoding, newline="")


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in MARKS.items():
        if start.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero byte beside each letter of the first line.
    if len(start) > 3 and (start[0] == start[2] == 0) != (start[1] == start[3] == 0):
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return None
