"""What the tests on Windows need: programs to plant, processes to watch, and files to hold open."""

import ctypes
import io
import json
import subprocess
import sys
import tarfile
import zipfile
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

import pywintypes
import win32api
import win32con
import win32event
import win32file

from .files import put

IN_WINE = hasattr(ctypes.windll.ntdll, "wine_get_version")
PYTHON = Path(sys.executable).as_posix()
SERVER = Path(__file__).with_name("mcp_server.py")


def make_exe(path, source):
    """A real program that runs this Python source: a launcher, followed by a #! line and a zip file."""
    with zipfile.ZipFile(script := io.BytesIO(), "w") as archive:
        archive.writestr("__main__.py", source)
    launcher = files("distlib").joinpath("t64.exe").read_bytes()
    return put(path, launcher + f'#!"{sys.executable}" -IS\n'.encode() + script.getvalue())


def plant(folder, marker, *names):
    """Programs that add their names to the file `marker` if they are run."""
    for name in names:
        if name.endswith(".exe"):
            make_exe(folder / name, f"open({str(marker)!r}, 'a').write({name!r})")
        else:
            put(folder / name, f'@echo {name}>>"{marker}"\r\n')


def is_running(pid):
    with suppress(pywintypes.error):
        process = win32api.OpenProcess(win32con.SYNCHRONIZE, False, pid)
        return win32event.WaitForSingleObject(process, 0) == win32event.WAIT_TIMEOUT
    return False


@contextmanager
def held_open(path, shares=win32con.FILE_SHARE_READ):
    """As a spreadsheet program holds its file."""
    handle = win32file.CreateFile(str(path), win32con.GENERIC_READ, shares, None, win32con.OPEN_EXISTING, 0, None)
    try:
        yield handle
    finally:
        handle.close()


def arguments_in(output):
    """What `show.py` has printed. In Wine, bash puts a warning before it."""
    return json.loads(output[output.rindex("[") :].splitlines()[0])


def put_show(folder):
    put(folder / "show.py", "import json, sys; print(json.dumps(sys.argv[1:], ensure_ascii=False))")


def npm_package(folder, name, script):
    """A package that npx runs with no registry."""
    put(folder / "package.json", json.dumps({"name": name, "version": "1.0.0", "bin": {name: "main.js"}}))
    put(folder / "main.js", f"#!/usr/bin/env node\n{script}")
    with tarfile.open(packed := folder.with_suffix(".tgz"), "w:gz") as archive:
        archive.add(folder, "package")
    return packed


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True, stdin=subprocess.DEVNULL, capture_output=True)
