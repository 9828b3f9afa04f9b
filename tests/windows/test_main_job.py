from support.replies import call, text


async def test_an_edit_waits_for_the_user(editor, model, project):
    model.replies(call("write", path="a.txt", content="hi\n"), text("Understood."))
    await editor.prompt(answer="reject")
    assert not (project / "a.txt").exists()
