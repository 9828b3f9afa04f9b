"""The release stored a folder's name as the client spelt it, which on a Mac may differ in case from the disk's."""

import pytest

from support.caseless_disk import mounted
from support.files import put
from support.model import call, text


@pytest.fixture
def project(tmp_path):
    with mounted(tmp_path.resolve() / "disk", tmp_path / "backing") as disk:
        yield put(disk / "Work/Project/a.txt", "old\n").parent


@pytest.fixture
def misspelt(project):
    return project.parents[1] / "work/project"


async def test_a_session_is_listed_loaded_and_undone(release, current, model, project, misspelt):
    model.replies(call("shell", command="echo new > a.txt"), call("write", path="b.txt", content="b"), text("Done."))
    async with release.editor(misspelt) as older:
        await older.prompt(answer="allow")
    assert (project / "a.txt").read_text() == "new\n"
    async with current.editor(project) as newer:
        listed = await newer.request("session/list", cwd=str(project))
        assert [it["sessionId"] for it in listed["sessions"]] == [older.session]
        await newer.load(older.session)
        await newer.prompt("/undo")
        assert {it.name: it.read_text() for it in project.iterdir()} == {"a.txt": "old\n"}
        assert "b.txt" in (await newer.prompt("/trash")).text
        await newer.prompt("/redo")
        assert {it.name: it.read_text() for it in project.iterdir()} == {"a.txt": "new\n", "b.txt": "b"}


async def test_an_always_answer_still_holds(release, current, model, project, misspelt):
    model.replies(*[call("shell", command="touch b.txt"), text("Done.")] * 2)
    async with release.editor(misspelt) as older:
        assert len((await older.prompt(answer="allow_always")).questions) == 1
    async with current.editor(project) as newer:
        assert not (await newer.prompt(answer="reject")).questions


async def test_a_path_in_another_case_is_the_same_file_inside_the_project(current, home, model, project, misspelt):
    home.configure('mode = "edit"')
    change = call("edit", path=str(misspelt / "A.TXT"), old_string="old", new_string="new")
    model.replies(call("read", path="a.txt"), change, text("Done."))
    async with current.editor(project) as editor:
        assert not (await editor.prompt(answer="reject")).questions
        assert {it.name: it.read_text() for it in project.iterdir()} == {"a.txt": "new\n"}
        await editor.prompt("/undo")
    assert {it.name: it.read_text() for it in project.iterdir()} == {"a.txt": "old\n"}
