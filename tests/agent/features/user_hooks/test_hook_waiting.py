"""Hooks that tell the user that Galley is waiting."""

import sys

import pytest

from support.editor import selected
from support.galley import run
from support.model import call, text
from support.processes import until
from support.user_hooks import hook, result_of

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The hooks are shell scripts.")


async def test_a_question_is_announced_and_does_not_wait_for_the_hook(editor, model, home, record, tmp_path):
    home.configure(hook("waiting", f"{record.command}; until [ -e {tmp_path}/end ]; do sleep 0.05; done"))

    async def answer(_):
        await until(record)
        return selected("allow")

    await result_of(editor, model, "shell", answer, command="touch a")
    assert record()[0]["notification_type"] == "permission_prompt"
    assert "touch a" in record()[0]["message"]
    (tmp_path / "end").touch()


async def test_a_subagents_question_is_announced(editor, model, home, record):
    home.configure(hook("waiting", record.command))

    async def answer(_):
        await until(record)
        return selected("allow")

    model.replies(call("task", title="T", prompt="P"), call("shell", command="touch a"), text("Done."), text("Done."))
    await editor.prompt(answer=answer)
    assert record()[0]["notification_type"] == "permission_prompt"


@pytest.mark.slow
def test_a_run_waits_for_its_notification_and_announces_no_question_to_nobody(model, home, project, record):
    home.configure(hook("waiting", f"sleep 1; {record.command}"))
    model.replies(call("shell", command="touch a"), text("Done."))
    run("run", "Go.", cwd=project)
    assert [it["notification_type"] for it in record()] == ["idle_prompt"]
