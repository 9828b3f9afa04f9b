import asyncio
import json

import pytest

from galley.agent.config.project_setup import ProjectSetup
from galley.tools.secrets import HIDDEN
from galley.tools.trash import Trash
from support.editor import Refused
from support.files import put, room_for
from support.galley import KEY
from support.model import text

FILES = {"skill": "skills/{}/SKILL.md", "agent": "agents/{}.md", "command": "commands/{}.md"}
each_kind = pytest.mark.parametrize("kind", FILES)


def source(description="Ships it.", more=""):
    return f"---\ndescription: {description}\n{more}---\nDo the job.\n"


@pytest.fixture
def users(editor):
    return lambda method, **params: editor.request(f"_galley/sources/{method}", **params)


@pytest.fixture
def projects(users, project):
    return lambda method, **params: users(method, cwd=str(project), **params)


async def refusal(request):
    with pytest.raises(Refused) as refused:
        await request
    assert refused.value.code == -32602
    return str(refused.value)


async def errors(ask, **params):
    return {it["name"]: it["error"] for it in (await ask("list", **params))["sources"]}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


def restore(home, reply):
    trash = Trash(home.path)
    assert not trash.restore(trash.find(reply["trashId"])).left


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


@each_kind
@pytest.mark.parametrize("in_project", [False, True])
async def test_a_saved_source_reaches_the_next_session_until_it_is_deleted(
    users, projects, editor, model, home, project, kind, in_project
):
    ask, folder = (projects, project / ".galley") if in_project else (users, home.path)
    path = folder / FILES[kind].format("ship")
    await ask("save", kind=kind, name="ship", text=source())
    listed = {"kind": kind, "name": "ship", "description": "Ships it.", "path": str(path)}
    assert (await ask("list"))["sources"] == [listed | {"writable": True, "error": None}]
    assert (await ask("read", kind=kind, name="ship"))["text"] == path.read_text() == source()
    assert "Ships it." in (await editor.prompt("/agents" if kind == "agent" else "/help")).text
    deleted = await ask("delete", kind=kind, name="ship")
    assert (await ask("list"))["sources"] == []
    restore(home, deleted)
    assert path.read_text() == source()


async def test_the_list_is_what_a_session_finds_and_what_it_leaves_out(users, projects, editor, model, home, project):
    home.configure('[permissions]\ndeny = ["read(./.agents/skills/private/**)"]')
    put(home.path / "skills/both/SKILL.md", source("The user's."))
    put(home.path / "commands/git/Commit.MD", "\ufeffCommit it.\r\n")
    put(home.path / "commands/undo.md", "Mine.")
    put(home.path / "agents/vague.md", "No description.")
    put(project / ".claude/skills/folder/SKILL.md", source("The project's.", "name: both\n"))
    put(project / ".agents/skills/private/SKILL.md", source())
    put(project / ".claude/commands/review.md", "Theirs.")
    put(project / ".claude/agents/explore.md", source())
    assert [*await errors(users)] == ["both", "vague", "git:commit", "undo"]
    listed = (await projects("list"))["sources"]
    working = {it["name"]: it["description"] for it in listed if not it["error"]}
    assert working == {"both": "The project's.", "git:commit": "Commit it.", "project:review": "Theirs."}
    broken = {it["name"]: it["error"] for it in listed if it["error"]}
    assert [*broken] == ["private", "explore", "vague", "undo"]
    assert "needs a `description`" in broken["vague"]
    await editor.new_session()
    commands = (await editor.request("_galley/slash-commands/list", sessionId=editor.session))["commands"]
    assert working.items() <= {it["name"]: it["description"] for it in commands}.items()
    model.replies(text("Hello."))
    assert (await editor.prompt()).text.count("is left out") == 3
    assert "rule" in await refusal(projects("read", kind="skill", name="private"))
    assert (await users("read", kind="agent", name="vague"))["text"] == "No description."
    assert not (await users("save", kind="agent", name="vague", text=source()))["error"]


async def test_saving_again_keeps_the_file_its_neighbours_and_the_old_text(users, home):
    old = "\ufeff" + source("Old.", "name: Ship It\n").replace("\n", "\r\n")
    path, script = put(home.path / "skills/Shipping/skill.md", old), put(home.path / "skills/Shipping/run.sh", "true")
    path.chmod(0o600)
    shown = (await users("read", kind="skill", name="ship it"))["text"]
    assert (await users("save", kind="skill", name="Ship It", text=shown))["trashId"] is None
    saved = await users("save", kind="skill", name="Ship It", text=shown.replace("Old", "New"))
    assert contents(home.path / "skills") == {path: old.replace("Old", "New").encode(), script: b"true"}
    assert path.stat().st_mode & 0o777 == 0o600
    assert "another name" in await refusal(users("save", kind="skill", name="shipping", text=source()))
    restore(home, saved)
    assert path.read_bytes() == old.encode()
    deleted = await users("delete", kind="skill", name="Ship It")
    assert not path.parent.exists()
    restore(home, deleted)
    assert script.exists()


async def test_a_save_that_fails_leaves_the_old_text(users, home):
    path = put(home.path / "commands/ship.md", "Old.")
    with room_for(1000), pytest.raises(Refused, match="Cannot save"):
        await users("save", kind="command", name="ship", text="New. " * 1000)
    assert contents(path.parent) == {path: b"Old."}


@each_kind
async def test_a_name_is_never_a_path(projects, users, tmp_path, kind):
    put(tmp_path / "home/outside.md", source())
    before = contents(tmp_path)
    names = ["..", "../outside", "a/b", "a\\b", str(tmp_path / "x"), "a\0b", "NUL", "com1.txt", ".a", "a.", "a b", ""]
    for name in (*names, "a:..:b", "a:con", "a\n", "\ud800", "a" * 65):
        await refusal(projects("save", kind=kind, name=name, text=source()))
        await refusal(users("read", kind=kind, name=name))
        await refusal(users("delete", kind=kind, name=name))
    assert contents(tmp_path) == before


async def test_names_differ_by_more_than_letter_case_and_a_colon_makes_a_folder(users, home):
    await users("save", kind="command", name="Git:Commit", text="One.")
    await users("save", kind="command", name="GIT:commit", text="Two.")
    assert contents(home.path / "commands") == {home.path / "commands/git/commit.md": b"Two."}


@pytest.mark.parametrize(
    ("kind", "name", "content", "cause"),
    [
        ("skill", "ship", "", "needs a `description`"),
        ("skill", "ship", source(more="name: other\n"), "`name: ship`"),
        ("agent", "ship", source(more="maxTurns: -1\n"), "maxTurns"),
        ("agent", "README", source(), "not read as an agent"),
        ("command", "ship", "---\n- a\n---\nGo.", "`key: value`"),
        ("command", "ship", "a\0b", "NUL"),
        ("command", "ship", "a\ud800", "text"),
        pytest.param("command", "ship", "a" * 100_001, "limit", id="long"),
        ("command", "ship", f"Use {HIDDEN}.", "would replace a key"),
        ("command", "Undo", "Go.", "built-in"),
        ("recipe", "ship", "Go.", "'skill'"),
    ],
    ids=ascii,
)
async def test_a_text_that_a_session_would_leave_out_is_not_saved(users, home, kind, name, content, cause):
    before = contents(home.path)
    assert cause in await refusal(users("save", kind=kind, name=name, text=content))
    assert contents(home.path) == before


async def test_keys_are_hidden(users, home):
    put(home.path / "commands/call.md", f"Use {KEY}.")
    reply = await users("read", kind="command", name="call")
    assert reply["text"] == f"Use {HIDDEN}."
    assert KEY not in json.dumps([reply, await users("list")])


@pytest.mark.parametrize("linked", [".galley", ".galley/commands", ".galley/commands/leak.md", ".claude/commands"])
async def test_a_projects_link_is_neither_read_nor_written_through(projects, project, tmp_path, linked):
    put(tmp_path / "outside/commands/leak.md", "Private words.")
    link(project / linked, tmp_path / "outside" / linked.partition("/")[2])
    listed = await projects("list")
    await refusal(projects("read", kind="command", name="leak"))
    for method, more in (("save", {"text": "New."}), ("delete", {})):
        await asyncio.gather(projects(method, kind="command", name="leak", **more), return_exceptions=True)
    assert "Private" not in json.dumps(listed)
    assert contents(tmp_path / "outside") == {tmp_path / "outside/commands/leak.md": b"Private words."}


async def test_a_link_is_read_only_within_the_folders_of_its_kind(projects, users, home, project, tmp_path):
    put(project / ".agents/skills/real/SKILL.md", source())
    link(project / ".claude/skills/alias", "../../.agents/skills/real")
    link(project / ".claude/commands/env.md", put(project / ".env", "Private words."))
    link(home.path / "agents", put(tmp_path / "dotfiles/mine.md", source()).parent)
    link(home.path / "commands/far.md", far := put(tmp_path / "far.md", "Far."))
    assert (await projects("read", kind="skill", name="alias"))["text"] == source()
    assert "link" in await refusal(projects("read", kind="command", name="env"))
    assert "link" in await refusal(users("read", kind="command", name="far"))
    assert "link" in await refusal(users("save", kind="command", name="far", text="New."))
    await users("delete", kind="command", name="far")
    assert far.read_text() == "Far."
    restore(home, await users("save", kind="agent", name="mine", text=source("New.")))
    assert (await users("read", kind="agent", name="mine"))["text"] == source()


async def test_only_galleys_own_folders_are_changed(projects, home, project):
    theirs, mine = put(project / ".claude/skills/a/SKILL.md", source()), put(home.path / "skills/b/SKILL.md", source())
    assert not any(it["writable"] for it in (await projects("list"))["sources"])
    for name in "ab":
        assert "not deleted" in await refusal(projects("delete", kind="skill", name=name))
        saved = await projects("save", kind="skill", name=name, text=source("New."))
        assert saved["path"] == str(project / ".galley/skills" / name / "SKILL.md")
    assert theirs.read_text() == mine.read_text() == source()


async def test_a_new_folder_goes_to_the_top_of_the_repository(users, project):
    put(project / ".git/HEAD", "")
    saved = await users("save", kind="command", name="a", text="Go.", cwd=str(put(project / "src/x", "").parent))
    assert (saved["path"], saved["trust"]) == (str(project / ".galley/commands/a.md"), "trusted")
    assert "cdw" in await refusal(users("save", kind="command", name="a", text="Go.", cdw=str(project)))
    assert "absolute" in await refusal(users("list", cwd=""))


async def test_the_users_own_folder_is_no_projects(projects, project, monkeypatch):
    monkeypatch.setenv("GALLEY_HOME", str(put(project / ".galley/config.toml", "").parent))
    assert "Give no cwd" in await refusal(projects("save", kind="command", name="a", text="Go."))


async def test_a_change_does_not_trust_a_project_that_has_other_content(projects, home, project):
    put(project / ".galley/config.toml", 'mode = "unrestricted"')
    saved = await projects("save", kind="command", name="a", text="Go.")
    assert saved["trust"] == "untrusted"
    assert "not trusted" in saved["error"]
    assert (await projects("read", kind="command", name="a"))["text"] == "Go."
    assert (await projects("delete", kind="command", name="a"))["trust"] == "untrusted"
    assert not ProjectSetup.find(project).is_trusted(home.path)


async def test_a_trusted_project_stays_so_until_something_else_changes_it(projects, home, project):
    put(project / ".galley/skills/old/SKILL.md", source())
    config = put(project / ".galley/skills/old/notes.txt", "")
    ProjectSetup.find(project).trust(home.path)
    put(project / ".claude/settings.json", '{"permissions": {"allow": ["Bash"]}}')
    await asyncio.gather(*(projects("save", kind="command", name=name, text="Go.") for name in "abcd"))
    assert (await projects("delete", kind="skill", name="old"))["trust"] == "trusted"
    assert await errors(projects) == dict.fromkeys("abcd")
    assert not ProjectSetup.find(project).others[0].trusting(home.path)
    put(config, "From a pull.")
    assert (await projects("save", kind="command", name="e", text="Go."))["trust"] == "untrusted"


async def test_a_save_does_not_take_the_project_over_its_limit(projects, project):
    for number in range(998):
        put(project / f".galley/commands/{number}.txt", "")
    await projects("save", kind="command", name="last", text="Go.")
    assert "would be over the limit" in await refusal(projects("save", kind="command", name="more", text="Go."))
    put(project / ".galley/commands/last.md", bytes(17 << 20))
    (project / ".galley/commands/0.txt").unlink()
    assert "over the limit" in (await projects("list"))["warnings"][0]
    assert "is over the limit" in await refusal(projects("save", kind="command", name="more", text="Go."))


async def test_a_save_keeps_trust_if_another_file_links_to_it(projects, project, home):
    put(project / ".galley/commands/x.md", "Old.")
    (project / ".galley/commands/y.md").symlink_to("x.md")
    ProjectSetup.find(project).trust(home.path)
    assert (await projects("save", kind="command", name="x", text="New."))["trust"] == "trusted"
