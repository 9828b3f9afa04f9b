"""Tells whether a file has been touched, without reading it."""

import os

Stamp = tuple[int, int, int, int]


def stamp_from(status: os.stat_result) -> Stamp:
    """It changes when the file is written or replaced. Except on Windows, setting its time back does not hide that."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
