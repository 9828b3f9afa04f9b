"""The first program in a Linux sandbox. It shuts the sockets that no namespace hides, and becomes the command.

It runs as the text of `python -c`, with the arguments LANDLOCK_VERSION_NEEDED TEMP_FOLDER PROGRAM...
"""

import ctypes
import errno
import os
import signal
import struct
import sys

assert sys.platform == "linux"

CREATE_RULESET, ADD_RULE, RESTRICT_SELF, IO_URING_SETUP = 444, 445, 446, 425
REFER, RESOLVE_UNIX = 1 << 13, 1 << 16
AF_UNIX, AF_VSOCK, SOCK_STREAM, SOCK_SEQPACKET = 1, 40, 1, 5
MACHINES = {"x86_64": (0xC000003E, 41, 53), "aarch64": (0xC00000B7, 198, 199)}  # audit code, socket, socketpair
LOAD, AND, EQUALS, AT_LEAST, RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
ALLOW, REFUSE = 0x7FFF0000, 0x50000 | errno.EPERM

libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes) -> int:
    result = getattr(libc, function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        sys.exit(f"The sandbox could not shut the host's sockets: {os.strerror(ctypes.get_errno())}.")
    return result


def allow_own_socket_files(temp: str) -> None:
    """Landlock lets a command reach the sockets that it made itself, and here also those in the temp folder."""
    ruleset = call("syscall", CREATE_RULESET, struct.pack("Q", REFER | RESOLVE_UNIX), 8, 0)
    for folder, right in (("/", REFER), (temp, RESOLVE_UNIX)):  # Any ruleset forbids moves that it does not allow.
        call("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", right, os.open(folder, os.O_PATH)), 0)
    call("syscall", RESTRICT_SELF, ruleset, 0)


def filter_sockets(unix: bool) -> None:
    """Refuse sockets to a virtual machine's host, and unless `unix`, any Unix socket that could be given an address."""
    if os.uname().machine not in MACHINES:
        sys.exit(f"The sandbox runs only on {' and '.join(MACHINES)}.")
    machine, socket, socketpair = MACHINES[os.uname().machine]
    steps: list[tuple[int, int, int | str, int | str]] = [  # operation, value, where to go if true and if false
        (LOAD, 4, 0, 0),
        (EQUALS, machine, 0, "refuse"),
        (LOAD, 0, 0, 0),
        (AT_LEAST, 0x40000000, "refuse", 0),  # the x32 calls
        (EQUALS, IO_URING_SETUP, "refuse", 0),  # which makes sockets unseen
        (EQUALS, socket, 0, 3),
        (LOAD, 16, 0, 0),
        (EQUALS, AF_VSOCK, "refuse", 0),
        (EQUALS, AF_UNIX, "allow" if unix else "refuse", "allow"),
        (EQUALS, socketpair, "allow" if unix else 0, "allow"),
        (LOAD, 24, 0, 0),
        (AND, 0xF, 0, 0),
        (EQUALS, SOCK_STREAM, "allow", 0),
        (EQUALS, SOCK_SEQPACKET, "allow", "refuse"),  # Half of a datagram pair can still send to any address.
        (RETURN, ALLOW, 0, 0),
        (RETURN, REFUSE, 0, 0),
    ]
    code = b""
    for index, (operation, value, *targets) in enumerate(steps):
        ends: dict[int | str, int] = {"allow": len(steps) - index - 3, "refuse": len(steps) - index - 2}
        code += struct.pack("HBBI", operation, *(ends.get(target, target) for target in targets), value)
    buffer = ctypes.create_string_buffer(code)
    call("prctl", 22, 2, struct.pack("HP", len(steps), ctypes.addressof(buffer)), 0, 0)  # set a seccomp filter


if __name__ == "__main__":
    needed, temp, *program = sys.argv[1:]
    has_landlock = libc.syscall(CREATE_RULESET, None, ctypes.c_long(0), 1) >= int(needed)
    if has_landlock:
        allow_own_socket_files(temp)
    filter_sockets(unix=has_landlock)
    for number in (signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    for descriptor in map(int, os.listdir("/proc/self/fd")):  # noqa: PTH208
        os.closerange(max(descriptor, 3), descriptor + 1)
    os.execv(program[0], program)
