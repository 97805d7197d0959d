"""Reads the files of a tar or zip archive, or of its unpacked folder, into memory.

Nothing is unpacked to disk, so no path in an archive can overwrite a file.
"""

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
        chosen = [file for file in sorted(names) if file.is_file() and wanted(names[file])]
        return {names[file]: file.read_bytes() for file in chosen}
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    try:
        return _from_zip(path, wanted) if is_zip else _from_tar(path, wanted)
    except DAMAGE as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise CalibrantError(f"{path} is corrupt ({cause}). Fetch it again.") from error


def _from_zip(path: Path, wanted: Wanted) -> dict[PurePosixPath, bytes]:
    with zipfile.ZipFile(path) as archive:
        files = {
            PurePosixPath(each.filename): each for each in archive.infolist() if not each.is_dir()
        }
        return {name: archive.read(each) for name, each in files.items() if wanted(name)}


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
