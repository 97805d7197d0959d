"""Downloads a file once, into a cache that all of a user's studies share."""

import contextlib
import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

from calibrant.data.sources.source_files import Download
from calibrant.errors import CalibrantError

CACHE_VARIABLE = "CALIBRANT_DOWNLOADS"
SECONDS_OF_SILENCE = 30


def downloads_folder() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache / "calibrant").expanduser()


def cached_path(download: Download) -> Path:
    """Where the file is, or will be."""
    folder, digest = downloads_folder(), download.checksum.partition(":")[2]
    return folder / digest[:16] / (Path(urlsplit(download.url).path).name or "download")


def fetch(download: Download, key: str) -> Path:
    """Return the file's path in the cache. It appears there only once its checksum is right."""
    import pooch

    target = cached_path(download)
    downloader = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(),
        chunk_size=1 << 16,
        timeout=SECONDS_OF_SILENCE,
        # Some hosts refuse a library's default.
        headers={"User-Agent": "Calibrant"},
    )
    try:
        pooch.retrieve(
            download.url, download.checksum, target.name, target.parent, downloader=downloader
        )
    except (OSError, ValueError) as error:
        raise CalibrantError(
            f"{download.url} could not be downloaded: {_cause(error)}. To use a local copy, fetch "
            f"the file by other means and set {key}.path in params.yaml to it or to its folder. "
            "A Parquet copy works too."
        ) from error
    # pooch leaves it private, which would shut a group out of a shared folder.
    umask = os.umask(0o077)  # It can be read only by setting it.
    os.umask(umask)
    with contextlib.suppress(PermissionError):
        target.chmod(0o666 & ~umask)
    return target


def _cause(error: Exception) -> str:
    # pooch raises a plain ValueError for this, as it does for other things.
    if "does not match the known hash" in str(error):
        return "its checksum is not the expected one"
    # requests wraps the one useful line in several layers of its own.
    innermost: BaseException = error
    while innermost.__context__ is not None:
        innermost = innermost.__context__
    return str(innermost) or type(innermost).__name__
