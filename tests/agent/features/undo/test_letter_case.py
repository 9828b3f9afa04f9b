"""Renames that change only a name's case or Unicode form, on a disk that ignores both, and on one that does not."""

import os

import pytest

from galley.agent.features.undo import snapshots
from support.caseless_disk import mounted
from support.files import put
from support.model import call
from support.outside import program
from support.undo import contents, say, shell, trashed, work

program("git")
LINES = "".join(f"line {number}\n" for number in range(9))
COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"
# `mv` refuses a name that leads to the same file, and `mv src Src` would move the folder into itself.
RENAME = 'rename() { mv "$1" between && mv between "$2"; }; '
on_both_disks = pytest.mark.parametrize("project", ["ignores case", "tells case apart"], indirect=True)


@pytest.fixture
def project(request, tmp_path):
    folder = tmp_path.resolve() / "project"
    if getattr(request, "param", None) == "tells case apart":
        yield filled(folder)
        return
    with mounted(folder, tmp_path / "backing"):
        yield filled(folder)


def filled(folder):
    put(folder / ".gitignore", "*.log\n")
    for name in ("README.md", "src/main.py", "src/deep/util.py", "src/a.log", "src/b.log", COMPOSED):
        put(folder / name, f"{name}\n{LINES}")
    return folder


def patch(*lines):
    return call("apply_patch", input="\n".join(["*** Begin Patch", *lines, "*** End Patch"]))


@pytest.fixture
def patching(home):
    home.configure(facts="apply_patch = true")


async def goes_back_and_forth(editor, model, project, *calls):
    """Returns the answer to the last /undo."""
    before = contents(project)
    turn = await work(editor, model, *[RENAME + it if isinstance(it, str) else it for it in calls])
    assert [card.status for card in turn.cards] == ["completed"] * len(calls)
    after = contents(project)
    assert after.keys() != before.keys()
    for command, expected in [("/undo", before), ("/redo", after), ("/undo", before)]:
        answer = await say(editor, command)
        assert contents(project) == expected, answer
        assert "not covered, and" not in answer
    return answer


@pytest.mark.parametrize(
    "commands",
    [
        ["rename README.md readme.md; echo more >> readme.md"],
        [
            "echo more >> README.md",
            "rename README.md readme.md",
            "echo again >> readme.md",
            "rename readme.md ReadMe.md",
        ],
        ["rm README.md", "echo other > readme.md"],
        ["cp README.md copy; rm README.md", "mv copy readme.md"],
        ["rename src Src; rename Src/deep Src/DEEP; cd Src/DEEP; rename util.py Util.py; echo more >> Util.py"],
        ["rm src/*.py; rename src Src; echo new > Src/new.py"],
        ["rm README.md; mkdir readme.md; echo inside > readme.md/a"],
        [f"rename {COMPOSED} {DECOMPOSED}"],
    ],
)
async def test_a_commands_rename_is_undone_and_redone(editor, model, project, commands):
    await goes_back_and_forth(editor, model, project, *commands)


async def test_a_name_that_has_no_case_is_renamed_back_to_its_unicode_form(editor, model, project):
    put(project / "\ud55c", LINES)
    await goes_back_and_forth(editor, model, project, "rename \ud55c \u1112\u1161\u11ab")


@on_both_disks
@pytest.mark.parametrize(("old", "new"), [("README.md", "readme.md"), ("src", "Src")])
async def test_a_rename_alone_puts_nothing_in_the_trash(editor, home, model, project, old, new):
    assert f"moved {new}" in await goes_back_and_forth(editor, model, project, f"rename {old} {new}")
    assert trashed(home) == []


async def test_what_has_no_copy_is_renamed_back(editor, model, project, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_MIB", 0.001)
    put(project / "huge", "x" * 2000)
    shell(project, "git init -q src/deep")
    await goes_back_and_forth(editor, model, project, "rename huge Huge; rename src/a.log src/A.log", "rename src SRC")


async def test_what_the_user_has_renamed_back_is_not_said_to_be_moved(editor, model, project):
    await work(editor, model, f"{RENAME} rename src/a.log src/A.log")
    shell(project, f"{RENAME} rename src/A.log src/a.log")
    assert "No file was changed" in await say(editor, "/undo")


async def test_a_renamed_file_that_has_grown_huge_is_left_alone(editor, model, project, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_MIB", 0.001)
    await work(editor, model, f"{RENAME} rename README.md readme.md; seq 1000 >> readme.md; touch new")
    answer = await say(editor, "/undo")
    assert "removed new" in answer
    assert "readme.md: it is over" in answer
    assert (project / "readme.md").read_text().endswith("1000\n")


async def test_what_the_user_has_saved_since_goes_along(editor, model, project):
    await work(editor, model, f"{RENAME} rename src Src; sed -i 's/line 0/theirs/' Src/main.py")
    put(project / "Src/main.py", (project / "Src/main.py").read_text() + "mine\n")
    put(project / "Src/mine.py", "mine\n")
    await say(editor, "/undo")
    assert contents(project)["src/main.py"][1].decode() == f"src/main.py\n{LINES}mine\n"
    assert contents(project)["src/mine.py"][1] == b"mine\n"


async def test_an_undo_that_fails_leaves_the_names_as_they_were(editor, model, project):
    await work(editor, model, "echo more >> README.md", f"{RENAME} rename src Src")
    put(project / "README.md", "mine\n")
    after = contents(project)
    assert "Nothing was changed" in await say(editor, "/undo")
    assert contents(project) == after


async def test_a_rename_by_the_user_between_turns_is_kept(editor, model, project):
    await work(editor, model, "echo more >> src/deep/util.py; rm src/main.py")
    shell(project, f"{RENAME} rename src Src")
    await work(editor, model, "rm Src/deep/util.py")
    for _ in range(2):
        await say(editor, "/undo")
    assert sorted(it for it in contents(project) if it.endswith("py")) == ["Src/deep/util.py", "Src/main.py"]
    assert (project / "Src/main.py").read_text() == f"src/main.py\n{LINES}"


@pytest.mark.parametrize("project", ["tells case apart"], indirect=True)
async def test_two_files_that_differ_in_case_stay_two(editor, model, project):
    commands = "echo other > readme.md; mkdir Src; mv src/main.py Src", f"ln {COMPOSED} {DECOMPOSED}"
    await goes_back_and_forth(editor, model, project, *commands)


@on_both_disks
@pytest.mark.parametrize(
    "lines",
    [
        ["*** Update File: README.md", "*** Move to: readme.md"],
        ["*** Update File: README.md", "*** Move to: readme.md", "@@", "-line 0", "+first"],
        ["*** Delete File: README.md", "*** Add File: readme.md", "+other"],
    ],
)
async def test_a_patchs_rename_is_made_undone_and_redone(patching, editor, model, project, lines):
    await goes_back_and_forth(editor, model, project, patch(*lines))
    await say(editor, "/redo")
    assert {"README.md", "readme.md"} & contents(project).keys() == {"readme.md"}


async def test_a_patch_that_fails_to_rename_leaves_nothing_to_remove(patching, editor, model, project):
    (project / "src/main.py").chmod(0o444)
    before = contents(project)
    rename = "*** Update File: README.md", "*** Move to: readme.md"
    turn = await work(editor, model, patch(*rename, "*** Update File: src/main.py", "@@", "-line 0", "+first"))
    assert (turn.cards[0].status, contents(project)) == ("failed", before)
    await say(editor, "/undo")
    assert contents(project) == before


async def test_a_patch_makes_all_of_its_renames_or_none(patching, editor, model, project):
    def allow_and_remove(_):
        (project / "src/main.py").unlink()
        return {"outcome": {"outcome": "selected", "optionId": "allow"}}

    first = "*** Update File: README.md", "*** Move to: readme.md"
    second = "*** Update File: src/main.py", "*** Move to: src/Main.py"
    turn = await work(editor, model, patch(*first, *second), answer=allow_and_remove)
    assert "Cannot rename" in turn.cards[0].output and "README.md" in contents(project)


async def test_a_file_that_was_read_counts_as_read_under_its_new_spelling(patching, editor, model, project):
    rename = patch("*** Update File: README.md", "*** Move to: readme.md")
    await work(editor, model, call("read", path="README.md"), rename, call("write", path="readme.md", content="new"))
    assert model.requests[-1].tool_results[-1] == "Wrote 1 line to readme.md."


async def test_a_patch_does_not_rename_a_folder(patching, editor, model, project):
    await work(editor, model, patch("*** Update File: src/main.py", "*** Move to: Src/main.py"))
    assert "Rename the folder with a command" in str(model.requests[-1].body)
    assert "src/main.py" in contents(project)


async def test_a_restore_keeps_the_name_of_the_file_that_was_in_the_way(editor, home, model, project):
    await work(editor, model, "echo theirs > notes")
    await say(editor, "/undo")
    put(project / "NOTES", "mine\n")
    [entry] = os.listdir(home.path / "trash")  # noqa: PTH208
    await say(editor, f"/trash restore {entry}")
    assert (contents(project)["notes"][1], trashed(home)) == (b"theirs\n", [("NOTES", b"mine\n")])
