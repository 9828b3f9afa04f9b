"""Which everyday command lines run and which ask, as the user sees it."""

import json
import sys

import pytest

from galley.agent.permissions import commands
from galley.agent.permissions.shell.arguments import MAX_NAMES
from support.files import put
from support.galley import in_process
from support.model import call, text
from support.outside import program

COMMIT = "git commit -q --allow-empty -m \"$(cat <<'EOF'\nAdd a thing\n\nWhy: $(touch marker) & more\nEOF\n)\""


@pytest.fixture
def asking(model, home, project):
    """Runs the lines in one session, and returns those that asked, each with its "always" option if it had one."""

    async def run(lines, mode="ask", answer="reject", **rules):
        lists = "".join(f"{effect} = {json.dumps(it)}\n" for effect, it in rules.items())
        home.configure(f'mode = "{mode}"\n[permissions]\n{lists}')
        asked, run.output = {}, ""
        async with in_process(project) as editor:
            await editor.initialize()
            for line in lines:
                model.replies(call("shell", command=line), text("Done."))
                for question in (await editor.prompt(answer=answer)).questions:
                    asked[line] = {it["optionId"]: it["name"] for it in question["options"]}.get("allow_always")
                run.output += model.requests[-1].tool_results[-1]
        return asked

    return run


@pytest.fixture
def sandbox():
    program("sandbox-exec" if sys.platform == "darwin" else "bwrap")


async def test_plain_bash_runs_in_auto_under_a_deny_rule(asking, sandbox):
    plain = ["[[ -f a ]]", "echo sum $((1+2))", "f=a.py; echo ${f%.py}.txt", "case a in a) echo `pwd`;; esac"]
    plain += ["true | true; echo ${PIPESTATUS[0]}", "echo $'a\\n'"]
    hiding = "x='a[$(git push)]'; echo $((x))"
    assert list(await asking([*plain, hiding], "auto", deny=["shell(git push *)"])) == [hiding]
    assert "sum 3" in asking.output
    assert "a.txt" in asking.output


async def test_allowed_programs_may_take_a_quoted_document_and_an_exit_status(asking, project):
    setup = "git init -q && git config user.name a && git config user.email a@example.com"
    lines = [setup, COMMIT, 'git log --format=%B; echo "exit $?"']
    assert await asking(lines, allow=["shell(git *)", "shell(cat *)", "shell(echo *)"]) == {}
    assert "Why: $(touch marker) & more" in asking.output
    assert "exit 0" in asking.output
    assert not (project / "marker").exists()
    assert await asking([COMMIT], allow=["shell(git *)"]) == {COMMIT: "Always allow `cat`"}


async def test_a_harmless_variable_can_be_allowed_for_good_and_no_other_can(asking):
    allow, line = ["shell(git *)"], "CI=1 git status"
    assert await asking([line], answer="allow_always", allow=allow) == {line: "Always allow `CI=1 git status`"}
    others = [f"{it} git status" for it in ("PATH=.", "LD_PRELOAD=a.so", "GIT_PAGER=a", "CI=1 PATH=.", "CI=$HOME")]
    assert await asking([line, *others], allow=allow) == dict.fromkeys(others)


@pytest.mark.parametrize("mode", ["ask", "unrestricted"])
async def test_an_argument_that_names_a_denied_file_asks(asking, project, mode):
    for name, content in {"marker.txt": "swordfish", "sub/key": "swordfish", "other.md": "marlin"}.items():
        put(project / name, content)
    (project / "link").symlink_to("marker.txt")
    naming = ["cat marker.txt", "cat sub/../'marker'.txt", "cat link", "cat m*", "cd sub && cat key", "cat */k?y"]
    naming += ["cat --file=marker.txt", "cat -fmarker.txt", "cat @marker.txt", "cat HEAD:marker.txt"]
    naming += ["cat marker.{txt,md}", 'cat "$PWD/marker.txt"', "env sh -c 'cat link'", "for f in link; do cat $f; done"]
    others = ["cat other.md", "cat *.md", "cat 'm*'", "cat sub/marker.txt", "echo 'leave marker.txt alone'"]
    rules = {"allow": ["shell"], "deny": ["read(marker.txt)"], "ask": ["read(sub/key)"]}
    assert await asking([*naming, *others], mode, **rules) == dict.fromkeys(naming)
    assert "marlin" in asking.output
    assert "swordfish" not in asking.output


async def test_the_sandbox_hides_a_denied_file_with_no_question(asking, project, sandbox):
    put(project / "marker.txt", "swordfish")
    assert await asking(["cat marker.txt"], "auto", deny=["read(marker.txt)"]) == {}
    assert "swordfish" not in asking.output


@pytest.mark.parametrize("mode", ["ask", "auto", "plan"])
async def test_a_denied_file_that_the_sandbox_does_not_hide_asks(asking, project, sandbox, mode):
    shown, hidden = ["../other/.env", "node_modules/a/.env"], ["sub/.env", ".venv/a.key", "../keys/a"]
    for name in (*shown, *hidden):
        put(project / name, "swordfish")
    rules = {"allow": ["look"], "deny": ["read(.env)", "read(.venv/*.key)", "read(../keys)"]}
    asked = await asking([f"cat {name}" for name in (*shown, *hidden)], mode, **rules)
    assert list(asked) == [f"cat {name}" for name in shown]
    assert "swordfish" not in asking.output


async def test_a_glob_that_is_too_wide_to_check_asks(asking, project):
    for number in range(int(MAX_NAMES**0.5) + 1):
        (project / str(number)).symlink_to(".")
    assert list(await asking(["echo */*/a", "echo */a"], allow=["shell"], deny=["read(.env)"])) == ["echo */*/a"]


@pytest.mark.parametrize("mode", ["ask", "auto"])
async def test_a_line_is_parsed_once_for_a_call(asking, monkeypatch, sandbox, mode):
    lines, parse = [], commands.parse
    monkeypatch.setattr(commands, "parse", lambda line, cwd: lines.append(line) or parse(line, cwd))
    await asking(["cat < a"], mode, "allow", allow=["unconfined(true)"])
    assert lines == ["cat < a"]


@pytest.mark.parametrize("line", ["cat < link/key", "cd link && cat < key"])
async def test_a_line_is_judged_anew_once_a_link_has_changed(editor, home, model, project, line):
    home.configure('mode = "unrestricted"\n[permissions]\ndeny = ["read(./closed)"]')
    results = []
    for folder in ("open", "closed"):
        put(project / folder / "key", folder)
        (project / "link").unlink(missing_ok=True)
        (project / "link").symlink_to(folder)
        model.replies(call("shell", command=line), text("Done."))
        await editor.prompt()
        results.append(model.requests[-1].tool_results[-1])
    assert results == ["open", "Not run: the user has the deny rule read(./closed)."]
