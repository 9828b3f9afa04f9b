"""Which tests are slow. A plain `pytest` leaves them out, and CI runs them.

A test is slow if it waits a second or so for a real program: `galley` as a process, Node, uv or the sandbox, for
example. A folder or file that mostly holds such tests is listed here. A single test has `@pytest.mark.slow`.
"""

from functools import cache
from pathlib import Path

TESTS = Path(__file__).parents[1]

SLOW = [
    # `galley` as a process
    "agent/cli",
    "agent/config/sign_in/test_from_a_terminal.py",
    "agent/protocol/test_backlog.py",
    "agent/protocol/relay",
    "agent/protocol/transports/server",
    "benchmarks",
    "docs/test_tutorial.py",
    "e2e",
    # Node, Whisper, language servers and the release
    "agent/features/lsp/test_real_servers.py",
    "real",
    "release",
    # bubblewrap and FUSE
    "agent/features/network/test_tools.py",
    "agent/features/protected_paths",
    "agent/features/sandbox_git",
    "agent/features/undo/test_letter_case.py",
]

KEPT = [
    # These show in every run that the real command starts and does its main job.
    "agent/cli/test_overview.py",
    "e2e/test_fix_a_bug.py",
    "e2e/test_start.py",
    # These are quick.
    "agent/cli/test_setup.py",
    "agent/protocol/transports/server/test_loop.py",
    "e2e/test_power_cut.py",
]


@cache
def is_slow(file):
    def is_in(names):
        return any(file.is_relative_to(TESTS / name) for name in names)

    return is_in(SLOW) and not is_in(KEPT)
