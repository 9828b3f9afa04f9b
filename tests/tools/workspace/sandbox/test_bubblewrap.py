import asyncio
import os
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from galley.tools.patterns import PathPattern
from support.box import names
from support.files import put
from support.outside import missing, program
from support.processes import until

if sys.platform != "linux":
    missing("needs Linux")
program("bwrap")

GIT = "git -c user.name=Test -c user.email=test@example.com"


def python(code):
    return shlex.join([sys.executable, "-c", f"from socket import *; {code}"])


def on_host(script, folder):
    return subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True, text=True).stdout


def is_locked(path):
    return subprocess.run(["flock", "-n", path, "true"]).returncode != 0


async def test_probe_finds_a_sandbox(box):
    assert await box.workspace.sandbox_problem() is None


async def test_without_bubblewrap_nothing_runs(box, monkeypatch):
    from galley.tools.workspace import sandbox

    monkeypatch.setenv("PATH", str(box.root))
    assert "bwrap is not installed" in sandbox.problem.__wrapped__()
    with pytest.raises(OSError, match="bubblewrap"):
        await box.run("touch made")
    assert not names(box.root)


async def test_writes_go_only_where_they_may(box, home):
    await box.output("mkdir a b; touch a/made; ln a/made b/made; ! touch ~/made")
    await box.output("! touch planned && touch /tmp/note", writable=())
    await box.output("touch ~/extra", writable=(home,))
    await box.output("! touch denied", read_only=(PathPattern(home),))
    assert names(box.root) + names(home) == ["a", "b", "extra", "project"]


async def test_temp_folders_are_private_and_last_for_the_session(box, other):
    temp = await box.output('echo 1 > /tmp/galley-note; echo 2 > $XDG_CACHE_HOME/note; printf %s "$TMPDIR"')
    assert await box.output("cat /tmp/galley-note $XDG_CACHE_HOME/note") == "1\n2\n"
    await other.output(f"test ! -e /tmp/galley-note -a ! -e {temp}")
    await box.workspace.close()
    assert not Path(temp).exists()


@pytest.mark.parametrize(
    "script",
    [
        "echo x > .git/config",
        "mv .git moved",
        "touch .galley/config.toml",
        "rm deep/er/.envrc",
        "mv ci moved",
        "touch ci/jobs/new",
        "echo x > deep/er/.envrc",
        "echo x > bare/config",
        "ln .git/config linked",
        "umount .git",
        "mount -o remount,rw,bind .git",
    ],
)
async def test_protected_paths_cannot_be_changed_or_moved(box, script):
    others = ("deep/er/.envrc", ".galley/a", "ci/jobs/a", "bare/HEAD", "bare/objects/a", "bare/refs/a", "bare/config")
    files = [put(box.root / name) for name in (".git/config", *others)]
    await box.output(f"! {script}")
    assert {file.read_text() for file in files} == {"precious"}
    assert names(box.root) == [".galley", ".git", "bare", "ci", "deep"]


async def test_command_has_no_capabilities_descriptors_or_sight_of_other_processes(box):
    assert (await box.output("grep -E 'Cap(Eff|Prm|Bnd)' /proc/self/status")).count("0" * 16) == 3
    assert (await box.output("ls /proc/self/fd")).split() == ["0", "1", "2", "3"]
    assert await box.output("echo /proc/[0-9]*") == "/proc/1 /proc/2 /proc/3\n"


async def test_nothing_of_the_sandbox_appears_in_the_project(box):
    async with box.background("echo ready; sleep 60"):
        assert (await box.output("ls -A"), names(box.root)) == ("", [])


async def test_a_protected_path_moves_with_its_folder_and_stays_read_only(box):
    for name in ("package/.vscode/tasks.json", "package/file", "clone/.git/config"):
        put(box.root / name)
    await box.output(python("import os; os.rename('package/file', 'file')"))
    await box.output("mv package a; mv clone b; ! touch a/.vscode/new && ! touch b/.git/new")
    await box.output("! touch a/.vscode/new && ! touch b/.git/new")
    assert names(box.root) == ["a", "b", "file"]


async def test_a_hidden_file_cannot_be_moved_out_from_under_its_rule(box):
    put(box.root / "config/.env")
    await box.output("! mv config moved", hidden=(PathPattern(box.root / "config/.env"),))
    assert names(box.root) == ["config"]


async def test_secrets_and_denied_paths_are_hidden(box, home):
    files = [home / ".ssh/id", home / ".netrc", box.root / "a/.ENV", box.root / "data/key", home / "beside"]
    script = shlex.join(["cat", *(str(put(file)) for file in files), str(put(box.root / "open", "visible"))])
    assert (await box.run(script))[1].count("precious") == 3
    hidden = (PathPattern(box.root, "**/.env", ignore_case=True), PathPattern(box.root / "data"), PathPattern(home))
    _, output = await box.run(f"{script}; touch made", hidden=hidden, read_only=(PathPattern(home),))
    assert "precious" not in output
    assert "visible" in output
    assert (box.root / "made").exists()


@pytest.mark.parametrize("place", [("", "**/.env"), ("a/.env", "")])
async def test_closing_a_folder_does_not_reveal_what_is_denied_in_it(box, place):
    put(box.root / "a/.env").parent.chmod(0)
    _, output = await box.run("chmod 700 a; cat a/.env", hidden=(PathPattern(box.root / place[0], place[1]),))
    (box.root / "a").chmod(0o700)
    assert "precious" not in output


@pytest.mark.parametrize("landlock", [9, 999], ids=["as this kernel allows", "without landlock"])
async def test_sockets_of_the_host_are_out_of_reach(box, monkeypatch, landlock):
    monkeypatch.setattr("galley.tools.workspace.sandbox.bubblewrap.LANDLOCK_FOR_SOCKETS", landlock)
    monkeypatch.chdir(box.root)
    addresses = [("AF_INET", ("127.0.0.1", 0)), ("AF_UNIX", f"\0galley-{os.getpid()}"), ("AF_UNIX", "../stream")]
    with ExitStack() as stack:
        stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)).bind("datagram")
        scripts = [python("socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', 'datagram')")]
        for family, address in addresses:
            server = stack.enter_context(socket.socket(getattr(socket, family)))
            server.bind(address)
            server.listen()
            scripts.append(python(f"socket({family}).connect({server.getsockname()!r})"))
        for script in scripts:
            on_host(script, box.root)
            output = (await box.run(script))[1]
            assert "PermissionError" in output or "ConnectionRefusedError" in output
        await box.output(scripts[1], network=True)
    await box.output(python("import asyncio; asyncio.run(asyncio.sleep(0))"))


async def test_only_the_same_session_reaches_a_background_server(box, other):
    client = python("create_connection(('127.0.0.1', 8123))")
    async with box.background(python("import time; s = create_server(('', 8123)); print('ready'); time.sleep(60)")):
        await box.output(client)
        assert "ConnectionRefusedError" in (await other.run(client))[1]


async def test_a_read_only_command_has_a_network_of_its_own(box):
    with socket.create_server(("127.0.0.1", 0)) as on_the_host:
        address = on_the_host.getsockname()
        client = python(f"create_connection({address})")
        async with box.background(python(f"import time; s = create_server({address}); print('ready'); time.sleep(60)")):
            await box.output(client)
            assert "ConnectionRefusedError" in (await box.run(client, writable=()))[1]
    await box.output(python("s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())"), writable=())


async def test_ending_a_command_lets_it_tidy_up_and_ends_even_its_daemons(box):
    script = "trap 'touch tidied' TERM; setsid flock held sh -c 'echo ready; sleep 60' & wait"
    async with box.background(script):
        assert is_locked(box.root / "held")
    assert not is_locked(box.root / "held")
    assert names(box.root) == ["held", "tidied"]


@pytest.mark.parametrize("delay", [0, 0.005, 0.02, 0.2])
async def test_cancel_at_any_moment_leaves_nothing(box, delay):
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(delay):
            await box.run("sleep 60")
    assert not names(box.root)


async def test_killing_galley_ends_commands_and_removes_what_they_needed(box):
    galley = """if True:
        import asyncio, pathlib
        from galley.tools.patterns import PathPattern
        from galley.tools.workspace.base import Command, Confinement
        from galley.tools.workspace.local import LocalWorkspace
        async def main(root):
            confinement = Confinement((root,), (root,), (PathPattern(root / "ci/jobs"),), ())
            script = "setsid flock held sh -c 'echo $TMPDIR; sleep 60' & wait"
            async with LocalWorkspace().spawn(Command(script, root, confinement)) as process:
                print((await process.read()).decode(), flush=True)
                await process.wait()
        asyncio.run(main(pathlib.Path.cwd()))"""
    with subprocess.Popen([sys.executable, "-c", galley], cwd=box.root, stdout=subprocess.PIPE, text=True) as child:
        temp = Path(child.stdout.readline().strip())
        child.kill()
    assert temp.name == "tmp"
    await until(lambda: names(box.root) == ["held"] and not temp.exists() and not is_locked(box.root / "held"))


async def test_pytest_works(box):
    put(box.root / "test_it.py", "def test_it(tmp_path):\n    (tmp_path / 'a').touch()\n")
    assert "1 passed" in await box.output(f"{sys.executable} -m pytest -q")


async def test_uv_run_works(box):
    put(box.root / "pyproject.toml", '[project]\nname = "demo"\nversion = "1"\n')
    assert "42" in await box.output(f"{program('uv')} run --python {sys.executable} python -c 'print(6 * 7)'")


async def test_npm_test_works(box):
    put(box.root / "package.json", '{"scripts": {"test": "node --test"}}')
    put(box.root / "it.test.js", "require('node:test')('it', () => {})")
    assert "pass 1" in await box.output(f"{program('npm')} test")


async def test_git_diff_and_pipes_work(box):
    on_host(f"git init -q && echo old > file && git add . && {GIT} commit -qm first", box.root)
    assert "+new" in await box.output("echo new > file; git diff")
    assert await box.output("git status --short; yes | head -1") == " M file\ny\n"
