"""Rules and modes, as seen through the calls that run, ask or are refused."""

import json
import subprocess

import pytest

from galley.agent.base.errors import UsageError
from galley.agent.config.load import load_settings
from galley.agent.core.user import PermissionRequest
from galley.agent.permissions.rules import Rule
from support.galley import KEY
from support.model import call, text


def shell(command, **more):
    return call("shell", command=command, **more)


def write(path):
    return call("write", path=path, content="new")


def rules(mode="ask", **lists):
    return f'mode = "{mode}"\n[permissions]\n' + "".join(f"{key} = {json.dumps(it)}\n" for key, it in lists.items())


@pytest.fixture
def fate(editor, model):
    """What becomes of a call if the user says no: it "runs", "asks" or is "denied"."""

    async def find_out(reply, answer="reject"):
        model.replies(reply, text("Done."))
        turn = await editor.prompt(answer=answer)
        find_out.options = {it["optionId"]: it["name"] for asked in turn.questions for it in asked["options"]}
        find_out.result = model.requests[-1].tool_results[-1]
        return "asks" if turn.questions else "denied" if find_out.result.startswith("Not run") else "runs"

    return find_out


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git status", "runs"),
        ("git", "runs"),
        ("cd sub && git log 2>&1", "runs"),
        ("cd .. && git log", "asks"),
        ("git log && touch marker", "asks"),
        ("git log\ntouch marker", "asks"),
        ("git log $(touch marker)", "asks"),
        ("X=1 git log", "asks"),
        ("git log > marker", "asks"),
        ("git log > out/log.txt", "runs"),
        ("git log < .env", "denied"),
        ("git push origin", "asks"),
        ("git log; (env rm -f a)", "denied"),
        ("git log 'unclosed", "asks"),
    ],
)
async def test_a_line_runs_unasked_only_if_all_of_it_is_allowed(fate, home, project, command, expected):
    (project / "sub").mkdir()
    allow, deny = ["shell(git *)", "edit(out/**)"], ["shell(rm *)", "read(.env)"]
    home.configure(rules(allow=allow, ask=["shell(git push *)"], deny=deny))
    assert await fate(shell(command)) == expected
    assert not (project / "marker").exists()


@pytest.mark.parametrize("mode", ["plan", "ask", "edit", "auto", "unrestricted"])
async def test_deny_rules_hold_in_every_mode_and_the_model_is_told_which(fate, home, project, mode):
    (project / ".env").write_text("TOKEN=swordfish")
    home.configure(rules(mode, allow=["read", "fetch"], deny=["read(**/.env)", "fetch(*.invalid)"]))
    assert await fate(call("read", path=".env")) == "denied"
    assert "deny rule read(**/.env)" in fate.result
    assert await fate(call("fetch", url="http://Docs.INVALID./a")) == "denied"


async def test_a_command_that_could_hide_a_denied_one_asks_even_when_unrestricted(fate, home):
    home.configure(rules("unrestricted", deny=["shell(rm *)"]))
    assert await fate(shell("$(echo rm) -f a")) == "asks"
    assert await fate(shell("echo rm")) == "runs"


async def test_no_tool_and_no_other_name_gets_round_a_read_rule(fate, home, model, project):
    (project / "app").mkdir()
    (project / "app/.env").write_text("TOKEN=swordfish\n")
    (project / "innocent.txt").symlink_to("app/.env")
    (project / "shared").write_text("OTHER=marlin\n")
    (project / ".env").symlink_to("shared")
    (project.parent / ".env").write_text("TOKEN=swordfish\n")
    home.configure(rules("unrestricted", deny=["read(**/.env)"]))
    for path in ("innocent.txt", "app/../app/.env", "app/.ENV", ".env", "../.env"):
        assert await fate(call("read", path=path)) == "denied", path
    assert await fate(call("grep", pattern="TOKEN", path="app/.env")) == "denied"
    assert await fate(call("edit", path="app/.env", old_string="TOKEN=x", new_string="y")) == "denied"
    assert await fate(call("grep", pattern="TOKEN")) == "runs"
    assert not any(secret in model.requests[-1].raw for secret in (b"swordfish", b"marlin"))


async def test_an_allow_rule_follows_no_link_out_of_the_project(fate, home, project, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (project / "src").symlink_to(tmp_path / "elsewhere")
    home.configure(rules(allow=["edit(src/**)", "edit(*.md)", f"edit({tmp_path}/named/**)"]))
    assert await fate(write("src/a.py")) == "asks"
    assert await fate(write("../a.md")) == "asks"
    assert await fate(write("docs/a.md")) == "runs"
    assert await fate(write("../named/a.py")) == "runs"


@pytest.mark.parametrize("mode", ["edit", "auto"])
async def test_files_that_run_code_later_ask_whatever_is_allowed(fate, home, project, mode):
    script = "git init -q; git config core.hooksPath tools/hooks; touch check; ln -s ../../check .git/hooks/pre-push"
    subprocess.run(script, shell=True, cwd=project, check=True)
    home.configure(rules(mode, allow=["edit", "read(/**)", "edit(/**)"]))
    paths = [".git/hooks/pre-commit", ".GIT/config", "sub/.vscode/tasks.json", ".galley/config.toml", str(home.config)]
    for path in [*paths, "tools/hooks/pre-commit", "check"]:
        assert await fate(write(path)) == "asks", path
        assert "allow_always" not in fate.options
    assert await fate(write(".gitignore")) == "runs"


async def test_changed_rules_do_not_take_effect_in_the_middle_of_a_session(fate, editor, home):
    await editor.new_session()
    home.configure(rules("unrestricted", allow=["shell"]))
    assert await fate(shell("true")) == "asks"


async def test_a_lasting_answer_says_in_plain_words_how_far_it_reaches(fate):
    for reply, words in [
        (write("a (1).txt"), "edits to a (1).txt"),
        (shell("echo '(a)' > b.txt"), "`echo '(a)'`, edits to b.txt"),
        (call("fetch", url="http://127.0.0.1:9/"), "fetching from 127.0.0.1"),
    ]:
        assert await fate(reply) == "asks"
        labels = fate.options["allow_always"], fate.options["reject_always"]
        assert labels == (f"Always allow {words}", f"Always reject {words}")


def test_a_label_says_that_a_folder_is_read_whole_and_that_a_host_has_every_port(tmp_path):
    def label(rule):
        return PermissionRequest(None, "", (rule,), None, leaves_sandbox=False).options["allow_always"]

    assert label(f"read({tmp_path})") == f"Always allow reading everything in {tmp_path}"
    assert label(f"read({tmp_path}/a)") == f"Always allow reading {tmp_path}/a"
    assert label("network(a.example.test)") == "Always allow connections to a.example.test on any port"


async def test_always_grants_what_it_names_for_this_project_and_no_more(fate, editor, project, tmp_path):
    assert await fate(shell("git status && rm a"), answer="allow_always") == "asks"
    assert fate.options["allow_always"] == "Always allow `git status`, `rm a`"
    assert await fate(shell("rm a")) == "runs"
    assert await fate(shell("rm b")) == "asks"
    assert list(project.iterdir()) == []
    await editor.new_session()
    assert await fate(shell("git status")) == "runs"
    await editor.new_session(tmp_path)
    assert await fate(shell("git status")) == "asks"


async def test_always_reject_denies_from_then_on(fate, editor):
    await fate(write("a.txt"), answer="reject_always")
    await editor.new_session()
    assert await fate(write("a.txt")) == "denied"
    assert await fate(write("sub/a.txt")) == "asks"


@pytest.mark.parametrize("reply", [shell("touch $(echo marker)"), shell("touch marker " + "a" * 200), write("mark*")])
async def test_always_is_neither_offered_nor_taken_where_no_narrow_scope_exists(fate, project, reply):
    await fate(reply, answer="allow_always")
    assert (set(fate.options) - {"allow_similar"}, list(project.iterdir())) == ({"allow", "reject"}, [])


async def test_a_yes_does_not_count_once_the_mode_has_changed_to_plan(fate, editor, project):
    async def switch_then_allow(request):
        await editor.set_mode("plan")
        return {"outcome": {"outcome": "selected", "optionId": "allow"}}

    await fate(write("a.txt"), answer=switch_then_allow)
    assert list(project.iterdir()) == []


async def test_a_title_cannot_pass_for_another_command(editor, model):
    model.replies(shell("rm -f a #\rls \u202e"), text("Done."))
    [question] = (await editor.prompt(answer="reject")).questions
    assert question["toolCall"]["title"] == r"rm -f a #\rls \u202e"


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("shel(ls)", 'Did you mean "shell"?'),
        ("write(src/**)", 'Did you mean "edit"?'),
        ("shell(ls", "KIND(PATTERN)"),
        ("read()", "empty"),
        ("read($HOME/a)", "write ~/"),
        ("fetch(https://example.com/)", "only the host"),
        ("read(!src)", "without !"),
        ("read(*/.\u200c./x)", "stays in it"),
        ("shell(a && b)", "shell(a && b)"),
    ],
)
def test_a_rule_that_could_never_match_is_an_error(home, rule, said):
    home.configure(rules(deny=[rule]))
    with pytest.raises(UsageError, match=r"permissions\.deny") as failure:
        load_settings({})
    assert said in str(failure.value)


async def test_allowing_every_command_still_asks_about_a_write_to_a_protected_file(fate, editor, home):
    home.configure(rules(allow=["shell"]))
    assert await fate(shell("echo $(date) > a.txt")) == "runs"
    assert await fate(shell("echo x > .git/hooks/pre-commit")) == "asks"
    assert "could run code later" in str(editor.seen().questions[-1]["toolCall"]["content"])


async def test_a_denied_link_denies_what_it_leads_to(fate, home, project):
    (project / "real").write_text("TOKEN=swordfish")
    (project / ".env").symlink_to("real")
    home.configure(rules(allow=["shell(cat *)"], deny=["read(.env)"]))
    assert await fate(shell("cat < .env")) == "denied"
    await fate(call("grep", pattern="TOKEN"))
    assert "swordfish" not in fate.result


async def test_a_deny_rule_holds_in_claude_codes_spelling_but_an_allow_rule_does_not(fate, home):
    home.configure(rules(deny=["shell(rm:*)"], allow=["shell(true:*)"]))
    assert [await fate(shell(it)) for it in ("rm a", "rm", "rmdir a", "true a")] == ["denied", "denied", "asks", "asks"]


@pytest.mark.parametrize(("rule", "warnings"), [("shell(echo test:*)", 1), ("shell(echo test':'*)", 0)])
async def test_a_colon_after_a_later_word_is_a_colon_and_is_warned_of(fate, editor, home, rule, warnings):
    home.configure(rules("unrestricted", deny=[rule]))
    assert [await fate(shell(it)) for it in ("echo test:unit", "echo test a")] == ["denied", "runs"]
    assert editor.seen().text.count("write `shell(echo test *)`") == warnings


async def test_the_warning_of_a_rule_shows_no_key_and_no_control_character(fate, editor, home):
    home.configure(rules(deny=[f"unconfined(curl \x1b{KEY}:*)"]))
    await fate(shell("true"))
    assert r"write `unconfined(curl \x1b[key hidden by Galley] *)`" in editor.seen().text
    assert KEY not in editor.seen().text


def test_an_unconfined_rule_is_read_in_claude_codes_spelling_too():
    assert Rule.parse("unconfined(docker:*)").other_meanings == [Rule.parse("unconfined(docker *)")]
