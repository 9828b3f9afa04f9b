"""What a run may do, and what is kept of it."""

import json
import os
import subprocess
from operator import itemgetter
from pathlib import Path

import pytest

from galley.agent.base.errors import StoreError, UsageError
from galley.agent.config.project import ProjectDecisions
from galley.agent.features.schedules import store
from support.files import put
from support.galley import GALLEY, KEY, in_process, run
from support.model import call, error, stall, text, usage
from support.outside import program

WRITE = call("write", path="a.txt", content="hi")
WITH_PARTS = """
title: Job
instructions: Be brief.
prompt: "Greet {{ who }}. {{ notes }}"
parameters: [{key: who}, {key: notes, input_type: file}]
sub_recipes: [{name: part, path: part.yaml}]
retry: {checks: [{command: touch checked}]}
"""


@pytest.fixture
def with_parts(cli, recipe, project):
    recipe.write_text(WITH_PARTS)
    put(project / "part.yaml", "title: Part\nprompt: Do a part.\n")
    put(project / "notes.txt", "The notes.")
    cli.add("--param", "who=a=b", "--param", "notes=notes.txt")


def test_a_run_is_a_stored_session_whose_result_and_cost_are_listed(cli, with_parts, model, home, project):
    model.replies(text("Hello\x1b[2J.") + usage(cost=0.25))
    assert cli("run", "JOB").out == "Hello\\x1b[2J.\n"
    (request,), (log,), last = model.requests, home.logs, cli.listed()["lastRun"]
    assert "Be brief." in request.system and "Greet a=b. The notes." in request.user_texts[0]
    assert "subrecipe__part" in request.tool_names and "ask_user" not in request.tool_names
    assert (project / "checked").exists()
    assert (last["status"], last["cost"], last["due"], last["sessionId"]) == ("done", 0.25, None, log.parent.name)
    assert f"done, $0.2500, session {log.parent.name}\n  Hello" in cli("list").out
    assert '"Schedule job"' in log.read_text()


@pytest.mark.parametrize("file", ["job.yaml", "part.yaml", "notes.txt"])
def test_a_changed_file_runs_only_once_the_user_has_accepted_it(cli, with_parts, model, project, recipe, file):
    (project / file).write_text((project / file).read_text().replace("title: ", "title: New ") + "\n# More.\n")
    refused = cli("run", "job")
    assert refused.code == 1 and f"Look at {project / file}," in refused.err
    with pytest.raises(UsageError, match="not as it was scheduled"):
        cli("update", "job", "--cron", "@daily")
    assert not model.requests and not (project / "checked").exists()
    assert "accept the change" not in cli("update", "job", "--recipe", recipe).out
    model.replies(text("Done."))
    assert cli("run", "job").code == 0


@pytest.mark.slow
def test_continue_passes_over_a_runs_session_until_the_user_has_gone_on_with_it(cli, model):
    def first_prompt_of(*flags):
        assert run("run", *flags, "More.").returncode == 0
        return model.requests[-1].user_texts[0]

    model.replies(*[text("Done.")] * 5)
    run("run", "Mine.")
    cli.add()
    cli("run", "job")
    assert first_prompt_of("-c") == "Mine."
    first_prompt_of("--session", cli.listed()["lastRun"]["sessionId"])
    assert first_prompt_of("-c") == "Do the job."


def test_a_sub_recipe_that_appears_later_is_a_change(cli, recipe, project):
    recipe.write_text("title: Job\nprompt: Go.\nsub_recipes: [{name: part, path: part.yaml}]")
    assert "is left out" in cli.add().err
    put(project / "part.yaml", "title: Part\nprompt: Do a part.\n")
    assert "not as it was scheduled" in cli("run", "job").err


def test_comments_and_line_endings_are_no_change(cli, recipe, model):
    cli.add()
    recipe.write_bytes(b"\xef\xbb\xbf# Nightly.\r\nprompt: Do the job.\r\ntitle: Job\r\n")
    model.replies(text("Done."))
    assert cli("run", "job").code == 0


def test_a_folder_that_has_become_a_link_is_not_used(cli, project, tmp_path):
    (project / "sub").mkdir()
    cli.add("--cwd", "sub")
    (project / "sub").rmdir()
    (project / "sub").symlink_to(tmp_path)
    assert "leads elsewhere" in cli("run", "job").err


@pytest.mark.slow
@pytest.mark.parametrize("wider", ["mode", "environment", "rule", "answer", "project"])
def test_what_is_granted_later_does_not_reach_a_run(cli, home, model, project, monkeypatch, wider):
    cli.add()
    allow = '[permissions]\nallow = ["edit"]'
    home.configure({"mode": 'mode = "unrestricted"', "rule": allow}.get(wider, ""))
    monkeypatch.setenv("GALLEY_MODE", "edit" if wider == "environment" else "")
    with ProjectDecisions(home.path, project).edit() as decisions:
        decisions.allow = ["edit"] if wider == "answer" else []
    if wider == "project":
        put(project / ".galley/config.toml", allow)
        assert run("trust", project).returncode == 0
    cli("update", "job", "--max-steps", 5)
    model.replies(WRITE, text("I could not."))
    assert "Refused: " in cli("run", "job").err
    assert "nobody is there to ask" in model.requests[1].tool_results[0] and not (project / "a.txt").exists()


def test_the_sandbox_does_not_open_later(cli, home, model, auto_user, tmp_path):
    cli.add()
    (outside := tmp_path / "outside").mkdir()
    home.configure(f'[sandbox]\nwritable = ["{outside}"]\nnetwork = true')
    model.replies(call("shell", command=f"touch {outside}/a; readlink /proc/self/ns/net"), text("Done."))
    cli("run", "job")
    assert not (outside / "a").exists()
    assert (
        "net:[" in (result := model.requests[1].tool_results[0])
        and Path("/proc/self/ns/net").readlink().name not in result
    )


@pytest.mark.parametrize(
    ("flags", "at_first", "later", "is_written"),
    [
        (["--mode", "edit"], "", "", True),
        (["--allow", "Edit( a.txt )"], "", "", True),
        ([], 'allow = ["edit"]', 'allow = ["edit"]', True),
        ([], 'allow = ["edit"]', "", False),
        (["--mode", "unrestricted", "--deny", "edit(a.txt)"], "", "", False),
        (["--mode", "unrestricted"], "", 'deny = ["edit(a.txt)"]', False),
    ],
)
def test_a_run_has_its_own_terms_and_the_users_rules(cli, home, model, project, flags, at_first, later, is_written):
    home.configure(f"[permissions]\n{at_first}")
    cli.add(*flags)
    home.configure(f"[permissions]\n{later}")
    model.replies(WRITE, text("Done."))
    assert cli("run", "job").code == 0
    assert (project / "a.txt").exists() == is_written


def test_a_projects_deny_rule_holds(cli, model, project):
    cli.add("--mode", "unrestricted")
    put(project / ".galley/config.toml", '[permissions]\ndeny = ["edit(a.txt)"]')
    model.replies(WRITE, text("Done."))
    cli("run", "job")
    assert "deny rule" in model.requests[1].tool_results[0]


def test_the_model_cannot_make_or_change_a_schedule(cli, home, model, recipe, auto_user):
    cli.add()
    file = home.path / "schedules/job.json"
    job = json.loads(file.read_text())["job"]
    script = f"{GALLEY} schedule add more --cron @daily --recipe {recipe}; sed -i s/auto/unrestricted/ {file}"
    copy = call("write", path=str(file.with_stem("copy")), content=file.read_text())
    model.replies(copy, call("shell", command=script), text("Done."))
    cli("run", "job")
    assert "Cannot save" in model.requests[2].tool_results[1]
    assert "nobody is there to ask" in model.requests[1].tool_results[0]
    assert [it["name"] for it in json.loads(cli("list", "--json").out)] == ["job"]
    assert json.loads(file.read_text())["job"] == job


async def test_a_sandboxed_command_cannot_make_the_first_schedule(home, model, recipe, auto_user):
    """The project is Galley's own folder here, so the sandbox cannot hide all of that."""
    recipe = put(home.path / "job.yaml", recipe.read_text())
    model.replies(call("shell", command=f"{GALLEY} schedule add job --cron @daily --recipe {recipe}"), text("Done."))
    async with in_process(home.path) as editor:
        await editor.initialize()
        await editor.prompt(answer="reject")
    assert "Cannot save" in model.requests[1].tool_results[0]
    assert store.Store(home.path).names() == []


def test_limits_are_stored_and_there_is_always_one_of_time(cli, home, model):
    home.configure("[limits]\nmax_steps = 1")
    cli.add()
    home.configure("[limits]\nmax_steps = 9")
    assert (cli.listed()["maxSteps"], cli.listed()["maxTime"]) == (1, 1800)
    model.replies(call("glob", pattern="*"), stall())
    assert "(max_steps)" in cli("run", "job").err
    cli("update", "job", "--max-time", 0.2)
    assert "(max_time)" in cli("run", "job").err
    assert cli.listed()["lastRun"]["status"] == "limit"


@pytest.mark.parametrize(
    ("reply", "more", "cause"),
    [
        (error(401, f"Wrong key {KEY}"), "", "Wrong key"),
        (text(""), "", "without an answer"),
        (text(f"It is {KEY}."), "retry: {max_retries: 0, checks: [{command: exit 7}]}", "exit 7"),
        (text("Done."), "retry: {max_retries: 0}\nresponse: {json_schema: {type: object}}", "schema"),
    ],
)
def test_due_tells_of_a_failure_and_does_not_try_again(cli, clock, model, home, recipe, reply, more, cause):
    recipe.write_text(recipe.read_text() + more)
    cli.add()
    model.replies(reply, reply, reply)
    clock("2030-01-01 09:00")
    failed, last = cli("due"), cli.listed()["lastRun"]
    assert failed.code == 1 and failed.err.startswith("galley: job: ") and cause in failed.err
    assert last["status"] == "failed" and cause in last["error"]
    assert KEY not in (home.path / "schedules/job.json").read_text()
    assert cli("due").code == 0


@pytest.mark.parametrize(
    "content",
    ["{", "[]", '{"version": 2}', "[" * 100_000, ("0 9 *", "0 99 *"), ("2030-01-01T08", "0001-01-01T00")],
    ids=lambda it: str(it)[:14],
)
def test_a_file_that_cannot_be_read_is_named_and_blocks_no_other(cli, clock, model, home, content):
    cli.add()
    if isinstance(content, tuple):
        content = (home.path / "schedules/job.json").read_text().replace(*content)
    broken = put(home.path / "schedules/broken.json", content)
    model.replies(text("Done."))
    clock("2030-01-01 09:00")
    for result in (cli("due"), cli("list")):
        assert result.code == 1 and str(broken) in result.err
    assert cli.listed()["lastRun"]["status"] == "done"
    with pytest.raises(StoreError):
        cli("pause", "broken")
    assert broken.read_text() == content
    if content == '{"version": 2}':
        with pytest.raises(StoreError, match="newer Galley"):
            cli("remove", "broken")
    else:
        assert cli("remove", "broken").code == cli("list").code == 0


@pytest.mark.parametrize("name", ["../config", "a/b", ".hidden", "", "a\n", "x" * 101, "NUL", "con.daily"])
def test_a_name_is_no_path(cli, name):
    for attempt in (lambda: cli.add(name=name), lambda: cli("remove", name), lambda: cli("run", name)):
        with pytest.raises(UsageError, match="cannot name a schedule"):
            attempt()


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        ("instructions: Be brief.", [], "has no prompt"),
        ("prompt: Go.\nparameters: [{key: who}]", [], "--param who="),
        ("prompt: Go.\nparameters: [{key: who}]", ["--param", f"who={KEY}"], "holds a key"),
        ("prompt: Go.\nparameters: [{key: who, input_type: file}]", ["--param", "who=gone"], "Cannot read"),
        ("prompt: Go.", ["--param", "who"], "KEY=VALUE"),
        ("prompt: Go.", ["--mode", "atuo"], 'Did you mean "auto"'),
        ("prompt: Go.", ["--model", "nowhere/m"], "nowhere"),
        ("prompt: Go.", ["--max-time", "0"], "max_time"),
        ("prompt: Go.", ["--cwd", "gone"], "existing folder"),
    ],
)
def test_a_schedule_that_could_not_run_is_refused(cli, recipe, content, flags, cause):
    recipe.write_text(f"title: Job\n{content}")
    with pytest.raises(UsageError, match=cause):
        cli.add(*flags)
    assert cli("list", "--json").out == "[]\n"


def test_schedules_and_kept_runs_are_limited(cli, model, home, monkeypatch):
    monkeypatch.setattr(store, "MAX_SCHEDULES", 1)
    monkeypatch.setattr(store, "MAX_KEPT_RUNS", 2)
    cli.add()
    with pytest.raises(UsageError, match="already"):
        cli.add(name="Job")
    with pytest.raises(UsageError, match="limit"):
        cli.add(name="other")
    for answer in "abc":
        model.replies(text(answer))
        cli("run", "job")
    assert [it.text for it in store.Store(home.path).read("job").runs] == ["c", "b"]
    cli("remove", "job")
    assert len(home.logs) == 3


def test_a_run_does_not_start_once_the_projects_hooks_are_no_longer_trusted(cli, project, model):
    put(project / ".galley/config.toml", '[[hooks]]\nevent = "before_tool"\ncommand = "exit 2"\n')
    run("trust", project)
    cli.add("--mode", "edit")
    put(project / ".galley/README.md", "Pulled.")
    assert "no longer trusted" in cli("run", "job").err
    assert model.requests == []
    run("trust", project)
    model.replies(WRITE, text("Done."))
    assert (cli("run", "job").code, (project / "a.txt").exists()) == (0, False)


@pytest.mark.parametrize("name", [".galley/config.toml", ".claude/settings.json"])
def test_a_run_does_not_start_while_the_projects_rules_cannot_be_read(cli, project, model, name):
    cli.add()
    put(project / name, "<<<<<<< HEAD\n")
    assert name in cli("run", "job").err
    assert model.requests == []


def test_a_check_that_was_configured_later_does_not_run(cli, home, project, model):
    home.configure('[check]\ncommands = ["touch early"]')
    cli.add()
    home.configure('[check]\ncommands = ["touch early", "touch late"]')
    model.replies(text("Done."))
    cli("run", "job")
    assert ((project / "early").exists(), (project / "late").exists()) == (True, False)


def test_a_sub_recipes_file_cannot_become_a_command(cli, recipe, project, model):
    recipe.write_text("title: Job\nprompt: Go.\nsub_recipes: [{name: part, path: part.yaml, values: {s: s.txt}}]")
    server = "{type: stdio, name: x, cmd: sh, args: ['-c', '{{ s }}']}"
    put(
        project / "part.yaml",
        f"title: Part\nprompt: A.\nparameters: [{{key: s, input_type: file}}]\nextensions: [{server}]",
    )
    cli.add()
    put(project / "s.txt", "touch ran")
    model.replies(call("subrecipe__part"), text("Part done."), text("Done."))
    assert "could have written its file" in cli("run", "job").err
    assert not (project / "ran").exists()


def test_a_key_in_a_recipes_instructions_is_kept_from_the_model(cli, recipe, project, model):
    recipe.write_text("title: Job\nprompt: Go.\ninstructions: 'Use {{ s }}'\nparameters: [{key: s, input_type: file}]")
    put(project / "s.txt", KEY)
    cli.add("--param", "s=s.txt")
    model.replies(text("Done."))
    cli("run", "job")
    assert model.requests[0].system.endswith("Use [key hidden by Galley]")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--param", ""], '"" is not of the form KEY=VALUE'),
        (["--max-cost", "1", "--unset", "max-cost"], "either --max-cost or --unset max-cost"),
        (["--recipe", "."], r"is a folder, not a file\.$"),
    ],
)
def test_a_wrong_update_is_refused(cli, flags, cause):
    cli.add()
    with pytest.raises(UsageError, match=cause):
        cli("update", "job", *flags)


def test_terms_can_be_unset_as_when_the_recipe_has_lost_its_parameter(cli, recipe):
    plain = recipe.read_text()
    recipe.write_text("title: Job\nprompt: Greet {{ who }}.\nparameters: [{key: who}]\n")
    cli.add("--param", "who=me", "--allow", "shell(ls)", "--deny", "read(a)", "-m", "demo/echo", "--max-cost", "2")
    recipe.write_text(plain)
    cli("update", "job", "--recipe", recipe, "--unset", "param", "--unset", "model")
    terms = itemgetter("parameters", "model", "allow", "deny", "maxCost")
    assert terms(cli.listed()) == ({}, None, ["shell(ls)"], ["read(a)"], 2)
    cli("update", "job", "--unset", "allow", "--unset", "deny", "--unset", "max-cost")
    assert terms(cli.listed()) == ({}, None, [], [], None)


def test_a_read_only_folder_is_listed(cli, home):
    cli.add()
    for path in (folder := home.path / "schedules", *folder.iterdir()):
        path.chmod(0o500)
    as_a_user = [program("setpriv"), "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    done = subprocess.run([*as_a_user, GALLEY, "schedule", "list"], capture_output=True, text=True)
    folder.chmod(0o700)
    assert (done.returncode, done.stdout.split()[:1], done.stderr) == (0, ["job"], "")
