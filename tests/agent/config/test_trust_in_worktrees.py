"""Trust follows a repository into its worktrees, and what only restricts needs no trust."""

import shutil

import pytest

from support.files import put
from support.galley import run
from support.model import call
from support.outside import program
from support.undo import shell, work

program("git")
RULES = '[permissions]\nallow = ["shell(true)"]\ndeny = ["read(./secret)"]\n'


async def what_holds(editor, model, folder):
    """Whether the allow rule holds in a session there, and whether the deny rule does."""
    await editor.new_session(folder)
    turn = await work(editor, model, "true", call("read", path=str(put(folder / "secret", "hush"))))
    return not turn.questions, turn.cards[1].status == "failed"


@pytest.fixture
def linked(home, project):
    put(project / ".galley/config.toml", RULES)
    shell(project, "git init; git add .; git commit -m Rules; git worktree add ../linked")
    run("trust", cwd=project, check=True)
    return project.parent / "linked"


@pytest.mark.slow
async def test_a_worktree_is_trusted_until_its_content_differs_or_trust_is_revoked_there(editor, model, linked):
    assert await what_holds(editor, model, linked) == (True, True)
    put(linked / ".galley/config.toml", f"{RULES}# changed")
    assert await what_holds(editor, model, linked) == (False, True)
    put(linked / ".galley/config.toml", RULES)
    run("trust", "--revoke", cwd=linked, check=True)
    assert await what_holds(editor, model, linked) == (False, True)


async def test_a_folder_that_only_claims_to_be_a_worktree_is_not_trusted(editor, model, linked):
    assert await what_holds(editor, model, shutil.copytree(linked, linked.with_name("copy"))) == (False, True)


@pytest.mark.parametrize(
    ("config", "is_denied"),
    [
        (f"\ufeff{RULES}".replace("\n", "\r\n"), True),
        (f"unknown = 1\n{RULES}ask = ['nonsense(', 7]", True),
        ("permissions = 7", False),
        ("[permissions]\ndeny = 7", False),
        ("[", False),
    ],
)
async def test_an_untrusted_file_with_mistakes_still_restricts_and_stops_nothing(
    editor, model, project, config, is_denied
):
    put(project / ".galley/config.toml", config)
    assert await what_holds(editor, model, project) == (False, is_denied)
    assert ("none of its rules holds" in editor.seen().text) != is_denied
