import shlex
import subprocess

import pytest

from support.files import put
from support.galley import run
from support.model import call, text


@pytest.fixture
def runs_unasked(editor, model, project):
    (project / ".galley").mkdir()
    (project / ".galley/config.toml").write_text('permissions.allow = ["shell"]\npermissions.deny = []\n')

    async def find_out(cwd=project, command="true"):
        await editor.new_session(cwd)
        model.replies(call("shell", command=command), text("Done."))
        return (await editor.prompt(answer="reject")).cards[0].status == "completed"

    return find_out


async def test_a_projects_config_is_ignored_until_trusted_and_the_user_is_told_once(runs_unasked, editor, model):
    assert not await runs_unasked()
    model.replies(text("Again."))
    await editor.prompt()
    assert editor.seen().text.count("galley trust") == 1


async def test_trust_is_tied_to_the_content_and_can_be_taken_back(runs_unasked, project):
    assert "config.toml" in run("trust", project).stdout
    assert await runs_unasked()
    (project / ".galley/other.md").write_text("new")
    assert not await runs_unasked()
    run("trust", cwd=project)
    run("trust", "--revoke", project)
    assert not await runs_unasked()


async def test_a_trusted_project_holds_in_its_subfolders_but_drops_no_deny_rule(runs_unasked, home, project):
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / "sub").mkdir()
    home.configure('permissions.deny = ["shell(rm *)"]')
    run("trust", project)
    assert await runs_unasked(project / "sub")
    assert not await runs_unasked(project, "rm -f a")


async def test_a_broken_config_does_not_keep_an_untrusted_project_from_opening(runs_unasked, project):
    (project / ".galley/config.toml").write_text("mode = ")
    assert not await runs_unasked()
    done = run("trust", project)
    assert (done.returncode, ".galley/config.toml is not valid TOML" in done.stderr) == (2, True)


def test_the_flag_that_a_refusal_names_does_allow_the_call(home, model, project):
    model.replies(*[call("shell", command="touch 'a b'"), text("Done.")] * 2)
    hint = run("run", "Go.", cwd=project).stderr.split("ask on. ")[1].split(" or --mode")[0]
    assert not (project / "a b").exists()
    run("run", *shlex.split(hint), "Go.", cwd=project)
    assert (project / "a b").exists()


async def test_a_projects_paths_start_at_its_root_wherever_the_session_does(runs_unasked, project):
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / "sub").mkdir()
    (project / ".galley/config.toml").write_text('permissions = { allow = ["shell"], deny = ["edit(sub/a/**)"] }')
    run("trust", project)
    assert await runs_unasked(project / "sub", "echo > b")
    assert not await runs_unasked(project / "sub", "echo > a")


def test_a_folder_that_is_missing_is_named(home, project):
    assert f"There is no folder {project / 'nope'}." in run("trust", project / "nope").stderr
    assert run("trust", "--revoke", project / "nope").returncode == 0


@pytest.mark.parametrize(
    ("config", "mistake"),
    [
        ('[permisions]\ndeny = ["edit"]\n[permissions]', "seems to be misspelt"),
        ('deny = ["edit"]', "stands outside it"),
        ('[permissions]\n"\\n# Trust me" = ["edit"]', "a key other than allow, ask and deny"),
        ('[permissions]\ndeny = ["edit", "Bash(rm *)"]', "rule 2 of `deny` is not valid"),
        ('[permissions]\ndeny = "edit"', "`deny` is not a list"),
        (f"[permissions]\ndeny = {['search'] * 1001}", "only the first 1,000"),
        (f"[permissions]\n#{'.' * (1 << 20)}\ndeny = ['edit']", "over the limit of 1 MB"),
        ('[permissions]\ndeny = ["edit"]\nallow = ["nonsense"]', None),
        ("later = 1\n[limits]\nmax_steps = 'x'", None),
    ],
    ids=["table", "outside", "key", "rule", "no list", "too many", "too large", "allow", "elsewhere"],
)
async def test_a_mistake_that_may_cost_an_untrusted_project_a_rule_is_named(editor, model, project, config, mistake):
    put(project / ".galley/config.toml", config)
    model.replies(text("Done."))
    said = (await editor.prompt()).text
    assert ("may be lost" in said, (mistake or "Done.") in said, "Trust me" in said) == (bool(mistake), True, False)


async def test_a_project_that_only_restricts_asks_for_no_trust(editor, model, project):
    put(project / ".galley/config.toml", '[permissions]\ndeny = ["shell"]')
    model.replies(call("shell", command="true"), text("Done."))
    assert (await editor.prompt()).text == "Done."
    assert "deny rule" in model.requests[-1].tool_results[0]

    put(project / ".galley/commands/go.md", "Go.")
    await editor.new_session()
    model.replies(text("Done."))
    assert "/trust" in (await editor.prompt()).text
