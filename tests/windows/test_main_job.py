from support.files import put
from support.galley import run, spawned
from support.processes import pid_in
from support.replies import call, text
from support.windows import git, is_running

BEFORE, AFTER = b"def add(a, b):\r\n    return a - b\r\n", b"def add(a, b):\r\n    return a + b\r\n"
FIX = call("edit", path="calc.py", old_string="b):\n    return a - b", new_string="b):\n    return a + b")


async def test_a_gated_edit_a_command_a_cancel_a_load_and_an_undo(home, model, project):
    calc = put(project / "calc.py", BEFORE)
    put(project / "check.py", "import calc; print('sum', calc.add(2, 3)); open('report.txt', 'w').write('ok')")
    put(
        project / "wait.py", "import os, time; print(os.getpid(), file=open('../pid', 'w'), flush=True); time.sleep(99)"
    )
    git(project, "init")
    async with spawned(project) as editor:
        await editor.initialize()
        model.replies(call("read", path="calc.py"), FIX, text("Left as it was."))
        turn = await editor.prompt("Fix add.", answer="reject")
        assert len(turn.questions) == 1 and calc.read_bytes() == BEFORE

        model.replies(call("shell", command="python wait.py"))
        editor.answer = "allow"
        waiting = editor.begin("Wait.")
        pid = await pid_in(project.parent / "pid")
        editor.cancel()
        assert (await waiting).stop_reason == "cancelled" and not is_running(pid)

        model.replies(FIX, call("shell", command="python -B check.py"), text("Fixed."))
        turn = await editor.prompt("Do fix it.")
        assert len(turn.questions) == 2 and calc.read_bytes() == AFTER
        assert "sum 5" in turn.cards[1].output
        session = editor.session

    async with spawned(project) as editor:
        await editor.initialize()
        assert "Fixed." in (await editor.load(session)).text
        await editor.prompt("/undo")
    assert calc.read_bytes() == BEFORE and not (project / "report.txt").exists()


def test_a_headless_run_prints_utf8_with_plain_line_ends(home, model, project):
    model.replies(text("Voilà\n日本"))
    done = run("run", "-", cwd=project, input="é".encode().decode(), encoding="utf-8")
    assert (done.returncode, done.stdout) == (0, "Voilà\n日本\n")
