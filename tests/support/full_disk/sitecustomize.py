"""As on a real full disk, opening a file still empties it, and the kernel refuses the bytes."""

import builtins
import io
import os


def install(assign):
    moment, counter, folder = os.environ["FULL_DISK"].split(":", 2)
    plain = io.open

    def opening(file, mode="r", *arguments, **options):
        opened = plain(file, mode, *arguments, **options)
        is_ours = not isinstance(file, int) and os.fsdecode(os.path.realpath(file)).startswith(
            folder
        )
        if is_ours and "w" in mode and "__pycache__" not in str(file):
            with plain(counter, "ab", buffering=0) as count:
                count.write(b".")
                is_full = count.tell() >= int(moment)
            if is_full:
                os.dup2(full := os.open("/dev/full", os.O_RDWR), opened.fileno())
                os.close(full)
        return opened

    assign(builtins, "open", opening)
    assign(io, "open", opening)


if __name__ == "sitecustomize" and "FULL_DISK" in os.environ:
    install(setattr)
