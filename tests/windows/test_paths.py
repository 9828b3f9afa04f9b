import asyncio
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import win32api

from support.files import put
from support.policy import effect_of
from support.replies import call, text
from support.windows import held_open


@pytest.fixture
def outside():
    """A folder of the user's. In Wine it is on another drive than the project."""
    with TemporaryDirectory() as folder:
        yield Path(folder).resolve()


def rules(**effects):
    return "[permissions]\n" + "\n".join(f"{effect} = {json.dumps(texts)}" for effect, texts in effects.items())


def reads(*paths):
    return [call("read", path=str(path)) for path in paths]


def writes(*paths):
    return [call("write", path=str(path), content="x") for path in paths]


async def test_a_pattern_with_a_drive_letter_is_absolute(editor, home, model, project, outside):
    private = put(project / "private/a.txt", "secret")
    docs, other, env = (put(outside / name, "text") for name in ("docs/a.txt", "b.txt", "docs/.env"))
    deny = [f"read({private.parent.as_posix().swapcase()}/**)", "read(.env)"]
    home.configure(rules(deny=deny, allow=[f"read({docs.parent.as_posix().lower()}/**)"]))
    model.replies(*reads(private, env, docs), text("Done."))
    turn = await editor.prompt(answer="reject")
    assert [card.status for card in turn.cards] == ["failed", "failed", "completed"] and not turn.questions

    model.replies(*reads(other), text("Done."), *reads(other), text("Done."))
    await editor.request(
        "_galley/tools/permissions/set", sessionId=editor.session, rule=f"read({other.as_posix()})", effect="allow"
    )
    await editor.new_session()
    assert not (await editor.prompt(answer="reject")).questions


def test_a_rule_may_name_a_whole_drive(project):
    assert effect_of(project, "read", project / "a", deny=[f"read({project.drive}/)"]) == "deny"


async def test_no_spelling_of_a_path_passes_a_deny_rule(editor, home, model, project):
    home.configure('mode = "unrestricted"\n' + rules(deny=["read(private things/**)", "edit(.env)", "edit(locked/**)"]))
    secret = put(project / "private things/a.txt", "the secret")
    drive, rest = secret.drive[0], secret.as_posix()[2:]
    denied = reads(
        *(rf"\\?\{secret}", rf"\\.\{secret}", rf"\??\{secret}", f"//localhost/{drive}${rest}", f"/{drive}{rest}"),
        *(rf"\\?\UNC\127.0.0.1\{drive}${rest}", "PRIVATE THINGS./a.txt. ", win32api.GetShortPathName(str(secret))),
    )
    denied += writes(".env.", ".ENV ", rf"\\?\{project}\locked\b", "locked./b")
    invalid = reads(f"{secret}::$DATA", "NUL", "sub/con.txt", r"\\.\pipe\x", "//localhost/share/a", "Q:a.txt")
    invalid += writes(".env:x", "aux")
    model.replies(*denied, *invalid, text("Done."))
    outputs = [card.output for card in (await editor.prompt()).cards]
    assert ["deny rule" in it for it in outputs] == [True] * len(denied) + [False] * len(invalid)
    assert all("is not a valid path" in it for it in outputs[len(denied) :])
    assert [it.name for it in project.iterdir()] == ["private things"]


async def test_no_spelling_of_a_protected_name_is_written_unasked(editor, model, project):
    (project / ".galley").mkdir()
    names = [
        ".envrc.",
        ".vscode./tasks.json",
        ".GIT /hooks/pre-commit",
        f"{win32api.GetShortPathName(str(project / '.galley'))}/a",
    ]
    await editor.set_mode("edit")
    model.replies(*writes(*names, "Notes.txt."), text("Done."))
    turn = await editor.prompt(answer="reject")
    assert len(turn.questions) == len(names)
    assert sorted(it.name for it in project.rglob("*")) == [".galley", "Notes.txt"]


async def test_a_project_is_one_folder_however_the_editor_spells_it(editor, model, project):
    put(project / "Src/Main.py", "a = 1\n")
    await editor.new_session(cwd=rf"\\?\{str(project).swapcase()}")
    mention = {"type": "resource_link", "name": "m", "uri": (project / "src/main.py").as_uri()}
    model.replies(*reads(project / "src/main.py"), call("glob", pattern=r"Src\*.py"), text("Done."))
    turn = await editor.prompt([mention])
    assert "Main.py" in turn.cards[1].output
    assert not turn.questions and "Src/Main.py" in turn.cards[0]["title"]
    assert "a = 1" in json.dumps(model.requests[0].body)
    assert [it["cwd"] for it in (await editor.request("session/list", cwd=str(project)))["sessions"]] == [str(project)]


async def test_a_file_that_another_program_holds_is_left_whole_or_waited_for(editor, model, project):
    sheet = put(project / "sheet.csv", "a,b\r\n")
    change = call("edit", path="sheet.csv", old_string="a", new_string="x")
    with held_open(sheet):
        model.replies(*reads(sheet), change, text("Done."))
        turn = await editor.prompt()
    assert "open in another program" in turn.cards[1].output
    assert sheet.read_bytes() == b"a,b\r\n" and list(project.iterdir()) == [sheet]

    with held_open(sheet) as scanner:

        def allow_and_let_go(_):
            asyncio.get_running_loop().call_later(0.3, scanner.close)
            return {"outcome": {"outcome": "selected", "optionId": "allow"}}

        model.replies(change, text("Done."))
        await editor.prompt(answer=allow_and_let_go)
    assert sheet.read_bytes() == b"x,b\r\n"
