"""Rules hold for each spelling of a name, since some disks take several for one file."""

import sys
import unicodedata

import pytest

from support.files import put
from support.policy import effect_of
from support.replies import call, text

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "privé") for form in ("NFC", "NFD"))


@pytest.mark.parametrize("pattern", ["{}/**", "{}", "*/{}*", "priv?"])
@pytest.mark.parametrize(("in_rule", "on_disk"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED.upper())])
async def test_a_deny_rule_covers_both_unicode_forms(editor, home, model, project, pattern, in_rule, on_disk):
    home.configure(f"[permissions]\ndeny = ['read({pattern.format(in_rule)})']")
    secret = put(project / on_disk / on_disk / "a.txt", "the secret")
    model.replies(call("read", path=str(secret)), call("grep", pattern="secret"), text("Done."))
    await editor.prompt()
    denied, found = model.requests[-1].tool_results
    assert "deny rule" in denied and "a.txt" not in found


@pytest.mark.parametrize("line", ["rm.exe a", "/mnt/c/bin/RM.EXE a", "winpty rm a", "bash.exe -c 'rm a'"])
async def test_a_deny_rule_covers_the_windows_name_of_a_program(editor, home, model, line):
    home.configure("mode = 'unrestricted'\n[permissions]\ndeny = ['shell(rm *)']")
    model.replies(call("shell", command=line), text("Done."))
    assert "deny rule" in (await editor.prompt()).cards[0].output


@pytest.mark.parametrize("line", ["./deploy.cmd a", "tools/Deploy.CMD -v a", "env ./deploy.cmd a"])
def test_a_deny_rule_may_name_a_program_with_its_suffix(project, line):
    assert effect_of(project, "shell", line, deny=["shell(deploy.cmd a)"]) == "deny"


@pytest.mark.parametrize(
    ("line", "on_linux", "on_windows"),
    [
        ("npm run start", "allow", "allow"),
        ("npm run start -- --port 1", "allow", "allow"),
        ("start a", "allow", "ask"),
        ("pwsh.exe -c 'del a'", "ask", "ask"),
    ],
)
def test_only_what_starts_another_shell_may_hide_a_denied_command(project, monkeypatch, line, on_linux, on_windows):
    for system, expected in [("linux", on_linux), ("win32", on_windows)]:
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", system)
            assert effect_of(project, "shell", line, deny=["shell(rm *)"]) == expected


def test_in_another_shell_any_line_may_hide_a_denied_command(project):
    assert effect_of(project, "shell", "ri a", deny=["shell(rm *)"], is_bash=False) == "ask"


async def test_a_protected_name_with_a_character_that_hfs_ignores_asks(editor, model):
    await editor.set_mode("edit")
    model.replies(call("write", path="sub/.g\u200cit/hooks/pre-commit", content=""), text("Done."))
    assert len((await editor.prompt(answer="reject")).questions) == 1
