"""Tells whether a file has been touched, without reading it."""

import os

Stamp = tuple[int, int, int, int]


def stamp_from(status: os.stat_result) -> Stamp:
    """It changes when the file is written or replaced, even if its modification time is then set back."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
