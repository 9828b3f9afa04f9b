"""A client saves and deletes the user's recipes, and no text is lost by that."""

import stat
import sys

import pytest

from galley.agent.features.recipes import own_folder
from support.editor import Refused
from support.files import put
from support.galley import run
from support.model import text
from support.processes import until
from support.undo import trashed

COMMANDS = "available_commands_update"
FIRST, SECOND = (f"title: T\nprompt: The {it}.\n" for it in ("first", "second"))


def save(editor, text, name="Mine"):
    return editor.request("_galley/recipes/save", name=name, text=text)


async def test_what_a_save_or_a_delete_removes_goes_to_the_trash(editor, home):
    assert await save(editor, FIRST) == {"path": str(own_folder() / "mine.yaml"), "trashId": None}
    assert (await save(editor, SECOND))["trashId"]
    deleted = await editor.request("_galley/recipes/delete", name="mine")
    assert sorted(trashed(home)) == [("mine.yaml", FIRST.encode()), ("mine.yaml", SECOND.encode())]
    assert await editor.request("_galley/recipes/list") == {"recipes": []}

    assert run("trash", "restore", deleted["trashId"], cwd=own_folder()).returncode == 0
    assert (own_folder() / "mine.yaml").read_text() == SECOND


async def test_an_invalid_recipe_replaces_nothing(editor, home):
    await save(editor, FIRST)
    with pytest.raises(Refused, match=r"mine\.yaml"):
        await save(editor, "nonsense")
    assert ((own_folder() / "mine.yaml").read_text(), trashed(home)) == (FIRST, [])


async def test_the_first_recipe_becomes_a_command_of_a_session_that_began_with_none(editor, model):
    def announced():
        return [[it["name"] for it in update["availableCommands"]] for update in editor.seen().updates(COMMANDS)]

    await editor.new_session()
    await until(announced)
    await save(editor, FIRST)
    await until(lambda: "mine" in announced()[-1])
    model.replies(text("Done."))
    await editor.prompt("/mine")
    assert model.requests[0].user_texts == ["The first."]


@pytest.mark.skipif(sys.platform == "win32", reason="It needs links and modes.")
async def test_a_new_recipe_is_private_and_a_linked_one_stays_a_link(editor, tmp_path):
    await save(editor, FIRST, "new")
    (target := put(tmp_path / "dotfiles/mine.yaml", FIRST)).chmod(0o644)
    (own_folder() / "mine.yaml").symlink_to(target)
    await save(editor, SECOND)
    assert [stat.S_IMODE(it.stat().st_mode) for it in (own_folder() / "new.yaml", target)] == [0o600, 0o644]

    await editor.request("_galley/recipes/delete", name="mine")
    assert (target.read_text(), (own_folder() / "mine.yaml").is_symlink()) == (SECOND, False)
