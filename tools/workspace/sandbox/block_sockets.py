"""The first program in a Linux sandbox. It blocks the sockets that namespaces do not hide, then execs the command.

It runs as the text of `python -c`, with the arguments LANDLOCK_VERSION_NEEDED TEMP_FOLDER KEPT_DESCRIPTORS PROGRAM...
"""

import ctypes
import errno
import os
import signal
import struct
import sys

assert sys.platform == "linux"

CREATE_RULESET, ADD_RULE, RESTRICT_SELF, IO_URING_SETUP = 444, 445, 446, 425  # system call numbers
REFER, RESOLVE_UNIX = 1 << 13, 1 << 16  # Landlock's rights to move a file, and to connect to a socket file
AF_UNIX, AF_VSOCK, SOCK_STREAM, SOCK_SEQPACKET = 1, 40, 1, 5
# For each: the kernel's AUDIT_ARCH code, and the numbers of the system calls socket and socketpair.
ARCHITECTURES = {"x86_64": (0xC000003E, 41, 53), "aarch64": (0xC00000B7, 198, 199)}
LOAD, AND, EQUALS, AT_LEAST, RETURN = 0x20, 0x54, 0x15, 0x35, 0x06  # BPF operations
SYSCALL, ARCHITECTURE, FIRST_ARGUMENT, SECOND_ARGUMENT = 0, 4, 16, 24  # offsets in the kernel's seccomp_data
ALLOW, REFUSE = 0x7FFF0000, 0x50000 | errno.EPERM
PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2

libc = ctypes.CDLL(None, use_errno=True)


def call_libc(function: str, *arguments: int | bytes) -> int:
    result = getattr(libc, function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        sys.exit(f"The sandbox could not block the host's sockets: {os.strerror(ctypes.get_errno())}.")
    return result


def allow_own_socket_files(temp: str) -> None:
    """Use Landlock to limit a command to the socket files that it makes itself, and those in the temp folder."""
    ruleset = call_libc("syscall", CREATE_RULESET, struct.pack("Q", REFER | RESOLVE_UNIX), 8, 0)
    # Every ruleset forbids moving files between folders unless it grants REFER, so grant that everywhere.
    for folder, right in (("/", REFER), (temp, RESOLVE_UNIX)):
        call_libc("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", right, os.open(folder, os.O_PATH)), 0)
    call_libc("syscall", RESTRICT_SELF, ruleset, 0)


def filter_sockets(allow_unix: bool) -> None:
    """Use seccomp to refuse sockets to a VM's host. Unless `allow_unix`, refuse Unix sockets too, except pairs."""
    if os.uname().machine not in ARCHITECTURES:
        sys.exit(f"The sandbox runs only on {' and '.join(ARCHITECTURES)}.")
    machine, socket, socketpair = ARCHITECTURES[os.uname().machine]
    # Each is an operation, its value, and where to go if true and if false: to a label, or past so many instructions.
    instructions: list[tuple[int, int, int | str, int | str]] = [
        (LOAD, ARCHITECTURE, 0, 0),
        (EQUALS, machine, 0, "refuse"),
        (LOAD, SYSCALL, 0, 0),
        (AT_LEAST, 0x40000000, "refuse", 0),  # The x32 system calls have other numbers.
        (EQUALS, IO_URING_SETUP, "refuse", 0),  # io_uring can create sockets that this filter would not see.
        (EQUALS, socket, 0, 3),
        (LOAD, FIRST_ARGUMENT, 0, 0),
        (EQUALS, AF_VSOCK, "refuse", 0),
        (EQUALS, AF_UNIX, "allow" if allow_unix else "refuse", "allow"),
        (EQUALS, socketpair, "allow" if allow_unix else 0, "allow"),
        (LOAD, SECOND_ARGUMENT, 0, 0),
        (AND, 0xF, 0, 0),  # the socket's type, without its flags
        (EQUALS, SOCK_STREAM, "allow", 0),
        (EQUALS, SOCK_SEQPACKET, "allow", "refuse"),  # A socket of a datagram pair could still send to any address.
        (RETURN, ALLOW, 0, 0),
        (RETURN, REFUSE, 0, 0),
    ]
    code = b""
    for index, (operation, value, *targets) in enumerate(instructions):
        jumps: dict[int | str, int] = {"allow": len(instructions) - index - 3, "refuse": len(instructions) - index - 2}
        code += struct.pack("HBBI", operation, *(jumps.get(target, target) for target in targets), value)
    buffer = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(instructions), ctypes.addressof(buffer))
    call_libc("prctl", PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0)


if __name__ == "__main__":
    needed, temp, kept, *program = sys.argv[1:]
    has_landlock = libc.syscall(CREATE_RULESET, None, ctypes.c_long(0), 1) >= int(needed)
    if has_landlock:
        allow_own_socket_files(temp)
    filter_sockets(allow_unix=has_landlock)
    # The command must not inherit the signals that the launcher and Python ignore, nor the descriptors of mounts.
    for number in (signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    for descriptor in map(int, set(os.listdir("/proc/self/fd")) - set(kept.split())):  # noqa: PTH208
        os.closerange(max(descriptor, 3), descriptor + 1)
    os.execv(program[0], program)
