import asyncio
import os
import stat
import subprocess

import pytest

from galley.agent.features.undo import checkpoints, snapshots
from galley.agent.features.undo.restore import RestoreError, restore
from galley.tools.secrets import Secrets
from galley.tools.workspace.local import LocalWorkspace
from support.outside import program

program("git")
WORKSPACE = LocalWorkspace()


@pytest.fixture
def store(tmp_path, project):
    return checkpoints.CheckpointStore(tmp_path / "store", project, Secrets())


def shell(folder, script):
    subprocess.run(["bash", "-ec", script], cwd=folder, check=True, capture_output=True)


def contents(folder):
    paths = [path for path in folder.rglob("*") if path.is_symlink() or path.is_file()]
    return {it: (it.lstat().st_mode, it.readlink() if it.is_symlink() else it.read_bytes()) for it in paths}


async def record(store, script):
    step = await store.begin_command()
    shell(store.root, script)
    await store.finish(step, WORKSPACE)
    return step


async def take_back(store, step):
    changes, missed = await store.read(step, WORKSPACE)
    await restore(WORKSPACE, [change.reversed() for change in changes], store.snapshots.merge)
    return [path.name for path in missed]


@pytest.mark.parametrize(
    ("setup", "script"),
    [
        (r"echo '* text eol=lf ident' > .gitattributes; printf 'a\r\n$Id: x $\r\n' > a", "echo b > a"),
        ("echo a > a; echo b > b; chmod 600 a; chmod 750 b", "rm a b"),
        ("echo a > a; echo b > b; chmod +x b", "chmod +x a; chmod -x b"),
        ("echo a > a; ln -s a link; ln -s none broken", "rm a link; ln -sf a broken; ln -s none a; echo b > link"),
        (r"touch -- $'new\nline' ':(glob)*' -rf 'é \"'", "rm -- *; touch '[x]'"),
        ("mkdir d; echo a > d/a; echo f > f", "rm -r d f; echo d > d; mkdir -p f/g; echo h > f/g/h"),
        ("mkdir d e; echo a > d/a; echo e > e/a", "rm -r d; ln -s e d"),
        ("git init n; git init n/m; git init empty; echo a > n/a; echo b > n/m/b", "echo c > n/a; mv n/m/b empty"),
        ("", "mkdir new; echo a > new/a"),
    ],
)
async def test_a_command_is_taken_back_and_made_again_exactly(store, project, setup, script):
    shell(project, setup)
    before = contents(project)
    step = await record(store, script)
    after = contents(project)
    await take_back(store, step)
    assert contents(project) == before != after
    await restore(WORKSPACE, (await store.read(step, WORKSPACE))[0], store.snapshots.merge)
    assert contents(project) == after


async def test_the_users_repository_is_neither_changed_nor_obeyed(store, project, monkeypatch):
    shell(project, "git init; echo a > a; echo '* filter=x' > .gitattributes; git add .")
    shell(project, "git config filter.x.clean 'touch ran'; git config core.fsmonitor 'touch ran'")
    monkeypatch.setenv("GIT_INDEX_FILE", str(project / ".git/index"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(project / ".git/config"))
    before = contents(project)
    await take_back(store, await record(store, "echo b > a; touch c"))
    assert contents(project) == before


async def test_a_file_that_a_snapshot_left_out_is_not_mistaken_for_a_new_one(store, project, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_MIB", 0.001)
    shell(project, "echo out > .gitignore; mkdir out; echo mine > out/key; seq 999 > shrinks; echo 1 > grows")
    step = await record(store, "rm .gitignore; echo 1 > shrinks; seq 999 > grows")
    assert await take_back(store, step) == ["grows", "key", "shrinks"]
    assert sorted(path.name for path in contents(project)) == [".gitignore", "grows", "key", "shrinks"]


@pytest.mark.parametrize("obstacle", ["rm z; mkdir z; touch z/mine", "chmod 444 z"])
async def test_a_failure_half_way_puts_every_file_back(store, project, obstacle):
    shell(project, "echo a > a; echo z > z")
    step = await record(store, "echo b > a; touch new; echo y > z")
    shell(project, obstacle)
    before = contents(project)
    with pytest.raises(RestoreError) as failure:
        await take_back(store, step)
    assert (list(failure.value.problems), contents(project)) == ([project / "z"], before)


async def test_a_private_store_inside_the_root_is_shared_and_leaves_itself_out(project):
    (project / "a").touch()
    stores = [checkpoints.CheckpointStore(project / "store", project, Secrets()) for _ in range(4)]
    begun = await asyncio.gather(*(store.begin_command() for store in stores))
    (project / "b").touch()
    assert await asyncio.gather(*(stores[0].finish(step, WORKSPACE) for step in begun)) == [[project / "b"]] * 4
    assert stat.S_IMODE((project / "store").stat().st_mode) == 0o700


async def test_old_steps_are_pruned_with_their_content_and_new_ones_stay(store, project, tmp_path):
    old = await record(store, "echo first > a")
    await record(store, "echo second > a")
    for path in contents(tmp_path / "store"):
        os.utime(path, (0, 0))
    new = await record(store, "echo third > a")
    objects = set(tmp_path.glob("store/*/git/objects/*/*"))
    await checkpoints.prune(tmp_path / "store", Secrets())
    assert set(tmp_path.glob("store/*/git/objects/*/*")) < objects
    with pytest.raises(OSError, match="days old"):
        await take_back(store, old)
    await take_back(store, new)
    assert (project / "a").read_text() == "second\n"
