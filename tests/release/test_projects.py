"""The release opens a session that has a project, although it knows nothing of projects."""

from support.model import text


async def test_the_release_continues_a_session_with_a_project_and_keeps_the_label(release, current, model, project):
    model.replies(text("One."), text("Two."))
    async with current.editor(project) as editor:
        await editor.prompt()
        await editor.request("_galley/session/project/update", sessionId=editor.session, project="Work")
    async with release.editor(project) as older:
        assert (await older.load(editor.session)).text == "One."
        await older.prompt()
    async with current.editor(project) as newer:
        assert (await newer.load(editor.session)).text == "One.Two."
        assert (await newer.request("_galley/session/info", sessionId=editor.session))["project"] == "Work"
