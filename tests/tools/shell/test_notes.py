"""What a command's result tells the model, through the real `galley` and the real sandbox."""

import re
import sys

import pytest

from support.galley import spawned
from support.model import call, text
from support.outside import missing, program

if sys.platform != "linux":
    missing("needs Linux")
program("bwrap")

LEFTOVERS = "Processes that it left running were ended. To keep one running, set background"


@pytest.fixture
def shell(editor, model):
    async def run(command, **more):
        model.replies(call("shell", command=command, **more), text("Done."))
        await editor.prompt()
        return model.requests[-1].tool_results[-1]

    return run


async def test_a_refusal_is_named_whatever_the_exit_code(editor, shell, project):
    (project / ".galley").mkdir()
    (project / "notes.txt").write_text("Read-only file system")
    await editor.set_mode("auto")
    result = await shell("LC_ALL=C touch .galley/a 2>&1 | tail -3")
    assert """refused a write ("touch: cannot touch '.galley/a': Read-only file system"). If the task""" in result
    assert "Exit code" not in result
    assert "refused a write" in await shell("LC_ALL=C rmdir .galley", background=True)
    assert await shell("echo '1 failed'; exit 1") == "1 failed\n[Exit code 1]"
    assert await shell("grep -i 'read-only file system' notes.txt") == "Read-only file system\n"


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("Error: getaddrinfo EAI_AGAIN example.test", "a direct connection"),
        ("dial unix /run/docker.sock: connect: permission denied", "an operation"),
    ],
)
async def test_other_refusals_are_named_too(editor, shell, project, line, kind):
    (project / "log").write_text(f"before\n{line}\nafter\n")
    await editor.set_mode("auto")
    result = await shell("cat log")
    assert f'refused {kind} ("{line}").' in result
    assert ("$HTTPS_PROXY" in result) == (kind == "a direct connection")


@pytest.mark.parametrize("mode", ["auto", "unrestricted"])
async def test_the_model_hears_of_processes_that_were_ended(editor, shell, mode):
    await editor.set_mode(mode)
    assert LEFTOVERS in await shell("sleep 30 &")
    assert LEFTOVERS in await shell("(sleep 30 > /dev/null 2>&1 &); exit 3")
    assert await shell("sleep 30 & kill $!; true & wait $!; echo a | cat") == "a\n"
    assert await shell("kill -KILL $$") == "[Exit code 137]"
    assert LEFTOVERS not in await shell("sleep 30 & sleep 30", timeout=0.3)


async def long_output(editor, model):
    await editor.set_mode("auto")
    model.replies(call("shell", command="seq 30000"), text("Done."))
    await editor.prompt()
    return re.search(r"is in (.*)\]", model.requests[-1].tool_results[-1])[1]


@pytest.mark.slow
async def test_the_shell_reads_its_long_output_and_no_other_data(editor, model, shell, project, tmp_path):
    async with spawned(project) as other:
        await other.initialize()
        await long_output(other, model)
    file = await long_output(editor, model)
    assert await shell(f"grep -x 15000 {file}") == "15000\n"
    assert await shell(f"find {tmp_path}/home -type f") == f"{file}\n"
    assert "refused a write" in await shell(f"LC_ALL=C touch {file}")


async def test_a_rule_against_reading_covers_long_output_too(home, editor, model, shell, tmp_path):
    home.configure(f'[permissions]\ndeny = ["read({tmp_path}/home/**)"]')
    file = await long_output(editor, model)
    assert await shell(f"test -e $(echo {file}) || echo hidden") == "hidden\n"
