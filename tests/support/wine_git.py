"""A stand-in for Git for Windows, which hands its work to the Linux git. `scripts/wine.sh` makes git.exe of it.

Wine can start a Linux program, but can neither wait for it nor give it a pipe. So files carry everything.
"""

import _winapi
import os
import shlex
import shutil
import sys
import time
from pathlib import Path

READS_INPUT = {"--stdin", "--index-info", "cat-file"}


def for_linux(text):
    if text == os.devnull:
        return "/dev/null"
    option, equals, value = text.partition("=") if text.startswith("--") else ("", "", text)
    return option + equals + (value[2:].replace("\\", "/") if value[:2].upper() == "Z:" else value)


def run_linux_git(arguments, folder):
    settings = [f"{name}={for_linux(value)}" for name, value in os.environ.items() if name.startswith("GIT_")]
    line = shlex.join(["env", "-C", for_linux(str(Path.cwd())), *settings, "git", *map(for_linux, arguments)])
    (folder / "in").write_bytes(sys.stdin.buffer.read() if READS_INPUT & {*arguments} else b"")
    script = f"cd {for_linux(str(folder))}; PATH=/usr/bin:/bin {line} <in >out 2>err; echo $? >draft; mv draft code"
    (folder / "run").write_bytes(script.encode())
    _winapi.CreateProcess("Z:\\bin\\sh", f"sh {for_linux(str(folder))}/run", None, None, False, 0, None, None, None)
    while not (folder / "code").exists():
        time.sleep(0.005)
    return ((folder / name).read_bytes() for name in ("out", "err", "code"))


def main(arguments):
    folder = Path(f"Z:/tmp/wine-git-{os.urandom(8).hex()}")
    folder.mkdir()
    out, err, code = run_linux_git(arguments, folder)
    shutil.rmtree(folder)
    if {"status", "-z"} <= {*arguments}:  # On a disk that ignores case, git still finds a file under its old name.
        rows = out.split(b"\0")
        out = b"\0".join(row for row in rows if not (row[:3] == b" D " and Path(os.fsdecode(row[3:])).is_file()))
    sys.stdout.buffer.write(out)
    sys.stderr.buffer.write(err)
    return int(code)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
