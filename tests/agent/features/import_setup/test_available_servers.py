"""`extensions/available` and `galley mcp list --all`."""

import json

import pytest

from support.editor import Refused
from support.files import put
from support.galley import run

SECRET = "hunter2"  # It is too short to be recognised as a key.


@pytest.fixture
def servers(user, home, project):
    own = f'command = "/usr/bin/touch"\nargs = ["started", "{SECRET}"]\nenv.A = "{SECRET}"'
    web = f'url = "https://me:{SECRET}@example.test/{SECRET}?k={SECRET}"\ntransport = "sse"\nheaders.A = "{SECRET}"'
    home.configure(f"[mcp_servers.git]\n{own}\n[mcp_servers.web]\n{web}")
    put(project / ".galley/config.toml", '[mcp_servers.git]\ncommand = "uvx"')
    put(project / ".mcp.json", json.dumps({"mcpServers": {"web": {"command": "a"}, "db": {"command": "b"}}}))
    line = {"command": f"KEY={SECRET} node main.js --token a/{SECRET}"}
    folders = {project: "here", project.parent / "other": "elsewhere"}
    projects = {str(folder): {"mcpServers": {name: {"command": "npx"}}} for folder, name in folders.items()}
    user.has(".claude.json", {"mcpServers": {"line": line}, "projects": projects})
    user.has(".claude/settings.json", {})


async def available(editor, **params):
    reply = await editor.request("_galley/extensions/available", **params)
    assert SECRET not in json.dumps(reply)
    fields = ("name", "source", "agent", "transport", "target", "trusted", "used")
    return [tuple(it[name] for name in fields) for it in reply["extensions"]], reply["problems"]


async def test_servers_are_listed_with_their_source_and_without_their_secrets(servers, editor, project):
    own = [
        ("git", "user", None, "stdio", "touch", None, True),
        ("web", "user", None, "sse", "example.test", None, True),
    ]
    line = ("line", "agent", "claude", "stdio", "node", None, False)
    assert await available(editor) == ([*own, line], [])
    assert (await available(editor, cwd=str(project)))[0] == [
        ("git", "project", None, "stdio", "uvx", False, False),
        *own,
        ("web", "project", None, "stdio", "a", False, False),
        ("db", "project", None, "stdio", "b", False, False),
        line,
        ("here", "agent", "claude", "stdio", "npx", None, False),
    ]
    assert f"db    b  ({project / '.mcp.json'}, not trusted)" in run("mcp", "list", "--all", cwd=project).stdout
    assert run("trust", cwd=project).returncode == 0
    listed, _ = await available(editor, cwd=str(project))
    assert [it[5:] for it in listed[:5]] == [(True, True), (None, False), (None, True), (True, False), (True, True)]
    assert not (project / "started").exists()


async def test_a_file_that_cannot_be_read_is_named_and_the_rest_is_listed(servers, user, editor, project):
    for path in (project / ".galley/config.toml", project / ".mcp.json", user.path / ".claude.json"):
        path.write_text("{")
    listed, problems = await available(editor, cwd=str(project))
    assert [it[0] for it in listed] == ["git", "web"]
    assert all(name in text for name, text in zip((".mcp.json", "config.toml", ".claude.json"), problems, strict=True))


@pytest.mark.parametrize("method", ["extensions/available", "onboarding/import/scan", "onboarding/import/apply"])
async def test_a_cwd_must_be_a_folder(user, editor, project, method):
    for cwd, problem in (("project", "absolute path"), (str(project / "missing"), "existing folder")):
        with pytest.raises(Refused, match=problem) as refusal:
            await editor.request(f"_galley/{method}", cwd=cwd, **{"agents": []} if "apply" in method else {})
        assert refusal.value.code == -32602


async def test_an_import_with_a_cwd_does_what_the_command_does_there(user, editor, project, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "own")
    put(project / "own/.claude.json", json.dumps({"mcpServers": {"db": {"command": "b"}}}))
    put(project / "own/settings.json", json.dumps({"permissions": {"deny": ["Read(/notes.txt)"]}}))
    assert await editor.request("_galley/onboarding/import/scan", cwd=str(user.path)) == {"agents": []}
    shown = run("import", cwd=project).stdout
    [claude] = (await editor.request("_galley/onboarding/import/apply", agents=["claude"], cwd=str(project)))["agents"]
    assert [item["name"] for item in claude["items"] if item["name"] in shown] == ["db", *user.rules["deny"]]
    assert f"read({project / 'own/notes.txt'})" in user.rules["deny"]


def test_each_malformed_server_gets_a_line_without_its_values(user, project):
    entries = {"ok": {"command": "x"}, "d": 5, "e": {"url": "x.example.test/hunter2"}}
    put(project / ".mcp.json", json.dumps({"mcpServers": entries}))
    put(user.path / ".cursor/mcp.json", json.dumps({"mcpServers": {"f": {"args": ["hunter2"]}}}))
    done = run("mcp", "list", "--all", cwd=project)
    assert done.stdout.startswith("ok ") and "hunter2" not in done.stderr
    assert [line.split("`")[1] for line in done.stderr.splitlines()] == ["d", "e", "f"]
