"""The files of a tar or zip archive, or of its unpacked folder. Nothing is written to disk."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from calibrant.errors import CalibrantError

Wanted = Callable[[PurePosixPath], bool]
UNPACK = "If it holds your own data, unpack it and point the path at the folder."
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, gzip.BadGzipFile)


def read_members(path: Path, wanted: Wanted) -> dict[PurePosixPath, bytes]:
    """Each wanted file's content, by its path in the archive or below the folder's parent."""
    if path.is_dir():
        names = {file: PurePosixPath(path.name, file.relative_to(path)) for file in path.rglob("*")}
        return {n: f.read_bytes() for f, n in sorted(names.items()) if f.is_file() and wanted(n)}
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    try:
        return _from_zip(path, wanted) if is_zip else _from_tar(path, wanted)
    except DAMAGE as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise CalibrantError(f"{path} is corrupt ({cause}). Fetch it again.") from error


def _from_zip(path: Path, wanted: Wanted) -> dict[PurePosixPath, bytes]:
    with zipfile.ZipFile(path) as archive:
        names = {PurePosixPath(each.filename): each for each in archive.infolist()}
        return {
            n: archive.read(each) for n, each in names.items() if not each.is_dir() and wanted(n)
        }


def _from_tar(path: Path, wanted: Wanted) -> dict[PurePosixPath, bytes]:
    files = {}
    with tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            if member.isfile() and wanted(name) and (file := archive.extractfile(member)):
                files[name] = file.read()
        # gzip checks its CRC only at the end of the stream, where tar does not look.
        if isinstance(archive.fileobj, gzip.GzipFile):
            archive.fileobj.read()
    return files
