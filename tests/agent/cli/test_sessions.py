import json
import shutil

import pytest
from markdown_it import MarkdownIt

from galley.agent.base.errors import GalleyError
from galley.agent.log.export import MAX_BYTES, to_json, to_markdown
from galley.agent.wiring import Wiring
from support.galley import run
from support.model import call, text, thought

ODD = "Naïve 🙂 \x1b[2J\r\n\x7f\u202e\n````\n# Heading <script>x</script>"


@pytest.fixture
def sessions(home):
    return Wiring().stored_sessions()


@pytest.fixture
async def stored(editor, model, tmp_path):
    """A closed session that could do anything, with odd text from all sides."""
    (tmp_path / "lib").mkdir()
    await editor.new_session(additionalDirectories=[str(tmp_path / "lib")])
    await editor.set_mode("unrestricted")
    work = call("write", path="a.md", content=ODD) + call("read", path="a.md")
    model.replies(thought(ODD) + text("```\nLeft open") + work, text("**Done.**"))
    await editor.prompt(ODD)
    await editor.request("session/close", sessionId=editor.session)
    return editor.session


async def test_an_export_imports_whole_but_grants_nothing(editor, model, sessions, stored, tmp_path):
    exported = run("sessions", "export", stored).stdout
    assert exported.isascii()
    (tmp_path / "saved.json").write_text(json.dumps(json.loads(exported), indent=1), "utf-8-sig", newline="\r\n")
    copy = run("sessions", "import", tmp_path / "saved.json").stdout.strip()

    old, new = ([it for it in sessions.store.read(id).records if it.entry.type != "choice"] for id in (stored, copy))
    assert old == new
    assert {it.id: len(it.roots) for it in sessions.listings()} == {stored: 2, copy: 1}
    assert (await editor.load(copy)).user_text == ODD
    model.replies(call("shell", command="true"), text("Refused."))
    assert len((await editor.prompt(answer="reject")).questions) == 1


async def test_an_export_that_windows_powershell_has_saved_imports(sessions, stored):
    document = f"{to_json(sessions.store.read(stored))}\r\n".encode("utf-16")
    assert sessions.store.exists(sessions.import_(document))


async def test_sessions_are_imported_to_a_folder_listed_and_deleted(editor, sessions, stored, tmp_path):
    def listed(*flags):
        return [it["sessionId"] for it in json.loads(run("sessions", "list", "--json", *flags).stdout)]

    copy = run("sessions", "import", "-", "--cwd", tmp_path, input=to_json(sessions.store.read(stored))).stdout.strip()
    await editor.request("session/archive", sessionId=stored)
    [row] = run("sessions", "list").stdout.splitlines()
    assert all(part in row for part in (copy, str(tmp_path), "Naïve 🙂 \\x1b[2J"))
    assert listed("--all", "--cwd", tmp_path) == [copy]
    assert run("sessions", "delete", stored).returncode == 0
    assert listed("--archived") == []
    gone = run("sessions", "show", stored)
    assert (gone.returncode, "is not known here" in gone.stderr) == (2, True)


async def test_what_was_said_stays_text_in_the_markdown(sessions, stored):
    shown = run("sessions", "show", stored).stdout
    assert shown == to_markdown(sessions.store.read(stored).records) + "\n"
    page = MarkdownIt().render(shown)
    assert (page.count("<h1>"), page.count("<h3>Tool: "), page.count("&lt;script&gt;")) == (1, 2, 4)
    assert "<strong>Done.</strong>" in page
    assert not any(active in page for active in ("<script>", "\x1b", "\u202e"))


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda document: b"", "not JSON"),
        (lambda document: document[:-30], "not JSON"),
        (lambda document: document.decode().encode("utf-16")[:-1], "saved as UTF-8"),
        (lambda document: b"[" * 100_000, "not JSON"),
        (lambda document: b"{}", "not a Galley session"),
        (lambda document: document.replace(b'"version":1', b'"version":2'), "newer Galley"),
        (lambda document: document.replace(b'"reason":"done"', b'"reason":7'), r"record \d+ is wrong \(reason: "),
        (lambda document: document.replace(b'"id":3,', b'"id":1,'), "record 3 is wrong"),
        (lambda document: document.replace(b'"roots"', b'"other"'), "names no folder"),
        (lambda document: bytes(MAX_BYTES + 1), "limit of 256 MiB"),
    ],
)
async def test_a_bad_file_is_refused_and_leaves_nothing(home, sessions, stored, spoil, said):
    with pytest.raises(GalleyError, match=said):
        sessions.import_(spoil(to_json(sessions.store.read(stored)).encode()))
    assert [folder.name for folder in (home.path / "sessions").iterdir()] == [stored]


async def test_a_fork_has_the_conversation_and_leaves_the_original_alone(editor, home, model, stored):
    before = (log := home.logs[0]).read_bytes()
    copy = run("sessions", "fork", stored[:5].upper()).stdout.removesuffix("\n")
    assert (await editor.load(copy)).user_text == ODD
    assert (copy != stored, log.read_bytes()) == (True, before)


async def test_an_ambiguous_or_empty_start_of_an_id_names_no_session(home, sessions, stored):
    assert run("sessions", "delete", "").returncode == 2
    twin = stored[:-1] + ("0" if stored[-1] != "0" else "1")
    shutil.copytree(home.path / "sessions" / stored, home.path / "sessions" / twin)
    refused = run("sessions", "delete", stored[:8])
    assert (refused.returncode, len(home.logs)) == (2, 2)
    assert all(f"  {it}  Naïve" in refused.stderr for it in (stored, twin))
    assert run("sessions", "export", twin, "--format", "markdown").stdout.startswith("# Naïve")
