"""What a command's checkpoint holds, and how much room checkpoints take."""

import json
import os
import random
import re
import shutil
import stat

import pytest

from galley.agent.features.undo import retention, snapshots
from galley.agent.features.undo.storage import size_of
from support.files import put
from support.galley import in_process
from support.model import call
from support.outside import program
from support.processes import until
from support.undo import contents, say, shell, work

program("git")


def noise(size):
    """Lines that do not compress to less than half."""
    return random.Random(0).randbytes(size // 2).hex("\n", 32) + "\n"


@pytest.mark.parametrize(
    ("setup", "script"),
    [
        (r"echo '* text eol=lf ident' > .gitattributes; printf 'a\r\n$Id: x $\r\n' > a", "echo b > a"),
        ("echo a > a; echo b > b; chmod 600 a; chmod 750 b", "rm a b"),
        ("echo a > a; echo b > b; chmod +x b", "chmod +x a; chmod -x b"),
        ("echo a > a; ln -s a link; ln -s none broken", "rm a link; ln -sf a broken; ln -s none a; echo b > link"),
        (r"touch -- $'new\nline' ':(glob)*' -rf 'é \"' $'\xff'", "rm -- *; touch '[x]'"),
        (r"echo a > ':(glob)*'; echo a > $'\xff'", r"echo b >> ':(glob)*'; echo b >> $'\xff'"),
        ("mkdir d; echo a > d/a; echo f > f", "rm -r d f; echo d > d; mkdir -p f/g; echo h > f/g/h"),
        ("mkdir d e; echo a > d/a; echo e > e/a", "rm -r d; ln -s e d"),
        ("mkdir d; echo a > d/a", "mv d/a x; rmdir d; mv x d"),
        ("echo a > a; chmod 600 a", "cat a > b; rm a"),
        ("git init n; git init n/m; git init empty; echo a > n/a; echo b > n/m/b", "echo c > n/a; mv n/m/b empty"),
        ("echo a > a", "rm a; mkdir a"),
        ("", "mkdir new; echo a > new/a"),
        ("mkdir many; for n in $(seq 300); do echo $n > many/$n; done; touch many/empty", "rm many/2? many/empty"),
    ],
)
async def test_a_command_is_taken_back_and_made_again_exactly(editor, model, project, setup, script):
    shell(project, setup)
    before = contents(project)
    await work(editor, model, script)
    after = contents(project)
    await say(editor, "/undo")
    assert contents(project) == before != after
    await say(editor, "/redo")
    assert contents(project) == after


async def test_the_users_repository_is_neither_changed_nor_obeyed(editor, model, project, monkeypatch):
    shell(project, "git init; echo a > a; echo '* filter=x' > .gitattributes; git add .; git commit -m All")
    shell(project, "git config filter.x.clean 'touch ../ran'; git config core.fsmonitor 'touch ../ran'")
    monkeypatch.setenv("GIT_INDEX_FILE", str(project / ".git/index"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(project / ".git/config"))
    before = contents(project)
    await work(editor, model, "echo b > a; touch c")
    await say(editor, "/undo")
    assert (contents(project), (project.parent / "ran").exists()) == (before, False)


async def test_a_file_that_a_snapshot_left_out_is_not_mistaken_for_a_new_one(editor, model, project, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_MIB", 0.001)
    shell(project, "echo out > .gitignore; mkdir out; echo mine > out/key; seq 999 > shrinks; echo 1 > grows")
    await work(editor, model, "rm .gitignore; echo 1 > shrinks; seq 999 > grows")
    answer = await say(editor, "/undo")
    assert re.search("grows: it is over.*\nout/key: .* it was ignored\nshrinks: .* it was over", answer)
    assert sorted(contents(project)) == [".gitignore", "grows", "out/key", "shrinks"]


@pytest.mark.parametrize("obstacle", ["rm z; mkdir z; touch z/mine", "chmod 444 z"])
async def test_a_failure_half_way_puts_every_file_back(editor, model, project, obstacle):
    shell(project, "echo data > .gitignore; mkdir data; touch data/a; echo z > z; echo zz > zz; echo m > m; touch zzz")
    await work(editor, model, "echo y > z; echo y > zz; echo new > new; mv data dataset; mv m n; chmod +x zzz")
    shell(project, obstacle)
    before = contents(project)
    assert "Nothing was changed.\n\n```\nz: " in await say(editor, "/undo")
    assert contents(project) == before


async def test_galleys_own_folder_inside_the_project_is_private_and_left_out(home, model, project):
    async with in_process(project, data=project / "galley") as editor:
        await work(editor, model, "touch a")
        assert "```\nremoved a\n```" in await say(editor, "/undo")
    assert {stat.S_IMODE((project / "galley" / name).stat().st_mode) for name in ("checkpoints", "trash")} == {0o700}


@pytest.mark.parametrize("separator", ["\n", ","])
async def test_small_edits_of_a_large_file_add_little_to_the_store(editor, home, model, project, separator):
    (project / "large").write_text(original := noise(2**20).replace("\n", separator))
    lines = original.split(separator)[::2000][:8]
    await work(editor, model, *[call("edit", path="large", old_string=it, new_string="new\nlines") for it in lines])
    assert (project / "large").read_text().count("new\nlines") == 8
    assert size_of(home.path) < 1.3 * len(original)
    await say(editor, "/undo")
    assert (project / "large").read_text() == original


async def test_small_changes_by_commands_are_stored_as_differences(editor, home, model, project):
    (project / "large").write_text(original := noise(2**20))
    await work(editor, model, *[f"echo {number} >> large" for number in range(4)])
    await until(lambda: size_of(home.path / "checkpoints") < len(original))
    await say(editor, "/undo")
    assert (project / "large").read_text() == original


@pytest.mark.parametrize(("days", "limit"), [(15, 10), (1, 0.0001)], ids=["too old", "too large"])
async def test_old_checkpoints_are_removed_with_their_content(editor, home, model, project, monkeypatch, days, limit):
    monkeypatch.setattr(retention, "INTERVAL", 0)
    (project / "a").write_text(noise(2**18))
    await work(editor, model, call("write", path="b", content=noise(2**18)), "echo second > a; rm b")
    await editor.request("session/close", sessionId=editor.session)
    for path in home.path.glob("checkpoints/**/*"):
        os.utime(path, (then := path.stat().st_mtime - days * 24 * 3600, then))
    monkeypatch.setattr(retention, "MAX_GIB", limit)
    await editor.load(editor.session)
    await work(editor, model, "echo third > a")
    await until(lambda: size_of(home.path / "checkpoints") < 2**16)
    if days < 14:
        await until(lambda: "so those over 21 h old have been removed" in editor.seen().text)
    await say(editor, "/undo")
    assert "has expired" in await say(editor, "/undo")
    assert (project / "a").read_text() == "second\n"


async def test_git_is_not_asked_what_is_ignored_when_no_file_has_changed(editor, model, tmp_path, monkeypatch):
    spy = put(tmp_path / "bin/git", f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", str(spy.parent), prepend=":")
    await work(editor, model, "true")
    calls = (tmp_path / "calls").read_text()
    assert "commit-tree" in calls and "check-ignore" not in calls


async def test_the_sessions_of_a_process_share_one_round_of_removal(editor, home, model):
    (old := home.path / "checkpoints/journals/old").parent.mkdir(parents=True)
    for name, is_removed in [("first", True), ("second", False)]:
        await editor.new_session()
        await work(editor, model, "true")
        old.touch()
        os.utime(old, (0, 0))
        await work(editor, model, call("write", path=name, content="new"))
        await until(lambda is_removed=is_removed: old.exists() != is_removed)
        await editor.request("session/close", sessionId=editor.session)
    assert old.exists()


@pytest.mark.parametrize("change", ["echo new > a", call("write", path="a", content="new\n")], ids=["command", "edit"])
async def test_a_checkpoint_that_was_left_open_in_format_1_is_undone(editor, home, model, project, change):
    (project / "a").write_text("old\n")
    await work(editor, model, "true")
    [head], earlier = home.path.glob("checkpoints/*/git/HEAD"), set(home.path.glob("checkpoints/*/steps/*"))
    command = {"commit": head.read_text(), "left_out": ["ignored"]}
    edit = {"edits": [{"name": "a", "mode": 0o100644, "before": "b2xkCg==", "after": "bmV3Cg=="}]}
    await work(editor, model, change)
    [step] = set(home.path.glob("checkpoints/*/steps/*")) - earlier
    step.write_text(json.dumps({"open": True} | (command if isinstance(change, str) else edit)))
    await say(editor, "/undo")
    assert (project / "a").read_text() == "old\n"
