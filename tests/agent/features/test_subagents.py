import asyncio
import json

import pytest

from support.editor import selected
from support.galley import in_process, run, spawned
from support.model import call, error, stall, text, usage
from support.processes import is_running, pid_in, until

WRITE = call("write", path="a.txt", content="hi")


def tasks(*prompts):
    first, *rest = (call("task", title=prompt, prompt=prompt) for prompt in prompts)
    return sum(rest, first)


def write_own_file(request):
    return text("Done.") if request.tool_results else call("write", path=request.user_texts[-1], content="hi")


async def test_a_child_starts_fresh_and_only_its_report_comes_back(editor, model, project):
    (project / "a.txt").write_text("needle")
    model.replies(tasks("/find it"), call("read", path="a.txt"), text("In a.txt."), text("Done."))
    turn = await editor.prompt("Private words")
    child = model.requests[1]
    assert child.user_texts == ["/find it"]
    assert set(model.requests[0].tool_names) - set(child.tool_names) == {"task", "plan", "ask_user"}
    assert (model.requests[-1].tool_results, turn.text) == (["In a.txt."], "Done.")
    progress = [it for it in turn.updates("tool_call_update") if it["toolCallId"] == turn.cards[0]["toolCallId"]]
    assert "Read a.txt" in str(progress)
    assert not turn.updates("subagent_update")
    assert len((await editor.request("session/list"))["sessions"]) == 1


async def test_a_client_that_knows_subagents_is_told_of_them(home, model, project):
    model.replies(tasks("Look"), text("Seen."), text("Done."))
    async with in_process(project) as editor:
        await editor.initialize(subagents={})
        states = [update["state"] for update in (await editor.prompt()).updates("subagent_update")]
    assert states == [{"state": "running"}, {"state": "idle", "stopReason": "end_turn"}]


async def test_children_ask_one_at_a_time_and_undo_takes_their_work_back(editor, model, project):
    async def think_it_over(request):
        asked = len(editor.seen().questions)
        assert request["toolCall"]["toolCallId"] in [card["toolCallId"] for card in editor.seen().cards]
        await asyncio.sleep(0.05)
        return selected("allow" if len(editor.seen().questions) == asked else "reject")

    model.replies(tasks("a", "b", "c"), *[write_own_file] * 6, text("Done."))
    await editor.prompt(answer=think_it_over)
    assert sorted(path.name for path in project.iterdir()) == ["a", "b", "c"]
    await editor.prompt("/undo")
    assert not list(project.iterdir())


async def test_undo_covers_the_commands_of_children(editor, model, project):
    def append(request):
        return (
            text("Done.") if request.tool_results else call("shell", command="echo x >> log; sleep .1; echo y >> log")
        )

    (project / "log").write_text("start\n")
    model.replies(tasks("a", "b"), *[append] * 4, text("Done."))
    await editor.prompt()
    assert (project / "log").read_text().split() == ["start", "x", "y", "x", "y"]
    await editor.prompt("/undo")
    assert (project / "log").read_text() == "start\n"


async def test_a_child_changes_nothing_in_plan_mode(editor, model, project):
    await editor.set_mode("plan")
    model.replies(tasks("Go"), WRITE + call("shell", command="touch marker"), text("No."), text("Done."))
    turn = await editor.prompt()
    assert (len(model.requests[2].tool_results), turn.questions, list(project.iterdir())) == (2, [], [])


async def test_a_change_of_mode_binds_a_running_child(editor, model, project):
    async def switch_to_plan(request):
        await editor.set_mode("plan")
        return selected("allow")

    model.replies(tasks("Go"), WRITE, text("No."), text("Done."))
    await editor.prompt(answer=switch_to_plan)
    assert not list(project.iterdir())
    assert "Plan mode is on" in model.requests[2].user_texts[-1]


@pytest.mark.slow
def test_a_childs_refused_call_counts_as_denied(home, model, project):
    model.replies(tasks("Go"), WRITE, text("No."), text("Done."))
    assert run("run", "Go", "--mode", "ask", "--fail-on-denied", cwd=project).returncode == 5


async def test_four_run_at_once_and_a_cancel_reaches_them_all(editor, model):
    await editor.new_session()
    model.replies(tasks(*"abcdef"), *[text("Hm") + stall()] * 6)
    running = editor.begin()
    await until(lambda: len(model.requests) == 5)
    await asyncio.sleep(0.1)
    editor.cancel()
    turn = await running
    assert (turn.stop_reason, [card.status for card in turn.cards]) == ("cancelled", ["failed"] * 6)
    assert len(model.requests) == 5
    await until(lambda: all(request.hung_up.is_set() for request in model.requests[1:]))


async def test_a_cancel_ends_a_childs_command(editor, model, project):
    await editor.new_session()
    model.replies(tasks("Go"), call("shell", command="echo $$ > pid; sleep 60"))
    running = editor.begin()
    pid = await pid_in(project / "pid")
    editor.cancel()
    assert [card.status for card in (await running).cards] == ["failed", "failed"]
    assert not is_running(pid)


async def test_a_permission_answered_as_cancelled_ends_every_child(editor, model):
    model.replies(tasks("a", "b"), write_own_file, write_own_file)
    turn = await editor.prompt(answer="cancelled")
    assert (turn.stop_reason, len(turn.questions)) == ("cancelled", 1)
    assert {card.status for card in turn.cards} == {"failed"}


async def test_the_parents_cost_limit_stops_a_child(editor, home, model):
    home.configure("[limits]\nmax_cost = 1")
    model.replies(
        tasks("Go") + usage(cost=0.5), call("glob", pattern="*") + usage(cost=0.6), text("Hi") + usage(cost=1)
    )
    assert (await editor.prompt()).stop_reason == "max_turn_requests"
    assert len(model.requests) == 2
    assert (await editor.prompt()).updates("usage_update")[-1]["cost"]["amount"] == pytest.approx(2.1)


@pytest.mark.parametrize(
    ("config", "replies", "why"),
    [
        ("[limits]\nmax_steps = 2", [call("glob", pattern="*")] * 2, "max_steps"),
        ("", [call("glob", pattern="*")] * 5, "kept repeating"),
        ("", [error(400, "no good")], "no good"),
    ],
)
async def test_the_parent_goes_on_when_a_child_cannot_finish(editor, home, model, config, replies, why):
    home.configure(config)
    model.replies(tasks("Go"), *replies, text("Done."))
    assert (await editor.prompt()).text == "Done."
    assert why in model.requests[-1].tool_results[0]


async def test_a_child_gets_the_instructions_of_the_folders_that_it_touches(editor, model, project):
    (project / "AGENTS.md").write_text("Use tabs.")
    (project / "lib").mkdir()
    (project / "lib/AGENTS.md").write_text("Never print.")
    (project / "lib/a.txt").write_text("hi")
    model.replies(tasks("Go"), call("read", path="lib/a.txt"), text("Seen."), text("Done."))
    await editor.prompt()
    *_, child, parent = model.requests
    assert "Use tabs." in child.system
    assert (b"Never print." in child.raw, b"Never print." in parent.raw) == (True, False)


def faces(transcript):
    return [(card["title"], card.status) for card in transcript.cards]


@pytest.mark.slow
async def test_cards_say_whose_they_are_and_come_back_under_their_task(editor, home, model, project):
    async def first_ends_last(request):
        await until(lambda: (project / "b").exists())
        return selected("allow")

    def work(request):
        name = request.user_texts[-1]
        if request.tool_results:
            return text("Done.")
        return call("shell", command="true") if name == "a" else call("read", path="secret.txt")

    (project / "secret.txt").write_text("needle")
    model.replies(tasks("a", "b"), *[work] * 4, text("Done."), text("Hi."))
    await editor.new_session()
    editor.answer = first_ends_last
    running = editor.begin()
    await until(lambda: ("Task for subagent 2: b", "completed") in faces(editor.seen()))
    (project / "b").touch()
    live = await running
    titles = ["Task: a", "[subagent] true", "Task for subagent 2: b", "[subagent 2] Read secret.txt"]
    await editor.request("session/close", sessionId=editor.session)
    loaded = await editor.load(editor.session)
    assert faces(loaded) == [(title, "completed") for title in titles]
    assert (sorted(faces(live)), "needle" in loaded.cards[3].output) == (sorted(faces(loaded)), True)

    exported = run("sessions", "show", editor.session).stdout
    assert [line for line in exported.splitlines() if line in titles] == titles
    await editor.prompt()
    assert not any(word in model.requests[-1].raw for word in (b"needle", b"secret.txt"))
    assert json.loads(home.logs[0].read_text().splitlines()[0])["version"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["cancel", "kill"])
async def test_cards_come_back_after_an_interruption(home, model, project, ending):
    async with spawned(project) as editor:
        await editor.initialize()
        await editor.new_session()
        editor.answer = None
        model.replies(tasks("Go"), call("read", path="missing") + WRITE)
        running = editor.begin()
        await until(lambda: editor.seen().questions)
        editor.cancel() if ending == "cancel" else editor.process.kill()
        await asyncio.gather(running, return_exceptions=True)
    assert "[subagent] Write a.txt" in run("sessions", "show", editor.session).stdout
    async with in_process(project) as later:
        await later.initialize()
        loaded = await later.load(editor.session)
    assert [card.status for card in loaded.cards] == ["failed"] * 3
    assert (loaded.cards[0]["title"], loaded.cards[2]["title"]) == ("Task: Go", "[subagent] Write a.txt")
    assert "Not run" in loaded.cards[2].output


async def test_a_load_during_a_task_shows_the_cards_so_far(editor, model):
    await editor.new_session()
    model.replies(tasks("Go"), call("glob", pattern="*"), text("Hm") + stall())
    running = editor.begin()
    # The model can be asked again before the editor has read the search's last update.
    await until(lambda: len(model.requests) == 3 and "completed" in [card.status for card in editor.seen().cards])
    shown = [card["toolCallId"] for card in editor.seen().cards]
    updates = (await editor.load(editor.session)).updates("tool_call", "tool_call_update")
    assert [it["toolCallId"] for it in updates[:2]] == shown
    editor.cancel()
    await running


async def test_a_stored_card_that_is_not_valid_is_skipped(editor, home, model):
    model.replies(tasks("Go"), call("glob", pattern="*"), text("Seen."), text("Done."))
    await editor.prompt()
    await editor.request("session/close", sessionId=editor.session)
    home.logs[0].write_text(home.logs[0].read_text().replace('"card":{"id"', '"card":{"other"'))
    assert faces(await editor.load(editor.session)) == [("Task: Go", "completed")]


@pytest.mark.slow
def test_a_subagents_wait_is_shown_in_a_headless_run(home, model, project):
    model.replies(tasks("Look"), error(529, headers={"retry-after": 0}), text("Seen."), text("Done."))
    result = run("run", "Go", cwd=project)
    assert (result.stdout.strip(), result.stderr.count("Trying again")) == ("Done.", 1)
