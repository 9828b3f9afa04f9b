"""A disk that keeps each name as it was written, and finds it in any case and Unicode form, as that of a Mac does.

It is a FUSE program, which shows the files of an ordinary folder. Debian's Python runs it, for its python3-fusepy.
"""

import os
import subprocess
import sys
import unicodedata
from contextlib import contextmanager
from pathlib import Path

PYTHON = "/usr/bin/python3"


@contextmanager
def mounted(folder, backing):
    from .outside import missing  # Debian's Python runs this file as a script, and has no pytest.

    if not Path(PYTHON).exists():
        missing("needs Debian's Python")
    for path in (folder, backing):
        path.mkdir()
    command = [PYTHON, "-I", __file__, backing, folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        if (said := server.stdout.readline()) != "mounted\n":
            reason = (said + server.stdout.read()).strip().rpartition("\n")[2]
            missing(f"needs FUSE, and Debian's python3-fusepy: {reason}")
        try:
            yield folder
        finally:
            server.terminate()  # It unmounts itself.


def _key(name):
    return unicodedata.normalize("NFD", name).casefold()


class _Disk:
    use_ns = True

    def __init__(self, backing):
        self._backing = backing

    def __call__(self, operation, path, *arguments):
        return getattr(self, operation)(self._find(path), *arguments)

    def _find(self, path):
        found = self._backing
        for name in Path(path or "/").parts[1:]:
            found /= next((it.name for it in found.iterdir() if _key(it.name) == _key(name)), name)
        return found

    access = staticmethod(lambda path, mode: 0)
    chmod, mkdir, readlink, rmdir, unlink = map(staticmethod, (os.chmod, os.mkdir, os.readlink, os.rmdir, os.unlink))
    chown = staticmethod(os.chown)
    open = staticmethod(os.open)
    create = staticmethod(lambda path, mode: os.open(path, os.O_RDWR | os.O_CREAT, mode))
    read = staticmethod(lambda path, size, offset, file: os.pread(file, size, offset))
    write = staticmethod(lambda path, data, offset, file: os.pwrite(file, data, offset))
    truncate = staticmethod(lambda path, size, file=None: os.truncate(path, size))
    release = staticmethod(lambda path, file: os.close(file))
    readdir = staticmethod(lambda path, file: [".", "..", *(it.name for it in path.iterdir())])
    symlink = staticmethod(lambda path, target: path.symlink_to(target))
    utimens = staticmethod(lambda path, times: os.utime(path, ns=times, follow_symlinks=False))
    listxattr = staticmethod(lambda path: [])
    init = staticmethod(lambda path: print("mounted", flush=True))

    def getattr(self, path, file=None):
        status = path.lstat()
        plain = {f"st_{name}": getattr(status, f"st_{name}") for name in ("ino", "mode", "nlink", "size", "uid", "gid")}
        return plain | {f"st_{name}": getattr(status, f"st_{name}_ns") for name in ("atime", "ctime", "mtime")}

    def rename(self, path, new):
        target = self._find(new)
        path.rename(path.with_name(Path(new).name) if target == path else target)


if __name__ == "__main__":
    from fusepy import FUSE

    uncached = {"entry_timeout": 0, "attr_timeout": 0, "negative_timeout": 0}
    FUSE(_Disk(Path(sys.argv[1])), sys.argv[2], foreground=True, nothreads=True, use_ino=True, **uncached)
