"""The versions of files that the file tools have changed. This needs no git, and covers ignored and large files too.

A version is cut into chunks at places that depend on its content, and each chunk is stored once, compressed, under its
id. So a small edit to a large file adds about one chunk. A version of several chunks has a list of them, `ID.chunks`.
"""

import io
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ....tools import durable
from ....tools.repository import content_id

MIN_CHUNK = 64 * 2**10
MAX_CHUNK = 4 * MIN_CHUNK
SEPARATORS = (b"\n", b",", b" ", b"0")  # A chunk ends at one of these. The later ones are for very long lines.
CUT_ODDS = 256  # Past MIN_CHUNK, about one separator in this many ends the chunk.


class Versions:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, data: bytes) -> str:
        """Returns the content's id."""
        ids = [self._put_chunk(chunk) for chunk in _chunks(data)]
        if len(ids) == 1:
            return ids[0]
        durable.write_whole(self._list(version := content_id(data)), " ".join(ids).encode())
        return version

    def has(self, version: str) -> bool:
        return (self.folder / version).exists() or self._list(version).exists()

    def get(self, version: str) -> bytes | None:
        """None if it is missing or damaged."""
        with suppress(OSError, ValueError, zlib.error), io.BytesIO() as content:
            for chunk in self._list(version).read_text().split() if self._list(version).exists() else [version]:
                content.write(self._read_chunk(chunk))
            if content_id(data := content.getvalue()) == version:
                return data
        return None

    def _put_chunk(self, chunk: bytes) -> str:
        path = self.folder / content_id(chunk)
        with suppress(OSError, zlib.error):
            if self._read_chunk(path.name) == chunk:  # A damaged copy is replaced, and not trusted.
                os.utime(path)  # Files are removed by their age.
                return path.name
        durable.write_whole(path, zlib.compress(chunk, 1))
        return path.name

    def _read_chunk(self, chunk_id: str) -> bytes:
        return zlib.decompress((self.folder / chunk_id).read_bytes())

    def _list(self, version: str) -> Path:
        return self.folder / f"{version}.chunks"


def _chunks(data: bytes) -> Iterator[bytes]:
    start = 0
    while (end := _next_cut(data, start)) < len(data):
        yield data[start:end]
        start = end
    yield data[start:]


def _next_cut(data: bytes, start: int) -> int:
    for separator in SEPARATORS:
        position = start + MIN_CHUNK
        while position := data.find(separator, position, start + MAX_CHUNK) + 1:
            if zlib.crc32(data[position : position + 64]) % CUT_ODDS == 0:
                return position
    return start + MAX_CHUNK
