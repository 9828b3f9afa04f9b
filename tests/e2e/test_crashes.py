import asyncio
import os
import random
import signal
from contextlib import suppress

import pytest

from support.editor import Refused
from support.galley import DIALECTS, in_process, run, spawned
from support.interruptions import (
    LAST_WORDS,
    PROMPT,
    CancelAt,
    assert_goes_on,
    assert_nothing_is_lost,
    busy_model,
)
from support.model import call, text
from support.processes import pid_in, until

KILLS = int(os.environ.get("GALLEY_TEST_KILLS", "6"))
MESSAGES = 36  # about as many as the turn sends


async def kill(editor):
    editor.process.kill()
    await editor.process.wait()
    await editor.end_input()


async def kill_during_a_turn(editor, messages, delay):
    await editor.new_session()
    running, start = editor.begin(PROMPT), len(editor.messages)
    while not running.done() and len(editor.messages) < start + messages and LAST_WORDS not in editor.seen().text:
        await asyncio.sleep(0.001)
    await asyncio.sleep(delay)
    await kill(editor)
    with pytest.raises(EOFError):
        await running


@pytest.mark.timeout(120 + 10 * KILLS)
@pytest.mark.parametrize("api", DIALECTS)
async def test_a_kill_at_any_moment_loses_nothing(home, model, tmp_path, api):
    home.configure(api=api)
    model.replies(*[busy_model] * 10 * KILLS)
    chance = random.Random(api)
    points = [(chance.randint(1, MESSAGES), chance.uniform(0, 0.004)) for _ in range(DIALECTS.index(api), KILLS, 3)]
    points[-1] = (10 * MESSAGES, 1)  # a second into the reply that never ends
    victim = None
    for number, point in enumerate([*points, None]):
        async with spawned(victim.project if victim else tmp_path / "none") as editor:
            if victim:  # Each process takes up the session of the one before, and is then killed in its turn.
                loaded = await editor.load(victim.session)
                assert_nothing_is_lost(victim.seen(), loaded, all_text=point is None)
                assert "interrupted" in loaded.text or not loaded.user_text
                await assert_goes_on(editor, model, api, loaded)
            if point:
                victim, editor.project = editor, tmp_path.resolve() / str(number)
                editor.project.mkdir()
                await kill_during_a_turn(editor, *point)
    assert LAST_WORDS in loaded.text


async def test_a_cancel_at_any_event_loses_nothing(home, model, tmp_path, monkeypatch):
    model.replies(*[busy_model] * 1000)
    cancel = CancelAt(0, monkeypatch)
    async with in_process(tmp_path, more_parts=[cancel]) as editor:
        for number in range(1, 100):
            home.configure(api=(api := DIALECTS[number % 3]))
            editor.project, cancel.left = tmp_path.resolve() / str(number), number
            editor.project.mkdir()
            await editor.new_session()
            seen = await editor.prompt(PROMPT)
            assert seen.stop_reason == "cancelled"
            assert {card.status for card in seen.cards} <= {"completed", "failed"}
            await editor.request("session/close", sessionId=editor.session)
            loaded = await editor.load(editor.session)
            assert_nothing_is_lost(seen, loaded, all_text=True)
            await assert_goes_on(editor, model, api, loaded)
            if LAST_WORDS in seen.text:
                break
    assert LAST_WORDS in seen.text


async def test_a_second_process_is_turned_away_and_harms_nothing(editor, home, model, project):
    model.replies(text("One."), text("Two."))
    await editor.prompt()
    before = home.logs[0].read_bytes()
    async with spawned(project) as other:
        for method in ("load", "resume", "delete", "archive", "set_title"):
            with pytest.raises(Refused, match="open in another process"):
                await other.request(f"session/{method}", sessionId=editor.session, cwd=str(project), title="t")
    assert "open in another process" in run("sessions", "delete", editor.session).stderr
    assert home.logs[0].read_bytes() == before
    assert (await editor.prompt()).text == "Two."


async def test_the_lock_dies_with_its_process_and_calls_tell_how_far_they_got(editor, model, project):
    job, command = "echo $$ > job; exec sleep 60", "echo $$ > command; exec sleep 60"
    calls = call("shell", command=job, background=True) + call("shell", command=command) + call("glob", pattern="*")
    model.replies(calls, text("Back."))
    async with spawned(project) as victim:
        await victim.new_session()
        running = victim.begin()
        children = [await pid_in(project / name) for name in ("job", "command")]
        victim.process.kill()
        try:
            await until(lambda: victim.process.returncode)
            with pytest.raises(EOFError):
                await running
            await editor.load(victim.session)
        finally:
            for child in children:
                with suppress(ProcessLookupError):
                    os.kill(child, signal.SIGKILL)
    await editor.prompt()
    _, interrupted, unstarted = model.requests[-1].tool_results
    assert ("may have had some of its effects" in interrupted, "Not run" in unstarted) == (True, True)
