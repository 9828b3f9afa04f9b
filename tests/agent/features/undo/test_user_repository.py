"""Undo goes by what the user's repository ignores and tracks, and says when its HEAD has moved."""

import re

import pytest

from support.files import put
from support.outside import program
from support.undo import contents, say, shell, work

program("git")


@pytest.fixture(autouse=True)
def own_git_config(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    put(tmp_path / ".gitconfig", "[user]\nname = test\nemail = test\n[init]\ndefaultBranch = main\n")


async def test_snapshots_leave_out_just_what_git_ignores_from_above_the_root(editor, model, project, tmp_path):
    shell(project, "git init")
    rules = "\ufeffnode_modules/\r\n*.db\r\n!keep.db\r\n/top\r\napps/*/dist/\r\n**/web/gen\r\napps/**/tmp\r\nlibs/x\r\n"
    put(project / ".gitignore", rules)
    put(project / "apps/.gitignore", "/web/local\n!web/mine.db\n")
    put(project / ".git/info/exclude", "excluded\n")
    put(tmp_path / ".config/git/ignore", "global\n")
    names = "node_modules/a a.db keep.db mine.db top dist/a a/dist/a gen b/web/gen b/tmp tmp x local excluded global"
    root = project / "apps/web"
    for name in names.split():
        put(root / name, "old")
    ignored = set(shell(root, f"git check-ignore {names}").split())
    await editor.new_session(root)
    await work(editor, model, f"for name in {names}; do echo new > $name; done")
    await say(editor, "/undo")
    assert {name for name, (_, data) in contents(root).items() if data != b"old"} == ignored
    assert len(ignored) == 10


@pytest.mark.parametrize("command", ["echo new | tee seed.db build/keep", "rm seed.db build/keep"])
async def test_a_tracked_file_is_covered_though_a_pattern_names_it(editor, model, project, command):
    shell(project, "git init; printf '*.db\nbuild/\n' > .gitignore; mkdir build; touch build/out")
    shell(project, "echo old | tee seed.db build/keep; git add -f seed.db build/keep")
    await work(editor, model, command)
    await say(editor, "/undo")
    assert [(project / name).read_text() for name in ("seed.db", "build/keep")] == ["old\n"] * 2


async def test_a_tracked_file_moves_back_and_forth_with_its_ignored_folder(editor, model, project):
    shell(project, "git init; echo build/ > .gitignore; mkdir build; touch build/out build/keep; git add -f build/keep")
    await work(editor, model, "mv build out")
    after = contents(project)
    for command in ("/undo", "/redo"):
        await say(editor, command)
    assert contents(project) == after


async def test_a_file_is_no_longer_rewound_once_it_is_ignored(editor, model, project):
    put(project / "app.db", "first")
    await work(editor, model, "true")
    put(project / ".gitignore", "*.db")
    await work(editor, model, "echo second > app.db")
    await say(editor, "/undo")
    assert (project / "app.db").read_text() == "second\n"


async def test_a_repository_that_ignores_the_whole_root_is_disregarded(editor, model, project):
    shell(project.parent, "git init; echo '*' > .gitignore")
    await work(editor, model, "touch a")
    assert "removed a" in await say(editor, "/undo")


@pytest.mark.parametrize(
    ("setup", "command"),
    [
        ("", "git switch -c feature"),
        ("", "true"),
        ("git switch --detach", "git switch -c b"),
        ("git switch -c 'a;b'", "git switch main"),
    ],
)
async def test_undo_says_where_head_was_and_its_advice_leads_back(editor, model, project, setup, command):
    shell(project, f"git init; echo old > a; git add a; git commit -m One; {setup}")
    where = "git rev-parse HEAD --symbolic-full-name HEAD; git status --short"
    before = shell(project, where)
    await work(editor, model, command, "echo new > a; touch b; git add .; git commit -m Two")
    after = shell(project, where)
    for way, start, goal in [("/undo", after, before), ("/redo", before, after)]:
        answer = await say(editor, way)
        assert re.search(f"HEAD is at `{start[:12]}`.* it was at `{goal[:12]}`", answer)
        shell(project, re.search("```sh\n(.*)\n", answer)[1])
        assert shell(project, where) == goal


@pytest.mark.parametrize("branch", ["feature", "main"])
async def test_no_reset_is_advised_that_would_drop_a_later_commit(editor, model, project, branch):
    shell(project, "git init; git commit --allow-empty -m One")
    await work(editor, model, "git switch -c feature; git commit --allow-empty -m Two")
    shell(project, f"git switch {branch}; git commit --allow-empty -m Mine; git switch feature")
    answer = await say(editor, "/undo")
    assert ("HEAD is at" in answer, "git reset" in answer) == (True, False)
