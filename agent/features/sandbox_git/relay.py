"""The program that carries git's calls across the sandbox's edge. It runs alone, with nothing else of Galley.

    relay.py call GIT ARGUMENT...         in a command's sandbox: has Galley run git, or else becomes plain git
    relay.py start FD FD FD PROGRAM...    in git's sandbox: becomes the program, with the caller's standard streams
    relay.py back PROGRAM...              in git's sandbox: has the caller run the program
    relay.py hook PROGRAM...              the same, for a hook that may change the file that its first argument names
    relay.py shell TEXT ARGUMENT...       the same, for a command line from git's configuration, after its first line

A message is one byte that carries descriptors, and then a line of JSON. Many processes share a socket, so each first
sends a new socket over it. On that it gets one byte as a receipt, and then speaks alone.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from typing import Any, NoReturn

RELAY, BACK, OWN_GIT_DIR = "GALLEY_GIT_RELAY", "GALLEY_GIT_BACK", "GALLEY_GIT_DIR"  # Environment variables.
NOT_PASSED_BACK = ("GIT_CONFIG", "GIT_EXEC_PATH", "GIT_ALLOW_PROTOCOL")


def send(channel: socket.socket, message: object, descriptors: list[int]) -> None:
    socket.send_fds(channel, [b"."], descriptors)
    channel.sendall(json.dumps(message).encode() + b"\n")


def read_line(channel: socket.socket) -> Any:
    return json.loads(channel.makefile("rb").readline() or b"null")


def open_channel(shared: int) -> socket.socket:
    """macOS may shut down a socket that is on its way and open nowhere, so `theirs` is kept until it has arrived."""
    ours, theirs = socket.socketpair()
    with theirs, socket.fromfd(shared, socket.AF_UNIX, socket.SOCK_STREAM) as copy:
        socket.send_fds(copy, [b"."], [theirs.fileno()])
        if ours not in select.select([ours, copy], [], [])[0]:  # The shared socket is readable only at its end.
            raise ConnectionResetError
    ours.recv(1)
    return ours


def call(git: str, arguments: list[str]) -> int:
    try:
        channel, shared, token = connect_to_galley()
        back, their_back = socket.socketpair()
        variables = {name: value for name, value in os.environ.items() if name.startswith("GIT_")}
        request = {"token": token, "arguments": arguments, "cwd": os.getcwd(), "variables": variables}  # noqa: PTH109
        send(channel, request, [0, 1, 2, their_back.fileno()])  # It stays open here, as in `open_channel`.
    except (OSError, KeyError, ValueError):
        become([git, *arguments])
    while channel not in select.select([channel, back], [], [])[0]:
        for descriptor in socket.recv_fds(back, 1, 1)[1]:
            threading.Thread(target=run_for_git, args=(socket.socket(fileno=descriptor), shared), daemon=True).start()
    if (answer := read_line(channel)) == "plain":
        become([git, *arguments])
    if not answer:
        sys.exit("git: Galley gave no answer.")
    if answer["error"]:
        sys.stderr.write(f"{answer['error']}\n")
    return answer["code"]


def connect_to_galley() -> tuple[socket.socket, list[int], str]:
    """Returns a channel, the inherited descriptor if this process still has it, and the command's token."""
    descriptor, inode, token, path = os.environ[RELAY].split(" ", 3)
    try:
        if os.fstat(shared := int(descriptor)).st_ino == int(inode):  # Its number may have been used again.
            return open_channel(shared), [shared], token
    except OSError:
        pass
    channel = socket.socket(socket.AF_UNIX)  # This fails where the sandbox allows no socket files.
    channel.connect(path)
    return channel, [], token


def run_for_git(channel: socket.socket, shared: list[int]) -> None:
    with channel:
        channel.sendall(b".")
        stdin, stdout, stderr = streams = socket.recv_fds(channel, 1, 3)[1]
        job = read_line(channel)
        options = {"cwd": job["cwd"], "env": os.environ | job["variables"], "pass_fds": shared}
        try:
            child = start_like_git(job["program"], stdin=stdin, stdout=stdout, stderr=stderr, **options)
        except OSError as error:
            os.write(stderr, f"cannot run {job['program'][0]}: {error.strerror}\n".encode(errors="replace"))
            child = None
        for descriptor in streams:
            os.close(descriptor)
        code = child.wait() if child else 127
        channel.sendall(b"%d\n" % (code if code >= 0 else 128 - code))


def start_like_git(program: list[str], **options: Any) -> "subprocess.Popen[Any]":
    """A script with no `#!` line is run by the shell."""
    return subprocess.Popen(["/bin/sh", "-c", 'exec "$@"', "sh", *program], **options)


def run_in_caller(program: list[str]) -> int:
    hidden = NOT_PASSED_BACK
    if os.environ.get("GIT_DIR") == os.environ[OWN_GIT_DIR]:  # Otherwise it is git's call for a nested repository.
        hidden += ("GIT_DIR", "GIT_WORK_TREE")
    variables = {name: it for name, it in os.environ.items() if name.startswith("GIT") and not name.startswith(hidden)}
    channel = open_channel(int(os.environ[BACK]))
    send(channel, {"program": program, "cwd": os.getcwd(), "variables": variables}, [0, 1, 2])  # noqa: PTH109
    return code if isinstance(code := read_line(channel), int) else 1


def run_with_copy(hook: str, file: str, arguments: list[str]) -> int:
    """The commit's message is in `.git`, where the hook cannot write."""
    with tempfile.NamedTemporaryFile(suffix="-COMMIT_EDITMSG") as copy, open(file, "r+b") as original:  # noqa: PTH123
        copy.write(original.read())
        copy.flush()
        code = run_in_caller([hook, copy.name, *arguments])
        with open(copy.name, "rb") as changed:  # noqa: PTH123 (the hook may have replaced it)
            original.seek(0)
            original.truncate(original.write(changed.read()))
    return code


def start(streams: list[int], program: list[str]) -> NoReturn:
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    become(program)


def become(program: list[str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a program would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execv(program[0], program)


def main(mode: str, *rest: str) -> int:
    match mode, rest:
        case "call", (git, *arguments):
            return call(git, arguments)
        case "start", _:
            start([*map(int, rest[:3])], [*rest[3:]])
        case "hook", (hook, file, *arguments):
            return run_with_copy(hook, file, arguments)
        case "shell", (text, *arguments):
            line = text.partition("\n")[2]
            return run_in_caller(["/bin/sh", "-c", f'{line} "$@"' if arguments else line, line, *arguments])
        case _:
            return run_in_caller([*rest])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
