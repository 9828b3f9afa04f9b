"""A protected path that a sandboxed command creates goes to the trash."""

import asyncio
import os
import re
import subprocess
import tempfile

import pytest

from galley.agent.features.protected_paths.set_aside import Findings, SetAside
from galley.tools.secrets import Secrets
from galley.tools.trash import Trash
from support.files import put
from support.galley import GALLEY, KEY
from support.model import call, text
from support.outside import missing, program
from support.processes import until
from support.protected_paths import WAIT, names_in_trash
from support.undo import contents, say, shell, trashed, work

pytestmark = pytest.mark.usefixtures("auto_user")


@pytest.mark.parametrize(
    "name", [".envrc", ".galley/config.toml", "apps/web/.VSCode/tasks.json", "sub/.git", "ci/jobs/a", "deep/a.lock"]
)
async def test_a_new_protected_path_is_set_aside_and_can_be_restored(editor, home, model, project, name):
    home.configure('[permissions]\ndeny = ["edit(./ci/jobs)", "edit(*.lock)"]')
    turn = await work(editor, model, f"mkdir -p $(dirname {name}); echo new | tee {name} plain")
    assert ([*contents(project)], trashed(home), turn.questions) == (["plain"], [(name, b"new\n")], [])
    [restore] = re.findall(r"/trash restore \w+", turn.text)
    assert restore in model.requests[-1].tool_results[-1]
    await say(editor, restore)
    await work(editor, model, f"! echo changed > {name}")
    assert (project / name).read_text() == "new\n"


async def test_what_was_there_stays_although_its_folder_moves_or_the_user_saves_it(editor, home, model, project):
    for name in ("a/.vscode/tasks.json", "b/.envrc", ".envrc"):
        put(project / name, "mine")
    running = asyncio.create_task(work(editor, model, f"mv a moved; touch waiting; {WAIT}"))
    await until((project / "waiting").exists)
    shell(project, "echo saved | tee one two; mv one .envrc; mv two b/.envrc; touch moved/.vscode/new go")
    assert ((await running).text, trashed(home)) == ("Done.", [])


async def test_a_path_that_takes_the_place_of_a_moved_one_is_new(editor, home, model, project):
    put(project / "a/.envrc", "mine")
    await work(editor, model, "mv a moved; mkdir a; echo planted > a/.envrc")
    assert (trashed(home), [*contents(project)]) == ([("a/.envrc", b"planted\n")], ["moved/.envrc"])


@pytest.mark.parametrize(
    ("line", "link"), [("ln -s src .vscode", ".vscode"), ("ln -s src ci", "ci"), ("ln -sfn src .zed", ".zed")]
)
async def test_of_a_link_only_the_link_is_set_aside(editor, home, model, project, line, link):
    home.configure('[permissions]\ndeny = ["edit(./ci/jobs)"]')
    shell(project, "mkdir -p src/jobs settings; touch src/jobs/a; ln -s settings .zed")
    await work(editor, model, line)
    assert (names_in_trash(home), (project / "src/jobs/a").exists()) == ([link], True)


async def test_a_new_file_in_a_writable_home_folder_is_set_aside(editor, home, model, auto_user):
    home.configure('[sandbox]\nwritable = ["~"]')
    await work(editor, model, "mkdir ~/.ssh; touch ~/.zshrc ~/.ssh/authorized_keys ~/notes")
    assert (names_in_trash(home), sorted(contents(auto_user))) == (
        [".ssh/authorized_keys", ".zshrc"],
        [".gitconfig", "notes"],
    )


async def test_a_file_that_no_command_could_have_made_stays(editor, home, model, project, auto_user):
    running = asyncio.create_task(work(editor, model, f"touch waiting; {WAIT}"))
    await until((project / "waiting").exists)
    shell(project, "touch ~/.zshrc go")
    assert ((await running).text, (auto_user / ".zshrc").exists()) == ("Done.", True)


async def test_the_notice_shows_no_key_and_no_control_character(editor, model, project):
    folder = project / f"a\x1b[2J{KEY}"
    folder.mkdir()
    turn = await work(editor, model, "cd a*; touch .envrc")
    assert (".envrc" in turn.text, "\x1b" in turn.text, KEY in turn.text) == (True, False, False)


def test_nothing_is_moved_from_a_folder_that_has_become_a_link(home, project, tmp_path):
    mine = put(tmp_path / "elsewhere/.envrc", "mine")
    (project / "web").symlink_to(mine.parent)
    report = SetAside(Trash(home.path), [project], Secrets()).run(lambda: Findings([project / "web/.envrc"]))
    assert ("is now a symbolic link" in report, mine.exists()) == (True, True)


@pytest.mark.parametrize("mode", ["555", "111", "0"])
def test_closing_a_folder_hides_nothing(home, model, project, mode):
    without_privileges = [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    model.replies(call("shell", command=f"mkdir -p a/b; touch a/b/.envrc a/b/plain; chmod {mode} a/b a"), text("Done."))
    subprocess.run([*without_privileges, GALLEY, "run", "Go."], cwd=project, input=b"", check=True)
    assert (names_in_trash(home), [*contents(project)]) == (["a/b/.envrc"], ["a/b/plain"])


async def test_a_closed_folder_of_another_user_is_left_alone(home, model, project):
    if os.getuid():
        pytest.skip("Only root can make a folder for another user.")
    model.replies(call("shell", command=f"touch waiting; {WAIT}"), text("Done."))
    command = [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search", GALLEY, "run", "Go."]
    running = asyncio.create_task(asyncio.to_thread(subprocess.run, command, cwd=project, input=b"", check=True))
    await until((project / "waiting").exists)
    shell(project, "install -d -m 700 -o 12345 database; touch go")
    await running
    assert "database" not in model.requests[-1].tool_results[-1]


async def test_a_folder_reaches_a_trash_on_another_file_system(editor, home, model, project):
    if not os.path.isdir("/dev/shm"):
        missing("needs /dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        (home.path / "trash").symlink_to(elsewhere)
        await work(editor, model, "mkdir -p .zed/a; echo new > .zed/a/b; ln -s a .zed/link")
        assert (names_in_trash(home), [*project.iterdir()]) == ([".zed/a/b", ".zed/link"], [])


async def test_what_the_trash_cannot_take_is_renamed(editor, home, model, project):
    put(home.path / "trash", "Not a folder.")
    turn = await work(editor, model, "echo new > .envrc")
    [renamed] = project.iterdir()
    assert (renamed.read_text(), f"It is now named `{renamed.name}`" in turn.text) == ("new\n", True)


async def test_a_cancelled_command_is_checked_too(editor, home, model, project):
    model.replies(call("shell", command="trap 'touch .mcp.json' TERM; touch .envrc; sleep 60 & wait"))
    await editor.new_session()
    running = editor.begin()
    await until((project / ".envrc").exists)
    editor.cancel()
    await running
    assert names_in_trash(home) == [".envrc", ".mcp.json"]
