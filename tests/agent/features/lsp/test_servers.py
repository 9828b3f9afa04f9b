import subprocess
import sys
from pathlib import Path

import pytest

from galley.agent.features.lsp import server
from support.files import put
from support.galley import KEY, in_process, run, spawned
from support.model import call, text
from support.outside import program
from support.processes import until

BROKEN = "def f(x:\n"
SYNTAX_ERROR = "a.py:1: SyntaxError: '(' was never closed"


def is_running(word):
    return subprocess.run([program("pgrep"), "-f", word], capture_output=True).returncode == 0


@pytest.mark.parametrize("behaviour", ["is-asked", "pushes"])
async def test_only_new_errors_are_named(behaviour, sandboxed, serve, calls, project):
    serve(behaviour)
    put(project / "a.py", "one\nBAD\ntwo\nBADLY\n")
    assert await calls.edit("a.py", "one\n", "ODD\nBAD\none\n") == ["a.py:2: found BAD [E1]"]
    assert await calls.edit("a.py", "BADLY", "still BADLY") == []
    assert (
        await calls.edit("a.py", "ODD\nBAD\none\nBAD\ntwo\nstill BADLY", "still BADLY\nODD\nBAD\none\nBAD\ntwo") == []
    )
    assert [question["toolCall"]["kind"] for question in calls.turn.questions] == ["edit"]


async def test_an_error_that_is_fixed_does_not_excuse_the_same_one_elsewhere(sandboxed, serve, calls, project):
    serve()
    put(project / "a.py", "a = BAD\none\ntwo\nb = 1\n")
    assert await calls.edit("a.py", "BAD\none\ntwo\nb = 1", "1\none\ntwo\nb = BAD") == ["a.py:4: found BAD [E1]"]


async def test_a_patch_is_checked_in_each_file_and_a_moved_file_keeps_its_errors(
    sandboxed, serve, home, calls, project
):
    serve()
    home.config.write_text(home.config.read_text() + "apply_patch = true\n")
    put(project / "old.py", "BAD\none\ntwo\nthree\n")
    patch = "*** Update File: old.py\n*** Move to: new.py\n@@\n-three\n+BADLY\n*** Add File: b.json\n+{\n"
    lines = await calls("apply_patch", input=f"*** Begin Patch\n{patch}*** End Patch")
    assert [line.split(": ")[0] for line in lines] == ["new.py:4", "b.json:2"]


async def test_many_errors_take_a_few_lines_and_stay_text(sandboxed, serve, calls):
    serve()
    lines = await calls.write("a.py", f"SAY('a\\n\\x1b[2Jb ' + {KEY[:9]!r} + {KEY[9:]!r} + 'c' * 999)\n" + "BAD\n" * 50)
    assert lines[0].startswith("a.py:1: a \\x1b[2Jb [key hidden by Galley]ccc") and len(lines[0]) < 220
    assert lines[5:] == ["… and 46 more."]


@pytest.mark.parametrize("mode", ["ask", "auto", "unrestricted"])
async def test_a_server_has_no_keys_no_network_and_cannot_write(mode, sandboxed, serve, calls, project):
    serve(more=f'mode = "{mode}"\n[sandbox]\nnetwork = true')
    probes = ["os.environ.get('MOCK_KEY')", "[it[1] for it in socket.if_nameindex()]", "Path('made').touch()"]
    lines = await calls.write("a.py", "".join(f"SAY({it})\n" for it in probes))
    assert lines == ["a.py:1: None", "a.py:2: ['lo']", "a.py:3: Read-only file system"]


async def test_a_server_is_not_shown_a_file_that_a_rule_covers(sandboxed, serve, calls):
    serve(more='[permissions]\nask = ["read(a.py)"]')
    assert await calls.write("a.py", "BAD\n") == []


async def test_a_rule_that_denies_commands_keeps_a_server_from_starting(sandboxed, serve, calls):
    serve(more='[permissions]\ndeny = ["shell"]')
    assert await calls.write("a.py", "BAD\n") == []
    assert "It may not run" in calls.turn.text


@pytest.mark.parametrize(
    ("behaviour", "reason"),
    [
        ("exits", "It exited with code 1. It said: `no licence for \\x1b[31mthis`"),
        ("babbles", "not a message of the Language Server Protocol"),
        ("boasts", "a message of over 32 MiB"),
        ("floods", "It floods Galley"),
        ("floods-stderr", "It floods Galley"),
        ("misshapes", "an answer that Galley cannot read"),
    ],
)
async def test_a_broken_server_is_ended_and_named_once(behaviour, reason, sandboxed, serve, calls):
    script = serve(behaviour)
    assert await calls.write("a.py", BROKEN) == [SYNTAX_ERROR]
    assert reason in calls.turn.text and calls.turn.cards[0].status == "completed"
    await until(lambda: not is_running(script))
    assert len(await calls.write("b.py", BROKEN)) == 1
    assert calls.turn.text == "Done."


async def test_a_slow_server_is_named_once_and_the_syntax_is_checked(sandboxed, serve, calls, monkeypatch):
    monkeypatch.setattr(server, "MAX_WAIT", 1)
    serve("hangs")
    assert await calls.write("a.py", BROKEN) == [SYNTAX_ERROR]
    assert "took over 1 seconds" in calls.turn.text
    monkeypatch.setattr(server, "MAX_WAIT", 600)  # It is still busy, so the next edit must not wait at all.
    assert len(await calls.write("b.py", BROKEN)) == 1
    assert calls.turn.text == "Done."


async def test_a_server_that_has_worked_is_started_again_after_a_crash(sandboxed, serve, calls):
    serve()
    assert await calls.write("a.py", "BAD\n")
    assert await calls.write("b.py", "CRASH\n") == []
    assert await calls.edit("b.py", "CRASH", "fine") == []
    assert await calls.write("c.py", "BAD\n")


async def test_a_missing_server_and_an_unusable_table_are_named_once(sandboxed, home, calls, project):
    home.configure('[lsp.python]\ncommand = ["no-such-server"]\n[lsp.zig]\nfiles = ["*.zig"]')
    assert await calls.write("a.py", BROKEN) == [SYNTAX_ERROR]
    assert "Install `no-such-server`" in calls.turn.text and "[lsp.zig] is ignored" in calls.turn.text
    await calls.write("b.py", BROKEN)
    assert calls.turn.text == "Done."
    report = run("doctor", cwd=project).stdout
    assert "no-such-server was not found" in report and "[lsp.zig] is ignored" in report


@pytest.mark.parametrize("how", ["setting", "variable"])
async def test_a_server_can_be_turned_off(how, serve, home, calls, monkeypatch):
    serve()
    if how == "setting":
        home.config.write_text(home.config.read_text().replace("[lsp.python]", "[lsp.python]\nenabled = false"))
    else:
        monkeypatch.setenv("GALLEY_LSP", "off")
    assert await calls.write("a.py", f"{BROKEN}BAD") == [SYNTAX_ERROR]


async def test_without_a_sandbox_the_user_is_asked_once(no_sandbox, serve, calls):
    serve(more='mode = "auto"')
    assert await calls.write("a.py", "SAY(os.environ.get('MOCK_KEY'))") == ["a.py:1: None"]
    [question] = calls.turn.questions
    assert question["toolCall"]["title"].startswith("Start a language server")
    assert await calls.write("b.py", "BAD") and not calls.turn.questions


async def test_without_a_sandbox_neither_a_read_nor_a_refusal_starts_a_server(no_sandbox, serve, calls, project):
    script = serve(more='mode = "auto"')
    put(project / "server", "open('started', 'w')")
    await calls("read", path=str(put(project / "old.py", "pass\n")))
    assert await calls.write("a.py", BROKEN, answer="reject") == [SYNTAX_ERROR]
    await calls.write("b.py", "pass\n")
    assert not calls.turn.questions and not is_running(script) and not (project / "started").exists()


async def test_without_a_sandbox_a_read_rule_withholds_the_messages(no_sandbox, serve, calls, project):
    serve(more='[permissions]\ndeny = ["read(.env)"]')
    put(project / ".env", "swordfish")
    assert await calls.write("a.py", "SAY(Path('.env').read_text())") == [f"a.py:1: {server.WITHHELD}"]


async def test_a_read_starts_the_server_and_the_end_of_the_session_ends_it(sandboxed, serve, model, project):
    script = serve("hangs")
    put(project / "a.py", "pass\n")
    model.replies(call("read", path="a.py"), text("Done."))
    async with in_process(project) as editor:
        await editor.initialize()
        await editor.prompt()
        await until(lambda: is_running(script))
    await until(lambda: not is_running(script))


@pytest.mark.slow
async def test_a_kill_of_galley_ends_the_server(sandboxed, serve, model, project):
    script = serve("hangs")
    model.replies(call("write", path="a.py", content=BROKEN), text("Done."))
    async with spawned(project) as editor:
        await editor.initialize()
        await editor.prompt()
        assert SYNTAX_ERROR in model.requests[-1].tool_results[0]
        await until(lambda: is_running(script))
        editor.process.kill()
        await until(lambda: not is_running(script))


async def test_a_server_that_came_with_galley_is_not_used(sandboxed, calls, monkeypatch):
    """The tests' own environment has ty."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    assert await calls.write("a.py", "missing\n") == []


async def test_a_known_server_needs_no_table_and_can_be_installed_after_the_first_read(sandboxed, calls, project):
    put(project / "b.py", "pass\n")
    await calls("read", path="b.py")
    (project / ".venv/bin").mkdir(parents=True)
    (project / ".venv/bin/ty").symlink_to(Path(sys.executable).with_name("ty"))
    assert await calls.write("a.py", "missing\n")


async def test_the_text_is_checked_as_a_formatter_has_left_it(sandboxed, serve, calls):
    serve(more='[[hooks]]\nevent = "after_tool"\ncommand = "sed -i /BADLY/d a.py"')
    assert await calls.write("a.py", "BADLY\nBAD\n") == ["a.py:1: found BAD [E1]"]


async def test_a_cancel_during_the_wait_leaves_the_edit_reported_as_made(sandboxed, serve, editor, model):
    script = serve("hangs")
    model.replies(call("write", path="a.py", content="pass\n"), text("Done."))
    await editor.new_session()
    editor.answer = "allow"
    turn = editor.begin()
    await until(lambda: is_running(script))
    editor.cancel()
    assert ((await turn).stop_reason, (await turn).cards[0].status) == ("cancelled", "completed")
    await editor.prompt()
    assert model.requests[-1].tool_results == ["Created a.py with 1 line."]
