"""What macOS makes of the profile."""

import os
import shlex
import shutil
import socket
import subprocess
import sys

import pytest

from galley.tools.patterns import PathPattern
from galley.tools.workspace import sandbox
from support.files import put
from support.sites import Site
from support.undo import shell, work

# 1 and 49 are CTL_KERN and KERN_PROCARGS2.
READ_ENVIRONMENT = """
import ctypes, sys
buffer, size = ctypes.create_string_buffer(1 << 18), ctypes.c_size_t(1 << 18)
name = (ctypes.c_int * 3)(1, 49, int(sys.argv[1]))
ctypes.CDLL(None).sysctl(name, 3, buffer, ctypes.byref(size), None, ctypes.c_size_t(0))
print(b"a made-up key" in buffer.raw)
"""


def python(code, *arguments):
    return shlex.join([sys.executable, "-c", code, *map(str, arguments)])


def test_the_self_test_passes():
    assert sandbox.problem() is None


async def test_another_processes_environment_cannot_be_read(box):
    waiting = [sys.executable, "-c", "print(flush=True); input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(waiting, env={"KEY": "a made-up key"}, **pipes) as other:
        other.stdout.readline()
        line = python(READ_ENVIRONMENT, other.pid)
        outside, inside = shell(box.root, line), await box.output(line)
        other.communicate(b"\n")
    assert (outside, inside) == ("True", "False\n")


async def test_facts_about_the_machine_can_be_read(box):
    line = "uname -srm; /usr/sbin/sysctl -n hw.ncpu; sw_vers -productVersion; id -un"
    assert (await box.output(line)).strip() == shell(box.root, line)


@pytest.mark.parametrize("changes", [{}, {"writable": ()}], ids=["auto", "plan"])
@pytest.mark.parametrize("options", ["", "-d", "-d -t name"])
async def test_mktemp_uses_the_sessions_folder(box, options, changes):
    await box.output(f'made=$(mktemp {options}) && [ -w "$made" ] && [ "${{made%/*}}" = "$TMPDIR" ]', **changes)


async def test_a_terminal_can_be_made(box):
    assert "/dev/ttys" in await box.output(python("import pty; pty.spawn(['sh', '-c', 'stty size && tty > /dev/tty'])"))


async def test_a_terminal_from_outside_cannot_be_opened(box):
    ends = os.openpty()
    name = os.ttyname(ends[1])
    results = [await box.run(f"true {redirection} {name}") for redirection in "<>"]
    for end in ends:
        os.close(end)
    assert ["not permitted" in output for _, output in results] == [True, True]


@pytest.mark.parametrize("changes", [{}, {"writable": ()}], ids=["auto", "plan"])
@pytest.mark.parametrize("program", ["/bin/zsh", "/bin/bash", "/bin/sh"])
async def test_a_here_document_works(box, program, changes):
    assert await box.output(f"{program} -c 'cat <<END\ntext\nEND'", **changes) == "text\n"


async def test_tmp_is_read_only_until_it_is_opened(box):
    line = "made=$(mktemp /tmp/galley-test.XXXXXX) && rm $made"
    assert "not permitted" in (await box.run(line))[1]
    await box.output(line, writable=(PathPattern.parse("/tmp", box.root).base,))


async def test_a_socket_fits_in_the_temp_folder(box):
    await box.output(python("from multiprocessing.connection import *; it = Listener(); Client(it.address)"))


async def test_preferences_can_be_read_and_not_changed(box):
    assert (await box.output("defaults read -g")).startswith("{")
    await box.run(f"defaults write {box.root.parent}/settings key value")
    assert not (box.root.parent / "settings.plist").exists()


async def test_node_sees_the_processors(box):
    if not shutil.which("node"):
        pytest.skip("needs node")
    assert int(await box.output("node -p 'os.cpus().length'")) == os.cpu_count()


async def test_java_makes_a_temp_file(box):
    if subprocess.run(["/usr/libexec/java_home"], capture_output=True).returncode:
        pytest.skip("needs a JDK")
    body = 'System.out.println(java.io.File.createTempFile("abc", null));'
    put(box.root / "A.java", f"class A {{ public static void main(String[] a) throws Exception {{ {body} }} }}")
    assert "/tmp/abc" in await box.output("java A.java")


async def test_apples_git_starts_without_a_warning(box):
    assert (await box.output("/usr/bin/git --version")).startswith("git version")


async def test_a_hidden_file_stays_hidden_under_other_names(box):
    secret = put(box.root / "folder/secret")
    line = (
        "cat FOLDER/SECRET; ln folder/secret a; cp -c folder/secret b; cp -cR folder c; mv folder d; cat a b ?/secret"
    )
    assert "precious" not in (await box.run(line, hidden=(PathPattern(secret),)))[1]


async def test_a_command_reaches_its_own_server_and_not_the_users(box):
    connect = "from socket import *; own = create_server(('127.0.0.1', 0)); create_connection({})"
    await box.output(python(connect.format("own.getsockname()")))
    with socket.create_server(("127.0.0.1", 0)) as users:
        assert "not permitted" in (await box.run(python(connect.format(users.getsockname()))))[1]


@pytest.mark.parametrize("path", [None, "/usr/bin:/bin"], ids=["the usual git", "Apple's git"])
async def test_git_commits_and_its_hook_cannot_write_to_the_repository(
    working_sandbox, auto_user, editor, model, project, monkeypatch, path
):
    monkeypatch.setenv("PATH", path or os.environ["PATH"])
    shell(project, "git init; echo a > a")
    put(project / ".git/hooks/pre-commit", "#!/bin/sh\necho > ran; echo > .git/planted; true\n").chmod(0o700)
    turn = await work(editor, model, "git add a && git commit -m \"$(cat <<'END'\nFirst\nEND\n)\"")
    assert (turn.questions, shell(project, "git log --format=%s")) == ([], "First")
    assert [(project / name).exists() for name in ("ran", ".git/planted")] == [True, False]


async def test_a_request_goes_through_the_proxy(working_sandbox, auto_user, home, editor, model, tmp_path):
    home.configure('[permissions]\nallow = ["network(127.0.0.1)"]')
    with Site(put(tmp_path / "site/page", "the page").parent) as site:
        turn = await work(editor, model, f"curl -sS --noproxy '' http://127.0.0.1:{site.port}/page")
    assert "the page" in turn.cards[0].output
