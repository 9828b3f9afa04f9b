"""Schedules through the methods, in a server, and in processes that compete or are killed."""

import asyncio
import subprocess
import threading
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

import pytest

from galley.agent.config.load import validate_layer
from galley.agent.features.schedules import store
from galley.agent.protocol.transports.server.options import Options
from galley.agent.protocol.transports.server.run import serve_network
from galley.agent.wiring import FEATURES, Feature, Wiring, load_feature
from support.editor import Refused
from support.files import put
from support.galley import GALLEY, in_process, run, spawned
from support.model import call, stall, text
from support.processes import is_running, pid_in, until
from support.replies import hold
from support.server import Server

WRITE = call("write", path="a.txt", content="hi")


def ask(editor, method, name="job", **params):
    return editor.request(f"_galley/schedules/{method}", name=name, **params)


async def create(editor, name="job", **more):
    params = {"cron": "@yearly", "recipe": str(editor.project / "job.yaml"), "cwd": str(editor.project)} | more
    return (await ask(editor, "create", name, **params))["schedule"]


async def ended(editor, name="job", count=1):
    async with asyncio.timeout(30):
        while len(runs := (await ask(editor, "sessions", name))["sessions"]) < count or runs[0]["status"] == "running":
            await asyncio.sleep(0.02)
    return runs


def make_due(home, name="job", years=2):
    with store.Store(home.path).edit(name) as schedule:
        schedule.handled_until = datetime.now(UTC) - timedelta(days=366 * years)


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


async def test_a_client_manages_schedules(editor, recipe, home):
    made = await create(editor, timeZone="Asia/Tokyo", mode="edit", maxCost=2)
    assert made["nextRun"].endswith("-12-31T15:00:00Z") and (made["paused"], made["lastRun"]) == (False, None)
    changed = (await ask(editor, "update", cron="0 9 * * *", mode=None))["schedule"]
    assert (changed["cron"], changed["mode"], changed["maxCost"]) == ("0 9 * * *", "edit", 2)
    put(home.path / "schedules/broken.json", "{")
    for method, paused in [("pause", True), ("unpause", False)]:
        assert await ask(editor, method) == {}
        listed = await editor.request("_galley/schedules/list")
        assert [it["paused"] for it in listed["schedules"]] == [paused]
    assert [it["name"] for it in listed["unreadable"]] == ["broken"]
    await ask(editor, "delete")
    assert (await editor.request("_galley/schedules/list"))["schedules"] == []


async def test_wrong_parameters_change_nothing(editor, recipe, home):
    await create(editor)
    before = (home.path / "schedules/job.json").read_text()
    wrong = [{"cron": "soon"}, {"recipe": "job.yaml"}, {"cwd": ""}, {"mode": "all"}, {"deny": ["rm"]}, {"maxTime": -1}]
    attempts = [ask(editor, "update", **it) for it in wrong] + [create(editor, "new", **it) for it in wrong]
    attempts += [ask(editor, it, "jbo") for it in ("update", "delete", "pause", "unpause", "run-now", "sessions")]
    for attempt in attempts:
        with pytest.raises(Refused) as refusal:
            await attempt
        assert refusal.value.code == -32602
    assert [it.read_text() for it in home.path.glob("schedules/*.json")] == [before]


async def test_a_recipe_is_scheduled_and_unscheduled_by_its_name(editor, recipe, project):
    def schedule(name="Job", **params):
        return editor.request("_galley/recipes/schedule", name=name, **params)

    with pytest.raises(Refused, match="no recipe"):
        await schedule(cron="@daily")
    path = (await editor.request("_galley/recipes/save", name="job", text=recipe.read_text()))["path"]
    assert (await schedule(cron="@daily", cwd=str(project)))["schedule"]["recipe"] == path
    again = (await schedule(cron="@hourly"))["schedule"]
    assert (again["cron"], again["cwd"]) == ("0 * * * *", str(project))
    assert (await schedule())["schedule"] is None
    await create(editor)
    with pytest.raises(Refused, match="another recipe"):
        await schedule()


async def test_a_follower_is_not_asked_and_can_go_on_with_the_session_afterwards(home, project, recipe, model):
    go_on = threading.Event()
    model.replies(WRITE + hold(write=go_on), call("read", path="job.yaml"), text("I could not."))
    async with in_process(project) as editor:
        await editor.initialize(fs={"readTextFile": True, "writeTextFile": True})
        await create(editor)
        started = await ask(editor, "run-now")
        assert started["status"] == "running"
        assert (await editor.load(started["sessionId"])).user_text == "Do the job."
        go_on.set()
        (last,) = await ended(editor)
        assert editor.seen().text.endswith("I could not.") and len(last["denied"]) == 1
        assert not [it for it in editor.messages if "method" in it and "id" in it]

        model.replies(call("shell", command="touch b.txt"), text("Done."))
        assert len((await editor.prompt("Go on.")).questions) == 1
        assert (project / "b.txt").exists()


async def test_a_follower_can_cancel_a_run_and_its_waiting_prompt_ends_with_the_run(editor, recipe, model):
    await create(editor)
    model.replies(stall())
    await editor.load((await ask(editor, "run-now"))["sessionId"])
    await until(lambda: model.requests)
    editor.cancel()
    assert (await ended(editor))[0]["status"] == "cancelled"

    model.replies(text("Done.") + hold(Done=(go_on := threading.Event())), stall())
    await editor.load((await ask(editor, "run-now"))["sessionId"])
    waiting = editor.begin("And more.")
    await ask(editor, "sessions")
    go_on.set()
    assert (await waiting).stop_reason == "cancelled"
    assert (await ended(editor, count=2))[0]["status"] == "done"


async def test_the_flags_of_the_process_only_restrict_a_run(home, project, recipe, model):
    rules = {"allow": ["edit"], "deny": ["read(job.yaml)"]}
    flags = validate_layer("", {"mode": "unrestricted", "permissions": rules})
    model.replies(WRITE + call("read", path="job.yaml"), text("I could not."))
    async with in_process(project, flags=flags) as editor:
        await editor.initialize()
        assert (await create(editor))["mode"] == "ask"
        await ask(editor, "run-now")
        assert len((await ended(editor))[0]["denied"]) == 2


async def test_runs_do_not_overlap_and_only_so_many_go_on_at_once(editor, recipe, model, home, monkeypatch):
    monkeypatch.setattr(store, "MAX_RUNNING", 2)
    model.replies(stall(), stall(), text("Done."))
    for name in ("job", "second", "third"):
        await create(editor, name)
    first = await ask(editor, "run-now")
    with pytest.raises(Refused, match="still going on"):
        await ask(editor, "run-now")
    await ask(editor, "run-now", "second")
    with pytest.raises(Refused, match="limit"):
        await ask(editor, "run-now", "third")
    make_due(home)
    assert store.Store(home.path).claim_due("job", datetime.now(UTC)) is None
    await editor.request("session/delete", sessionId=first["sessionId"])
    assert (await ended(editor))[0]["status"] == "cancelled"
    assert store.Store(home.path).due(datetime.now(UTC)) == (["job"], [])


async def test_a_run_that_outlives_its_schedule_is_not_recorded_in_a_new_one(editor, recipe, model, home):
    model.replies(stall())
    await create(editor)
    started = await ask(editor, "run-now")
    await ask(editor, "delete")
    await create(editor)
    with pytest.raises(Refused, match="still going on"):
        await ask(editor, "run-now")
    await editor.request("session/close", sessionId=started["sessionId"])
    recipe.unlink()
    async with asyncio.timeout(20):
        while isinstance(failed := (await asyncio.gather(ask(editor, "run-now"), return_exceptions=True))[0], Refused):
            await asyncio.sleep(0.02)
    assert (failed["status"], failed["sessionId"]) == ("failed", None) and "Cannot read" in failed["error"]
    assert await ended(editor) == [failed]


async def test_without_the_recipes_feature_scheduling_says_so(home, project, recipe):
    async with in_process(project, features=[load_feature(it) for it in FEATURES if it != "recipes"]) as editor:
        await editor.initialize()
        with pytest.raises(Refused, match="no recipes feature"):
            await create(editor)


@pytest.mark.slow
async def test_two_servers_and_due_run_a_time_once_and_a_slow_run_blocks_no_other(editor, recipe, model, home, stack):
    model.replies(stall(), text("Done."), text("Twice."))
    await create(editor, "slow")
    make_due(home, "slow")
    servers = [Server(editor.project, stack), Server(editor.project, stack)]
    await asyncio.gather(*(server.start() for server in servers))
    await until(lambda: model.requests)

    added = await asyncio.to_thread(
        run, "schedule", "add", "job", "--cron", "@yearly", "--recipe", recipe, cwd=recipe.parent
    )
    assert added.returncode == 0
    make_due(home, "slow", years=4)
    make_due(home)
    assert [it["text"] for it in await ended(editor)] == ["Done."]
    assert (await asyncio.to_thread(run, "schedule", "due")).returncode == 0
    await ask(editor, "pause", "slow")
    await asyncio.gather(*(server.stop() for server in servers))
    assert [it["status"] for it in await ended(editor, "slow")] == ["cancelled"]
    assert len(model.requests) == 2


async def test_of_many_who_claim_one_time_only_one_gets_it(editor, recipe, home):
    await create(editor)
    make_due(home)

    def claim_and_finish():
        if claim := (schedules := store.Store(home.path)).claim_due("job", datetime.now(UTC)):
            schedules.finish(claim)
        return bool(claim)

    assert sum(await asyncio.gather(*(asyncio.to_thread(claim_and_finish) for _ in range(6)))) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("signal", "code", "status"), [(9, -9, "interrupted"), (15, 130, "cancelled")])
async def test_a_killed_run_shows_as_such_and_is_not_repeated(editor, recipe, model, home, signal, code, status):
    model.replies(call("shell", command="echo $$ > pid; sleep 100"), text("Done."))
    await create(editor, mode="unrestricted")
    make_due(home)
    process = await asyncio.create_subprocess_exec(GALLEY, "schedule", "due", stdin=subprocess.DEVNULL)
    command = await pid_in(editor.project / "pid")
    assert (await ask(editor, "sessions"))["sessions"][0]["status"] == "running"
    process.send_signal(signal)
    assert await process.wait() == code
    await until(lambda: not is_running(command))
    (last,) = await ended(editor)
    assert last["status"] == status and (await editor.load(last["sessionId"])).user_text == "Do the job."
    assert store.Store(home.path).due(datetime.now(UTC)) == ([], [])
    await ask(editor, "run-now")
    assert [it["status"] for it in await ended(editor, count=2)] == ["done", status]


async def test_a_failing_service_stops_neither_the_server_nor_another_service(home, tmp_path, monkeypatch, caplog):
    services = """
import asyncio, signal

async def failing(backend):
    raise RuntimeError("It broke.")

async def lasting(backend):
    try:
        await asyncio.sleep(0.05)
        signal.raise_signal(signal.SIGTERM)
        await asyncio.Future()
    except asyncio.CancelledError:
        (backend.data / "cancelled").touch()
        raise
"""
    monkeypatch.syspath_prepend(put(tmp_path / "code/services_of_a_test.py", services).parent)
    features = [Feature(service=f"services_of_a_test:{name}", name=name) for name in ("failing", "lasting")]
    await serve_network(Wiring(features=features), Options(port=0), "a-token-for-this-test", lambda url: None)
    assert "the feature failing has failed" in caplog.text and (home.path / "cancelled").exists()


async def test_a_new_time_does_not_accept_a_changed_recipe(editor, home, recipe, project):
    await editor.request("_galley/recipes/save", name="job", text=recipe.read_text())
    await editor.request("_galley/recipes/schedule", name="job", cron="@daily", cwd=str(project))
    put(home.path / "recipes/job.yaml", recipe.read_text() + "retry: {checks: [{command: touch changed}]}")
    with pytest.raises(Refused, match="not as it was scheduled"):
        await editor.request("_galley/recipes/schedule", name="job", cron="@hourly")


async def test_a_misspelt_limit_is_refused(editor, recipe):
    with pytest.raises(Refused, match="max_cost"):
        await create(editor, max_cost=1)


@pytest.mark.slow
async def test_galley_ends_if_its_editor_leaves_as_a_run_starts(home, project, recipe, model):
    model.replies(stall())
    async with spawned(project) as editor:
        await editor.initialize()
        await create(editor)
        reply = ask(editor, "run-now")
        await editor.end_input()
        await asyncio.gather(reply, return_exceptions=True)
        assert await asyncio.wait_for(editor.process.wait(), 30) == 0
    statuses = [run.status for run in store.Store(home.path).current("job").runs]
    assert statuses in (["cancelled"], ["interrupted"]) or not (statuses or model.requests)  # It may not have begun.


async def test_terms_without_a_time_change_a_recipes_schedule_and_null_clears_one(editor, recipe, project):
    def schedule(**params):
        return editor.request("_galley/recipes/schedule", name="job", **params)

    await editor.request("_galley/recipes/save", name="job", text=recipe.read_text())
    with pytest.raises(Refused, match="Give a cron"):
        await schedule(maxCost=1)
    await schedule(cron="@daily", cwd=str(project), model="mock/m")
    changed = (await schedule(maxCost=1))["schedule"]
    assert (changed["cron"], changed["model"], changed["maxCost"]) == ("0 0 * * *", "mock/m", 1)
    cleared = (await ask(editor, "update", model=None, maxCost=None, mode=None))["schedule"]
    assert (cleared["model"], cleared["maxCost"], cleared["mode"]) == (None, None, "ask")
