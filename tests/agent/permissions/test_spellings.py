"""Rules hold for each spelling of a name, since some disks take several for one file."""

import unicodedata

import pytest

from support.files import put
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
