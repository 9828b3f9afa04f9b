import asyncio
import difflib
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from galley.tools.base import Access, FileChange, ToolError
from galley.tools.files.apply_patch import APPLY_PATCH
from galley.tools.files.patches import apply_hunks, parse
from galley.tools.files.read import READ
from galley.tools.text import TextFile
from galley.tools.workspace.local import LocalWorkspace

TWINS = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n"
EVERYTHING = (
    "*** Delete File: c\n*** Add File: new\n+n\n*** Update File: a\n*** Move to: moved\n*** Update File: b\n-b\n+B"
)


def patch(body):
    return f"*** Begin Patch\n{body}\n*** End Patch\n"


def files(rig):
    return {path.name: path.read_text() for path in rig.cwd.iterdir()}


@pytest.fixture
def abc(rig):
    return [rig.file(name, f"{name}\n") for name in "abc"]


async def test_patch_declares_every_path_and_then_changes_it(rig, abc):
    (a, b, c), new, moved = abc, rig.cwd / "new", rig.cwd / "moved"
    action = await rig.prepare(APPLY_PATCH, input=patch(EVERYTHING))
    assert set(action.accesses) == {Access("edit", str(path)) for path in (a, b, c, new, moved)}
    assert {FileChange(a, b"a\n", None), FileChange(moved, None, b"a\n")} < set(action.changes)
    assert files(rig) == {"a": "a\n", "b": "b\n", "c": "c\n"}
    await rig.run(action)
    assert files(rig) == {"b": "B\n", "moved": "a\n", "new": "n\n"}


@pytest.mark.parametrize(
    ("before", "body", "after"),
    [
        (TWINS, "@@ class B\n@@   def f():\n-    x\n+    y", TWINS[:-2] + "y\n"),
        ("b\na\na\nb\na\n", " a\n-b\n+B", "b\na\na\nB\na\n"),
        (TWINS, "@@ class A:\n class A:\n+  z", TWINS.replace("A:\n", "A:\n  z\n")),
        (TWINS, "@@ class B:\n+  z", TWINS.replace("B:\n", "B:\n  z\n")),
        (TWINS, "@@\n-    x\n+    y\n*** End of File", TWINS[:-2] + "y\n"),
        ("max = 1\nx = 1\n", "-x = 1\n+x = 2", "max = 1\nx = 2\n"),
        ("a\n\nb\nc\n", "@@\n-a\n\n b\n\n@@\n b\n-c\n", "\nb\n"),
        ("", "@@\n+a", "a\n"),
        ("a", "@@\n+b", "a\nb"),
        ("\ufeffa\r\nb\nc\r\n", "-\ufeffa\n+A\n b\n-c\n+C\n+D", "\ufeffA\r\nb\nC\r\nD\r\n"),
        ("if a:\n\tsay(“hi”)\n", '-say("hi")\n+say("hi");\n+go()', "if a:\n\tsay(“hi”);\n\tgo()\n"),
        (b"caf\xe9\nx\n", " caf\ufffd\n-x\n+y", b"caf\xe9\ny\n"),
        ("a\r\n", "-a\n+b\n*** Update File: f\n-b\n+c", "c\r\n"),
        ("a\r\n", "*** Delete File: f\n*** Add File: f\n+b", "b\r\n"),
    ],
)
async def test_hunk_changes_its_lines_and_nothing_else(rig, before, body, after):
    path = rig.file("f", before)
    await rig.call(APPLY_PATCH, input=patch(f"*** Update File: f\n{body}"))
    assert path.read_bytes() == rig.file("expected", after).read_bytes()


@settings(derandomize=True, deadline=None, database=None)
@given(st.sets(st.integers(0, 20), min_size=2), st.sets(st.integers(0, 20), min_size=1), st.booleans())
def test_any_diff_turns_the_old_file_into_the_new(old, new, last_newline):
    old, new = ([f"line {number}" for number in sorted(numbers)] for numbers in (old, new))
    [update] = parse(patch("\n".join(["*** Update File: f", *[*difflib.unified_diff(old, new, n=1, lineterm="")][2:]])))
    before, after = (("\r\n".join(lines) + "\r\n" * last_newline).encode() for lines in (old, new))
    assert apply_hunks(TextFile("f", before), update.hunks) == after


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("*** Update File: f\n-class B(Base):\n+y", "4\tclass B:"),
        ("*** Update File: f\n-    x\n+y", "lines 3, 6"),
        ("*** Update File: f\n@@ def f():\n-    x\n+y", "lines 3, 6"),
        ("*** Update File: f\n@@ class C:\n-    x", "after @@"),
        ("*** Update File: f\n-class B:\n@@\n-class A:", "order"),
        ("*** Update File: f\n class A:\n-def f():\n+y", "indented"),
        ("*** Update File: f\nclass A:", "a space, - or +"),
        ("*** Update File: latin\n+é", "mix encodings"),
        ("*** Update File: f\n*** Move to: latin", "already exists"),
        ("*** Add File: f\n+x", "already exists"),
        ("*** Delete File: absent", "does not exist"),
        ("*** Delete File: link", "symbolic link"),
        ("*** Delete File: absent/../link", "symbolic link"),
        ("*** Update File: link\n*** Move to: g", "symbolic link"),
    ],
)
async def test_patch_with_one_bad_part_is_refused_whole(rig, body, advice):
    (rig.cwd / "link").symlink_to(rig.file("f", TWINS))
    rig.file("latin", b"caf\xe9\n")
    assert advice in await rig.refusal(APPLY_PATCH, input=patch(f"*** Add File: new\n+n\n{body}"))
    assert not (rig.cwd / "new").exists()
    assert (rig.cwd / "link").read_text() == TWINS


async def test_patch_that_is_cut_off_is_refused(rig):
    assert "Send all of it" in await rig.refusal(APPLY_PATCH, input="*** Begin Patch\n*** Add File: a\n+half")


@pytest.mark.parametrize("name", "abc")
async def test_file_that_changes_during_the_question_undoes_the_rest(rig, abc, name):
    action = await rig.prepare(APPLY_PATCH, input=patch(EVERYTHING))
    rig.file(name, "mine\n")
    with pytest.raises(ToolError, match="changed meanwhile"):
        await rig.run(action)
    assert files(rig) == {"a": "a\n", "b": "b\n", "c": "c\n", name: "mine\n"}


async def test_cancel_half_way_lets_the_patch_finish_and_says_so(rig, abc):
    class Cancelling(LocalWorkspace):
        async def write(self, *args):
            task.cancel()
            return await super().write(*args)

    rig.context = replace(rig.context, workspace=Cancelling())
    task = asyncio.create_task(rig.call(APPLY_PATCH, input=patch(EVERYTHING)))
    with pytest.raises(asyncio.CancelledError):
        await task
    assert files(rig) == {"b": "B\n", "moved": "a\n", "new": "n\n"}
    assert "were made" in "".join(rig.live)


async def test_changes_that_the_model_has_not_seen_are_not_deleted(rig, abc):
    await rig.call(READ, path="a")
    rig.file("a", "mine\n")
    assert "changed since" in await rig.refusal(APPLY_PATCH, input=patch("*** Delete File: a"))


async def test_move_keeps_the_mode(rig):
    rig.file("run", "x\n").chmod(0o750)
    await rig.call(APPLY_PATCH, input=patch("*** Update File: run\n*** Move to: go"))
    assert (rig.cwd / "go").stat().st_mode & 0o777 == 0o750
