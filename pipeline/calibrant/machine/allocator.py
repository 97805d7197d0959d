"""Makes the C library keep freed memory in the process, which speeds up computing on the CPU.

glibc hands large blocks back to the kernel as they are freed, so each batch pays a page fault for
every page of its activations. CUDA tensors have PyTorch's own cache and need none of this.
"""

import ctypes
import platform

# The numbers of mallopt's parameters, from malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
LARGEST_MMAP_THRESHOLD = 32 << 20
MOST_BYTES_KEPT = 1 << 30


def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        if libc.mallopt(M_MMAP_THRESHOLD, LARGEST_MMAP_THRESHOLD):
            libc.mallopt(M_TRIM_THRESHOLD, MOST_BYTES_KEPT)
