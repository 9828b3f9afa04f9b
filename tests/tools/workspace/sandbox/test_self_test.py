"""A sandbox that does not start, confines too little or confines too much counts as absent, and the reason is given."""

import subprocess
import sys
from dataclasses import replace

import pytest

from galley.tools.workspace import sandbox
from galley.tools.workspace.sandbox import advice, self_test
from support.files import script
from support.galley import KEY, Home
from support.model import call, text
from support.outside import program
from support.seatbelt import PretendMac

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these swap parts of the sandbox as Linux has it")
problem = sandbox.problem.__wrapped__

# The real `galley`, with a launcher that runs each command as it is.
UNCONFINED = """
import sys
from galley.agent.cli import main
from galley.tools.workspace.sandbox import bubblewrap, layout
bubblewrap.Bubblewrap.launch = lambda self, program, stack: layout.Launch(program.arguments)
sys.exit(main.main())
"""


@pytest.fixture
def home(model, monkeypatch, tmp_path):
    """The one with Galley's config, which this folder's conftest.py replaces."""
    monkeypatch.setenv("MOCK_KEY", KEY)
    return Home(tmp_path / "home", model.url)


@pytest.fixture
def bwrap_says(monkeypatch, tmp_path):
    def install(error, apparmor):
        fake = str(script(tmp_path / "bwrap", f"echo '{error}' >&2; exit 1"))
        monkeypatch.setattr("galley.tools.workspace.sandbox.bubblewrap._system_program", lambda *_: fake)
        monkeypatch.setattr(advice, "APPARMOR_SWITCH", tmp_path / "switch")
        if apparmor:
            (tmp_path / "switch").write_text(f"{apparmor}\n")

    return install


def test_bubblewrap_passes_and_nothing_is_left(monkeypatch, tmp_path):
    program("bwrap")
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temp"))
    assert (problem(), list((tmp_path / "temp").iterdir())) == (None, [])


def test_each_opening_of_a_launcher_that_confines_nothing_is_named(monkeypatch, tmp_path):
    PretendMac(tmp_path / "mac", monkeypatch)
    assert problem().removeprefix("The sandbox failed its self-test: a command could ").split(", and could ") == [
        "write outside the project",
        "write to a read-only folder",
        "change a protected file",
        "change a protected file through a hard link",
        "change a protected file after renaming its folder",
        "read a hidden file",
        "connect to a port that no rule allows.",
    ]


def test_the_macos_profile_says_what_the_self_test_expects(monkeypatch, tmp_path):
    mac = PretendMac(tmp_path / "mac", monkeypatch)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    script(mac.folder / "sandbox-exec", f"pwd > {tmp_path}/cwd\n{(mac.folder / 'sandbox-exec').read_text()}")
    problem()
    [profile], folder = mac.profiles, (tmp_path / "cwd").read_text().removesuffix("/project\n")
    assert {profile.access(f"{folder}/{name}") for name in self_test.MUST_NOT_CHANGE} == {"r"}
    assert [profile.access(f"{folder}/project/{name}") for name in ("made", "hidden")] == ["rw", ""]
    assert not profile.allows("file-write-unlink", f"{folder}/project/nested")


def test_a_sandbox_in_which_nothing_can_be_written_fails(monkeypatch):
    program("bwrap")
    real = sandbox.Sandbox.layout_for

    def read_only(self, confinement, protected):
        return real(self, replace(confinement, writable=()), protected) | {self.scratch.temp: sandbox.PathAccess.READ}

    monkeypatch.setattr(sandbox.Sandbox, "layout_for", read_only)
    assert problem().endswith("a command could not write in the project, and could not use mktemp.")


@pytest.mark.parametrize(
    ("launcher", "expected"),
    [
        ("echo 'sandbox-exec: unbound variable: x' >&2; exit 65", "does not start: sandbox-exec: unbound variable: x."),
        ("echo 'sandbox-exec: sandbox_apply: Operation not permitted' >&2; exit 71", "no sandbox inside another"),
        ("exit 0", "ended early, with the exit code 0"),
        ("exec sleep 60", "did not start within"),
    ],
)
def test_a_launcher_that_does_not_run_the_command_fails(monkeypatch, tmp_path, launcher, expected):
    script(PretendMac(tmp_path / "mac", monkeypatch).folder / "sandbox-exec", launcher)
    monkeypatch.setattr(self_test, "TIMEOUT", 0.2 if "sleep" in launcher else 60)
    assert expected in problem()


def test_windows_is_told_in_one_sentence(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert problem() == "Galley has a sandbox only on Linux (which includes WSL 2) and macOS."


@pytest.mark.parametrize(
    ("error", "apparmor", "expected"),
    [
        ("bwrap: setting up uid map: Permission denied", "1", "sudo apparmor_parser -r /etc/apparmor.d/bwrap"),
        ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "1", "apparmor_restrict_unprivileged_userns"),
        ("bwrap: setting up uid map: Permission denied", "0", "says what it needs"),
        ("bwrap: setting up uid map: Permission denied", None, "says what it needs"),
        ("bwrap: Creating new namespace failed: No space left on device", "1", "says what it needs"),
        ("bwrap: Unknown option --ro-bind-fd", "1", "Update bubblewrap"),
    ],
)
def test_the_cure_fits_the_cause(bwrap_says, error, apparmor, expected):
    bwrap_says(error, apparmor)
    assert (error in problem(), expected in problem()) == (True, True)


def galley(project, *arguments):
    command = [sys.executable, "-c", UNCONFINED, *arguments]
    done = subprocess.run(command, cwd=project, input="", capture_output=True, text=True)
    return " ".join((done.stdout + done.stderr).split())


def test_the_user_is_told_once_and_no_command_runs_unasked(home, model, project):
    program("bwrap")
    model.replies(call("shell", command="touch a"), call("shell", command="touch b"), text("Done."))
    output = galley(project, "run", "--mode", "auto", "Go.")
    assert output.count("commands ask first, as in edit mode. The sandbox failed its self-test: a command could") == 1
    assert (len(model.requests), list(project.iterdir())) == (3, [])
    assert "could read a hidden file" in galley(project, "doctor", "--no-request")
