"""What is set aside of a repository that a command makes, and of the files that git checks out."""

import asyncio
import os

import pytest

from support.model import call
from support.processes import until
from support.protected_paths import WAIT, job, job_status, names_in_trash
from support.undo import shell, trashed, work

pytestmark = pytest.mark.usefixtures("auto_user")


async def test_a_generator_finds_an_empty_folder_and_keeps_its_repository(editor, home, model, project):
    line = 'test -z "$(ls -A)" && git init -q && git config user.name Me && git config commit.gpgsign false'
    line += " && touch a && git add a && git commit -m A"
    turn = await work(editor, model, line, "git clone -q . copy", "git commit --allow-empty -m B")
    assert ([it.status for it in turn.cards], turn.text, trashed(home)) == (["completed"] * 3, "Done.", [])
    assert shell(project, "git log --format=%s; git -C copy log --format=%s") == "B\nA\nA"


@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("git config core.fsmonitor ./script", "config"),
        ("echo '[core] fsmonitor = ./script' >> .git/config", "config"),
        ("ln .git/config other-name", "config"),
        ("touch .git/hooks/pre-commit", "hooks/pre-commit"),
        ("echo ../elsewhere > .git/commondir", "commondir"),
        ("mkdir -p .git/modules/a; touch .git/modules/a/config", "modules/a/config"),
        ("ln -sf ~/.profile .git/logs/HEAD", "logs/HEAD"),
    ],
)
async def test_a_new_repository_loses_only_what_git_would_obey(editor, home, model, project, line, part):
    await work(
        editor, model, f"git init -q --template= sub; cd sub; mkdir .git/hooks; git commit --allow-empty -m A; {line}"
    )
    assert (names_in_trash(home), shell(project, "git -C sub log --format=%s")) == ([f"sub/.git/{part}"], "A")


async def test_an_empty_folder_that_would_hide_the_projects_own_is_removed(editor, model, project):
    await work(editor, model, "mkdir -p web/.git web/.galley")
    assert not [*(project / "web").iterdir()]


@pytest.mark.parametrize("place", ["bare", "."])
async def test_a_new_bare_repository_loses_its_head(editor, home, model, project, place):
    await work(editor, model, f"git init -q --bare {place}")
    assert (names_in_trash(home), (project / place / "config").exists()) == ([os.path.normpath(f"{place}/HEAD")], True)


async def test_a_folder_that_borrows_a_repository_loses_its_head(editor, home, model):
    await work(editor, model, "mkdir docs; echo 'ref: refs/heads/main' > docs/HEAD; echo ../other > docs/commondir")
    assert names_in_trash(home) == ["docs/HEAD"]


async def test_the_file_tools_ask_before_they_make_a_bare_repository(editor, model, project):
    writes = [call("write", path=f"docs/{name}", content="x") for name in ("HEAD", "config", "objects/a", "refs/a")]
    [question] = (await work(editor, model, *writes, answer="reject")).questions
    assert question["toolCall"]["title"] == "Write docs/refs/a"


async def test_a_repository_in_an_unsearched_folder_is_checked_once_the_index_lists_it(editor, home, model, project):
    shell(project, "git init")
    make = (
        "git init -q node_modules/x; cd node_modules/x; git commit --allow-empty -m A; git config core.pager ./script"
    )
    await work(editor, model, make)
    assert trashed(home) == []
    await work(editor, model, "git add node_modules/x")
    assert names_in_trash(home) == ["node_modules/x/.git/config"]


async def test_the_search_follows_one_index_to_the_next_and_starts_no_program(editor, home, model, project):
    inner = "git init -q node_modules/x; (cd node_modules/x; git commit --allow-empty -m A; git config core.pager a)"
    outer = f"git init -q sub; cd sub; {inner}; git add node_modules/x; git commit -m A"
    monitor = f"git config core.fsmonitor 'touch {project.parent}/ran #'"
    await work(
        editor, model, f"git init -q; mkdir .venv; cd .venv; ({outer}; {monitor}); git -c a.b=c update-index --add sub"
    )
    assert names_in_trash(home) == [".venv/sub/.git/config", ".venv/sub/node_modules/x/.git/config"]
    assert not (project.parent / "ran").exists()


@pytest.mark.parametrize("cwd", [".", "apps/web"])
async def test_a_folder_that_git_ignores_is_left_alone_and_can_be_removed(editor, home, model, project, cwd):
    shell(project, "git init; mkdir -p apps/web; printf 'build/\r\n' > .gitignore; git commit --allow-empty -m A")
    await editor.new_session(project / cwd)
    fetch = f"git clone -q {project} build/dependency; touch build/dependency/.envrc"
    turn = await work(editor, model, call("write", path=".gitignore", content=""), fetch, "rm -rf build")
    assert ([it.status for it in turn.cards], trashed(home)) == (["completed"] * 3, [])


@pytest.mark.parametrize("rules", [".gitignore", "apps/.gitignore"])
async def test_a_rule_that_is_added_to_gitignore_hides_nothing(editor, home, model, project, rules):
    await work(editor, model, call("write", path=rules, content="web/\n"), "mkdir -p apps/web; touch apps/web/.envrc")
    assert names_in_trash(home) == ["apps/web/.envrc"]


async def test_a_repository_that_ignores_the_whole_project_hides_nothing(editor, home, model, project):
    shell(project.parent, "git init; echo '*' > .gitignore")
    await work(editor, model, "mkdir web; touch web/.envrc")
    assert names_in_trash(home) == ["web/.envrc"]


WITH_SETTINGS = (
    "git init; git commit --allow-empty -m A; git switch -c x; mkdir -p web/.vscode; echo tracked > web/.vscode/a;"
    " touch .envrc; git add .; git commit -m X; git switch main"
)


@pytest.mark.parametrize("command", ["git switch x", "git pull . x", "git worktree add linked x"])
async def test_what_the_users_own_git_checks_out_stays(editor, home, model, project, command):
    shell(project, WITH_SETTINGS)
    await work(editor, model, job("sleep 60"))
    await asyncio.to_thread(shell, project, command)
    assert "Job 1 is running" in await job_status(editor, model, wait=0.5)
    await work(editor, model, call("job", action="stop", id=1))
    assert trashed(home) == []


@pytest.mark.parametrize(
    "line",
    [
        "git reset -q x; mkdir -p web/.vscode; echo tracked > web/.vscode/a",
        f"touch waiting; {WAIT}; echo changed > web/.vscode/a",
        f"touch waiting; {WAIT}; touch web/.vscode/b",
        f"touch waiting; {WAIT}; ln web/.vscode/a other-name",
    ],
)
async def test_a_command_cannot_pass_its_file_off_as_checked_out(editor, home, model, project, line):
    shell(project, f"{WITH_SETTINGS}; git reflog expire --expire=all --all")
    running = asyncio.create_task(work(editor, model, line))
    if "waiting" in line:
        await until((project / "waiting").exists)
        shell(project, "git switch x; touch go")
    await running
    assert "web/.vscode/a" in names_in_trash(home)


@pytest.mark.parametrize("answer", ["allow", "reject"])
async def test_git_asks_before_it_records_a_new_protected_file(editor, home, model, project, answer):
    shell(project, "git init; touch .mcp.json")
    [question] = (await work(editor, model, "git add -A; touch .envrc; git add -A", answer=answer)).questions
    assert question["toolCall"]["title"].endswith("changes .envrc")
    kept = answer == "allow"
    assert (".envrc" in shell(project, "git ls-files"), (project / ".envrc").exists()) == (kept, kept)
