"""What may not be read never reaches the model."""

import json

import pytest

from galley.agent.config.project import ProjectDecisions
from galley.tools.secrets import HIDDEN
from support.editor import Refused
from support.files import put
from support.galley import KEY
from support.suggestions import SET_UP, Typist, applied, editable, prompt_of, replacing, rewrite, span


async def is_kept_from_the_model(typist, model, name):
    """Offers the file in every way: as the document, as a recent edit, and in each part of the context."""
    typist.open(name, "PRIVATE = 1")
    typist.change(name, "PRIVATE = 2")
    model.replies(rewrite(""))
    await typist.suggest(name)

    entry = {"uri": typist.uri(name), "range": span(0, 0), "severity": "error", "languageId": "python"}
    entry |= dict.fromkeys(("text", "diff", "message"), "PRIVATE") | {"excerpts": [{"text": "PRIVATE"}]}
    context = {it: [entry] for it in ("recentFiles", "relatedSnippets", "editHistory", "openFiles", "diagnostics")}
    for asker in (typist, await Typist.start(typist.editor)):  # The second has only the client's word for the edit.
        asker.open("public.py", "a = 1")
        model.replies(rewrite(""))
        await asker.suggest("public.py", context=context)
    assert "public.py" in prompt_of(model.requests[-1])
    return not any(b"PRIVATE" in request.raw for request in model.requests)


@pytest.mark.parametrize("name", ["notes/a.txt", "notes/a b#?é.txt", "environment.py"])
async def test_a_file_that_no_rule_covers_is_sent(typist, model, name):
    assert not await is_kept_from_the_model(typist, model, name)
    assert f"An excerpt of {name} " in prompt_of(model.requests[0])


@pytest.mark.parametrize("source", ["deny", "ask", "untrusted project", "claude", "lasting answer"])
async def test_a_rule_holds_from_the_moment_that_it_is_made(home, project, typist, model, source):
    rules = ["read(notes/**)"]
    match source:
        case "deny" | "ask":
            home.configure(f'{SET_UP}[permissions]\nallow = ["read"]\n{source} = {rules}')
        case "untrusted project":
            put(project / ".galley/config.toml", f"[permissions]\ndeny = {rules}")
        case "claude":
            put(project / ".claude/settings.json", json.dumps({"permissions": {"deny": ["Read(./notes/**)"]}}))
        case "lasting answer":
            with ProjectDecisions(home.path, project).edit() as decisions:
                decisions.deny += rules
    assert await is_kept_from_the_model(typist, model, "notes/a.txt")


@pytest.mark.parametrize(
    "name", [".env", "app/.ENV.local", "tls/server.pem", "id_ed25519", "../outside.py", "untitled:1"]
)
async def test_secret_files_and_those_outside_the_workspace_need_no_rule(typist, model, name):
    assert await is_kept_from_the_model(typist, model, name)


@pytest.mark.parametrize("form", ["{uri}/%2Eenv", "{uri}/a%00.py", "file://box{path}/a.py", "git:{path}/a.py", "x://["])
async def test_a_uri_is_decoded_and_must_name_a_file_of_this_machine(project, typist, model, form):
    assert await is_kept_from_the_model(typist, model, form.format(uri=project.as_uri(), path=project))


@pytest.mark.parametrize(
    ("link", "target", "opened"),
    [
        ("a.py", ".env", "a.py"),
        ("a.py", "../outside.py", "a.py"),
        ("up", "..", "up/outside.py"),
        ("app/.env", "../values.txt", "app/.env"),
        ("app/private", "../plain", "app/private/a.py"),
        (".env", "values.txt", "values.txt"),
        ("a.py", "a.py", "a.py"),
    ],
)
async def test_links_are_followed_and_their_own_names_count(home, project, typist, model, link, target, opened):
    home.configure(f'{SET_UP}[permissions]\ndeny = ["read(private)"]')
    put(project / "values.txt", "")
    (project / "app").mkdir()
    (project / link).symlink_to(target)
    assert await is_kept_from_the_model(typist, model, opened)


async def test_a_workspace_that_is_opened_through_a_link_has_its_rules(home, editor, model, project):
    home.configure(f'{SET_UP}[permissions]\ndeny = ["read(./*.txt)"]')
    (project / "a.txt").symlink_to("a.py")
    editor.project = project.with_name("link")
    editor.project.symlink_to(project)
    assert await is_kept_from_the_model(await Typist.start(editor), model, "a.txt")


async def test_each_folder_of_the_workspace_brings_its_own_rules(editor, model, project):
    second = put(project.with_name("second") / ".galley/config.toml", "[permissions]\nask = ['read(./a.py)']").parents[
        1
    ]
    folders = [{"uri": folder.as_uri(), "name": folder.name} for folder in (project, second)]
    typist = await Typist.start(editor, workspaceFolders=folders)
    assert await is_kept_from_the_model(typist, model, "../second/a.py")
    assert not await is_kept_from_the_model(typist, model, "../second/b.py")


async def test_galleys_own_files_are_not_sent_from_a_workspace_that_holds_them(home, editor, model):
    editor.project = home.path.parent
    assert await is_kept_from_the_model(await Typist.start(editor), model, "home/config.toml")


async def test_rules_that_cannot_be_read_stop_the_request(home, project, typist, model):
    put(ProjectDecisions(home.path, project).path, "{")
    typist.open("a.py", "a = 1")
    with pytest.raises(Refused, match="damaged"):
        await typist.suggest("a.py")
    assert not model.requests


@pytest.mark.parametrize("key", [KEY, "server-token-first-half\nserver-token-second-half"])
async def test_known_keys_are_hidden_everywhere_and_their_lines_are_not_edited(home, typist, model, key):
    home.configure(f'{SET_UP}[mcp_servers.s]\ncommand = "s"\nenv = {{ TOKEN = {json.dumps(key)} }}')
    content = f'above = "{key}"\na = 1\nbelow = "{key}"\n'
    typist.open("a.py", "a = 1\n")
    typist.change("a.py", content)
    long = f"{key} " * 500  # It is shortened in the middle of a key.
    entry = {"range": span(0, 0), "severity": key, "message": long, "diff": long}
    context = {"diagnostics": [entry | {"uri": typist.uri("a.py")}], "editHistory": [entry | {"uri": typist.uri("b")}]}
    model.replies(replacing("1", "2"))
    suggestion = await typist.suggest("a.py", 1 + key.count("\n"), context=context)

    assert applied(content, suggestion["edits"]) == content.replace("a = 1", "a = 2")
    assert HIDDEN not in editable(request := model.requests[0]) and f'+above = "{HIDDEN}"' in prompt_of(request)
    assert not [key[at : at + 6] for at in range(len(key) - 5) if key[at : at + 6] in prompt_of(request)]
    for column in (0, 15):  # Beside the key, and inside it.
        assert not await typist.suggest("a.py", 0, column)
    assert len(model.requests) == 1


@pytest.mark.parametrize("name", [".galley/config.toml", ".claude/settings.json"])
async def test_nothing_is_sent_while_the_projects_rules_cannot_be_read(project, typist, model, name):
    typist.open("a.py", "PRIVATE = 1")
    put(project / name, "<<<<<<< HEAD")
    with pytest.raises(Refused, match=name):
        await typist.suggest("a.py")
    assert model.requests == []
