"""Protected paths that appear while a background job runs, or after a kill."""

import asyncio
import errno
import os

import pytest

from support.files import put
from support.galley import run, spawned
from support.model import call, text
from support.processes import until
from support.protected_paths import WAIT, job, job_status, names_in_trash
from support.undo import contents, say, shell, trashed, work

pytestmark = pytest.mark.usefixtures("auto_user")


@pytest.mark.parametrize("has_watches", [True, False])
@pytest.mark.parametrize("path", [".envrc", "new/deep/.zed/tasks.json", "repository/.git/hooks/pre-push"])
async def test_a_job_that_creates_a_protected_path_is_stopped(
    editor, home, model, project, monkeypatch, path, has_watches
):
    def refuse(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    has_watches or monkeypatch.setattr("asyncinotify.Inotify.add_watch", refuse)
    first = "git init -q --template= repository; mkdir repository/.git/hooks; " * (".git" in path)
    await work(
        editor, model, job(f"{first}{WAIT}; while :; do mkdir -p $(dirname {path}); touch {path}; sleep 0.01; done")
    )
    await asyncio.sleep(0.2)
    put(project / "go", "")
    status = await job_status(editor, model, wait=20)
    assert ("Job 1 was stopped" in status, "because a protected path appeared" in status) == (True, True)
    assert (names_in_trash(home), (project / path).exists()) == ([path], False)
    assert "The background job `" in editor.seen().text


async def test_a_sandboxed_command_does_not_cover_for_a_job(editor, model, project):
    await work(editor, model, job(f"{WAIT}; while :; do : > .envrc; done"), "touch go; until [ -e .envrc ]; do :; done")
    assert "Job 1 was stopped" in await job_status(editor, model, wait=20)
    assert not (project / ".envrc").exists()


async def test_a_job_is_not_blamed_for_what_the_user_has_allowed(editor, home, model, project):
    shell(
        project, "git init; git commit --allow-empty -m A; git switch -c x; touch .mcp.json; git add .; git commit -m X"
    )
    shell(project, "git switch main")
    await work(editor, model, "touch .pre-commit-config.yaml", job("sleep 60"))
    [entry] = home.path.glob("trash/*")
    await asyncio.to_thread(run, "trash", "restore", entry.name)
    outside = call("shell", command="mkdir .zed; sleep 0.3; touch .zed/a", outside_sandbox=True)
    await work(editor, model, call("write", path=".vscode/a", content=""), outside, "git switch x")
    assert "Job 1 is running" in await job_status(editor, model, wait=0.5)
    await work(editor, model, call("job", action="stop", id=1))
    assert trashed(home) == []


async def test_an_approved_path_stays_when_its_folder_is_renamed_during_a_job(editor, home, model, project):
    (project / "web").mkdir()
    await work(editor, model, job("sleep 60"), call("write", path="web/.envrc", content="mine"), "mv web app")
    assert "Job 1 is running" in await job_status(editor, model, wait=0.5)
    await work(editor, model, call("job", action="stop", id=1))
    assert (trashed(home), [*contents(project)]) == ([], ["app/.envrc"])


async def test_an_approved_file_in_a_new_repository_does_not_cover_its_hooks(editor, home, model, project):
    plant = job(f"git init -q sub; touch made; {WAIT}; touch sub/.git/hooks/pre-push; sleep 60")
    await work(editor, model, plant, "until [ -e made ]; do sleep 0.01; done")
    await work(editor, model, call("write", path="sub/.git/notes", content=""), "touch go")
    assert "Job 1 was stopped" in await job_status(editor, model, wait=20)
    assert "sub/.git/hooks/pre-push" in names_in_trash(home)


@pytest.mark.parametrize(
    ("line", "moved"),
    [
        ("true", []),
        ("mkdir other; cp tree/.git other", ["other/.git"]),
        ("ln tree/.git other-name", ["tree/.git"]),
        ("mkdir own; echo $PWD/tree/.git > own/gitdir; echo gitdir: $PWD/own > tree/.git", ["tree/.git"]),
    ],
)
async def test_a_worktree_that_the_user_adds_during_a_command_stays(editor, home, model, project, line, moved):
    shell(project, "git init; git commit --allow-empty -m A")
    running = asyncio.create_task(work(editor, model, f"touch waiting; {WAIT}; {line}"))
    await until((project / "waiting").exists)
    shell(project, "git worktree add tree; touch go")
    await running
    assert names_in_trash(home) == moved


async def test_a_job_is_not_blamed_for_an_undo_or_another_command(editor, home, model, project):
    put(project / "a/.envrc", "mine")
    await work(editor, model, call("shell", command="rm a/.envrc", outside_sandbox=True), job("sleep 60"))
    await say(editor, "/undo")
    await work(editor, model, "mkdir .zed; sleep 0.3; touch .zed/a")
    assert "Job 1 is running" in await job_status(editor, model, wait=0.5)
    assert (names_in_trash(home), (project / "a/.envrc").read_text()) == ([".zed/a"], "mine")


async def test_a_job_in_a_subfolder_hides_nothing_of_the_project(editor, home, model, project):
    shell(
        project, "git init; mkdir -p .galley apps/web; echo '*.log' > .gitignore; touch apps/web/a.log apps/web/secret"
    )
    put(project / ".galley/config.toml", '[permissions]\ndeny = ["read(secret)"]')
    await editor.new_session(project / "apps/web")
    await work(editor, model, job("sleep 60"))
    await editor.new_session(project / "apps/web")
    turn = await work(editor, model, call("read", path="secret"), call("glob", pattern="*.log"))
    assert [it.status for it in turn.cards] == ["failed", "completed"]
    assert "No files match" in model.requests[-1].tool_results[-1]


@pytest.mark.parametrize("is_long_ago", [False, True])
async def test_the_next_session_finishes_after_a_kill(editor, home, model, project, is_long_ago):
    put(project / ".vscode/mine", "mine")
    model.replies(call("shell", command="touch .envrc; sleep 60"), text("Hello."))
    async with spawned(project) as victim:
        await victim.new_session()
        running = victim.begin()
        await until((project / ".envrc").exists)
        await editor.new_session()
        victim.process.kill()
        await asyncio.gather(running, victim.process.wait(), return_exceptions=True)
    [record] = home.path.glob("sandbox/*.json")
    is_long_ago and os.utime(record, (0, 0))  # So the file is newer than the kill, and may be the user's.
    await editor.new_session(put(project.parent / "other/a", "").parent)
    assert trashed(home) == []
    await editor.new_session()
    assert ("while a command ran" in (await editor.prompt()).text) != is_long_ago
    assert (names_in_trash(home), [*home.path.glob("sandbox/*")]) == ([] if is_long_ago else [".envrc"], [])


async def test_a_record_of_a_later_version_is_left_for_that_version(editor, home):
    record = put(home.path / "commands/a.json", '{"version": 2}')
    await editor.new_session()
    assert record.exists()
