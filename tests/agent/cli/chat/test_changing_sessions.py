import re

from support.chat import DOWN, ENTER, Chat, ctrl
from support.galley import KEY, in_process, run
from support.model import call, text


def test_ctrl_d_prints_a_command_that_comes_back(chat, model, project):
    model.replies(text("Noted."), text("Back."))
    chat.send("Remember 7.", until="Noted.")
    chat.leave()
    arguments = re.fullmatch("To come back, run: galley (.*)", chat.status)[1].split()
    with Chat(project, *arguments) as again:
        assert {"❯ Remember 7.", "Noted."} <= set(again.ready().lines)
        again.send("And?", until="Back.")
    assert model.requests[1].user_texts == ["Remember 7.", "And?"]


def test_c_takes_the_latest_session_and_resume_has_a_picker(home, model, project):
    model.replies(text("About apples."), text("About pears."))
    for prompt in ("Apples?", "Pears?"):
        run("run", prompt, cwd=project)
    with Chat(project, "-c") as chat:
        assert "About pears." in chat.ready().lines
    with Chat(project, "--resume") as chat:
        chat.press("appl" + ENTER)
        chat.see("About apples.")
        assert "About pears." not in chat.text
        chat.send("/resume", until="Pears?")
        chat.press(ENTER)
        chat.see("About pears.")


def test_the_model_and_the_mode_have_pickers(home, model, project):
    home.configure(facts="context_window = 100000\n[providers.mock.models.other]\ncontext_window = 100000")
    model.replies(text("Hello."))
    with Chat(project) as chat:
        chat.ready().send("/model", until="mock/other")
        chat.press(DOWN + ENTER)
        chat.see("The model is mock/other.")
        chat.send("/mode", until="Look and plan")
        chat.press(DOWN + ENTER)
        chat.wait(lambda: chat.status.startswith("edit · mock/other"))
        chat.send("/mode wild", until="✗ ")
        chat.send("Hi.", until="Hello.")
    assert model.requests[0].body["model"] == "other"


def test_diff_undo_fork_and_new(home, model, project):
    model.replies(
        call("write", path="a.txt", content="apple\n"), text("Written."), text("In the copy."), text("Fresh.")
    )
    with Chat(project, "--mode", "edit") as chat:
        chat.ready().send("Write.", until="1 file changed")
        chat.send("/diff", until="+++ b/a.txt")
        chat.idle()
        chat.send("/undo", until="Took back")
        assert not (project / "a.txt").exists()
        chat.send("/redo")
        chat.wait((project / "a.txt").exists)
        chat.linger(0.3)
        chat.idle()
        chat.send("/fork", until="You are now in a copy")
        chat.send("More.", until="In the copy.")
        chat.idle()
        chat.send("/new")
        chat.see("folder  ", times=2)
        chat.send("Anew.", until="Fresh.")
        assert chat.status.startswith("edit")
    assert model.requests[2].user_texts[0] == "Write."
    assert model.requests[3].user_texts[-1] == "Anew."
    assert "Write." not in model.requests[3].user_texts
    assert sorted("More." in log.read_text() for log in home.logs) == [False, False, True]


async def test_a_session_goes_from_an_editor_to_the_terminal_and_back(home, model, project):
    model.replies(text("In the editor."), text("In the terminal."), text("Back again."))
    async with in_process(project) as editor:
        await editor.initialize()
        await editor.prompt("One.")
        session = editor.session
        with Chat(project, "-c") as chat:
            chat.see("The session is open in an editor or another terminal.")
    with Chat(project, "-c") as chat:
        assert "In the editor." in chat.ready().lines
        chat.send("Two.", until="In the terminal.")
        chat.idle()
        chat.leave()
    async with in_process(project) as editor:
        await editor.initialize()
        await editor.load(session)
        await editor.prompt("Three.")
    assert model.requests[2].user_texts == ["One.", "Two.", "Three."]


def test_leaving_at_a_picker_ends_galley(chat):
    chat.send("/model")
    chat.press(ctrl("d"))
    assert chat.exit_code() == 0


def test_the_mode_flag_holds_only_for_the_first_session(home, model, project):
    model.replies(text("Hello."))
    with Chat(project, "--mode", "unrestricted") as chat:
        chat.ready().send("Hi.", until="Hello.")
        chat.idle()
        chat.send("/mode ask", until="The mode is ask.")
        chat.send("/fork", until="goes back")
        chat.send(re.search(r"/resume \w{8}", chat.text)[0])
        chat.see("Hello.", times=2)
        assert chat.ready().status.startswith("ask")


def test_a_key_that_is_given_to_a_command_is_not_repeated(chat):
    for number, command in enumerate(("/model", "/resume", "/login", "/mode"), 1):
        chat.send(f"{command} {KEY}")
        chat.see("✗ ", times=number)
    assert KEY not in chat.text.replace("\n", "")


def test_background_jobs_are_counted_and_a_new_session_asks_before_it_stops_them(home, model, project):
    model.replies(call("shell", command="until [ -e stop ]; do sleep 0.05; done", background=True), text("Started."))
    with Chat(project, "--mode", "unrestricted") as chat:
        chat.ready().send("Go.", until="Started.")
        chat.idle()
        chat.send("/new", until="stops its 1 background job")
        chat.press(ENTER)
        chat.wait(lambda: "Stay in" not in chat.text)
        assert chat.status.endswith("1 job")
        (project / "stop").touch()
        chat.wait(lambda: "job" not in chat.status)
