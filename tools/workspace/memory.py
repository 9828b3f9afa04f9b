"""Keeps the C library from holding on to the memory that large files have taken."""

import sys
from functools import cache

LARGE_BYTES = 4 * 2**20
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # options of glibc's `mallopt`


@cache
def free_large_blocks_at_once() -> None:
    """By default glibc keeps freed blocks of up to 32 MiB, for each thread, which can double Galley's memory."""
    import ctypes

    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, LARGE_BYTES)
        mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BYTES)
