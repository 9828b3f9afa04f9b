import json
import re
import subprocess

import pytest

from galley.agent.base.errors import GalleyError
from galley.agent.cli.starting_point import StartFlags
from galley.agent.config.project import ProjectDecisions
from support.files import put
from support.galley import GALLEY, run
from support.model import call, text
from support.outside import program
from support.undo import shell


@pytest.fixture(autouse=True)
def trees(home, project, monkeypatch):
    """The project is a repository with one commit. Returns the folder of its worktrees."""
    program("git")
    put(project / "sub/a.txt", "committed")
    shell(project, "git init -b main; git add .; git commit -m First")
    monkeypatch.chdir(project)
    return project.with_name(f"{project.name}.worktrees")


def enter(name, **flags):
    return StartFlags(worktree=name, **flags).starting_point().enter({})


def test_a_run_works_in_the_worktree_and_can_be_continued_there(model, project, trees):
    put(project / "sub/a.txt", "uncommitted")
    model.replies(call("write", path="b.txt", content="b"), text("Written."), text("Yes."))
    first = run("run", "--worktree", "fix/b", "--mode", "edit", "--file", "a.txt", "Write.", cwd=project / "sub")
    assert first.stdout == "Written.\n"
    assert f"Working in {trees}/fix/b, on the branch fix/b.\nIt starts from the last commit, without" in first.stderr
    assert "uncommitted" not in "".join(model.requests[0].user_texts)
    assert run("run", "--worktree", "fix/b", "-c", "Done?", cwd=project / "sub").stdout == "Yes.\n"
    assert "Write." in model.requests[-1].user_texts
    assert shell(trees / "fix/b", "git status -sb") == "## fix/b\n?? sub/b.txt"
    assert shell(project, "git status -sb") == "## main\n M sub/a.txt"


def test_a_session_of_the_project_gets_into_a_worktree_only_as_a_fork(home, model, project, trees):
    model.replies(text("A plan."), text("Done."))
    run("run", "Plan.")
    for flags in ({"latest": True}, {"session": home.logs[0].parent.name}):
        with pytest.raises(GalleyError, match="Add --fork"):
            enter("a", **flags)
    assert not trees.exists()
    assert run("run", "-c", "--fork", "--worktree", "a", "Do it.").returncode == 0
    assert "Plan." in model.requests[1].user_texts
    assert str(trees / "a") in "".join(model.requests[1].user_texts)
    assert [it["cwd"] for it in json.loads(run("sessions", "list", "--json").stdout)] == [f"{trees}/a", str(project)]


def test_runs_start_side_by_side(trees):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    runs = [subprocess.Popen([GALLEY, "run", "--worktree", name, "/status"], **options) for name in "aab"]
    assert [it.wait() for it in runs] == [0, 0, 0]
    assert [shell(trees / name, "git status -sb") for name in "ab"] == ["## a", "## b"]


def test_a_second_run_keeps_all_work_and_names_the_true_branch(trees, capfd):
    shell(enter("a"), "git switch -c other; rm -r sub; echo mine > new.txt")
    assert enter("a") == enter("a", cwd=trees / "a") == trees / "a"
    assert shell(trees / "a", "git status -s") == "D sub/a.txt\n?? new.txt"
    assert capfd.readouterr().err.endswith("on the branch other.\n")
    assert enter("b", cwd=trees / "a") == trees / "b"


def test_a_checkout_that_was_stopped_is_finished_but_overwrites_nothing(project, trees):
    shell(project, f"git worktree add --no-checkout -b a {trees}/a")
    put(trees / "a/sub/a.txt", "mine")
    with pytest.raises(GalleyError, match="would be overwritten"):
        enter("a")
    (trees / "a/sub/a.txt").unlink()
    assert (enter("a") / "sub/a.txt").read_text() == "committed"


@pytest.mark.parametrize("name", ["", "../up", "/tmp/a", "a b", "-f", "HEAD", "@", "@{-1}", ".git", "a.lock"])
def test_a_bad_name_is_refused(name):
    with pytest.raises(GalleyError, match="not a valid name"):
        enter(name)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("rm -rf .git", "needs a git repository"),
        ("rm -rf .git; git init", "needs a commit"),
        ("git branch a", "branch a exists already.*git worktree add"),
        ("git branch a/b", "cannot create 'refs/heads/a'"),
        ("git init $PWD.worktrees/a", "is no worktree of this repository"),
        ("touch $PWD.worktrees", "cannot create"),
    ],
)
def test_what_is_in_the_way_is_named(project, script, reason):
    shell(project, script)
    with pytest.raises(GalleyError, match=reason):
        enter("a")


@pytest.mark.parametrize("flag", [("--file", "missing"), ("--model", "antropic/x")])
def test_a_mistake_in_another_flag_leaves_no_worktree(project, trees, flag):
    assert run("run", "--worktree", "a", *flag, "Go.").returncode == 2
    assert (trees.exists(), shell(project, "git branch")) == (False, "* main")


def test_a_link_cannot_lead_a_later_run_out_of_the_worktree(project, tmp_path):
    shell(enter("a"), f"rm -r sub; ln -s {tmp_path} sub")
    with pytest.raises(GalleyError, match="through a link"):
        enter("a", cwd=project / "sub")


def test_nothing_of_the_repository_runs(project, tmp_path, capfd):
    put(script := tmp_path / "script", f"#!/bin/sh\ntouch {tmp_path}/ran\ncat")
    script.chmod(0o700)
    put(project / ".gitattributes", "a.txt filter=plain\nb.txt filter=a=b\nc.txt filter=late\n")
    put(project / ".git/late", f'[filter "late"]\nsmudge = {script}\n')
    shell(
        project,
        f"""echo b > b.txt; echo c > c.txt; git add .; git commit -m Filters; touch -d tomorrow sub/a.txt b.txt
        for hook in post-checkout reference-transaction post-index-change; do cp {script} .git/hooks/$hook; done
        for key in filter.plain.smudge filter.plain.clean filter.a=b.smudge core.fsmonitor; do
            git config $key {script}
        done
        git config filter.plain.required true; git config includeIf.onbranch:a.path late""",
    )
    assert (enter("a") / "sub/a.txt").read_text() == "committed"
    assert not (tmp_path / "ran").exists()
    assert "has not run git's filter plain" in capfd.readouterr().err


def test_lasting_refusals_and_uncommitted_rules_hold_in_the_worktree(home, model, project, trees):
    with ProjectDecisions(home.path, project).edit() as decisions:
        decisions.deny.append("shell(touch *)")
    put(project / ".claude/settings.local.json", '{"permissions": {"deny": ["Bash(mkdir:*)"]}}')
    model.replies(call("shell", command="touch made"), call("shell", command="mkdir made"), text("Refused."))
    assert run("run", "--worktree", "a", "--mode", "unrestricted", "--fail-on-denied", "Go.").returncode == 5
    assert not (trees / "a/made").exists()


def test_the_rules_hold_when_a_session_is_continued_by_its_id_in_a_subfolder(home, model, project):
    put(project / ".claude/settings.local.json", '{"permissions": {"deny": ["Read(/sub/a.txt)"]}}')
    model.replies(text("Hello."), call("read", path="a.txt"), text("Refused."))
    run("run", "--worktree", "a", "Hello.", cwd=project / "sub")
    run("run", "--session", home.logs[0].parent.name, "Read.")
    assert "deny rule" in model.requests[-1].tool_results[0]


def test_a_checkout_that_is_a_worktree_itself_passes_on_its_own_rules(model, project, tmp_path):
    shell(project, f"git worktree add {tmp_path}/mine")
    put(tmp_path / "mine/.claude/settings.local.json", '{"permissions": {"deny": ["Read(/sub/a.txt)"]}}')
    model.replies(call("read", path="sub/a.txt"), text("Refused."))
    assert f"{tmp_path}/mine.worktrees/a" in run("run", "--worktree", "a", "Read.", cwd=tmp_path / "mine").stderr
    assert "deny rule" in model.requests[-1].tool_results[0]


def test_a_command_cannot_read_the_denied_files_of_the_original(auto_user, model, project):
    put(project / ".galley/config.toml", 'permissions.deny = ["read(private/**)"]')
    for name in ("private/key", "sub/token.txt", "notes.txt"):
        put(project / name, f"The text of {name}.")
        model.replies(call("shell", command=f"cat {project / name}"))
    model.replies(text("Done."))
    run("run", "--worktree", "a", "--deny", "read(token.txt)", "Go.")
    assert re.findall(r"The text of (\S+)\.", "\n".join(model.requests[-1].tool_results)) == ["notes.txt"]


def test_the_folder_of_a_recipe_is_the_one_in_the_worktree(model, project, trees):
    def recipe(**fields):
        return json.dumps({"title": "R", "prompt": "Go."} | fields)

    def retry(name):
        return {"checks": [{"type": "shell", "command": f"touch {{{{ recipe_dir }}}}/{name}"}]}

    entry = {"name": "part", "path": "{{ recipe_dir }}/sub/part.json"}
    put(project / "main.json", recipe(retry=retry("one"), sub_recipes=[entry]))
    put(project / "sub/part.json", recipe(retry=retry("two")))
    model.replies(call("subrecipe__part"), text("The report."), text("Done."))
    assert run("run", "--worktree", "a", "--mode", "unrestricted", "--recipe", "main.json").returncode == 0
    assert shell(trees / "a", "git status -s") == "?? one\n?? sub/two"


def test_sandboxed_commands_can_commit_there_and_cannot_write_to_the_project(auto_user, model, project):
    command = f"echo b > b.txt && git add b.txt && git commit -m Second; touch {project}/escaped"
    model.replies(call("shell", command=command), text("Done."))
    assert run("run", "--worktree", "a", "--fail-on-denied", "Go.").returncode == 0
    assert shell(project, "git log --format=%s a; git status -sb") == "Second\nFirst\n## main"
