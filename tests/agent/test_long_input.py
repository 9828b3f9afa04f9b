"""Input on which a careless pattern takes quadratic time. At these sizes, such a pattern would run for hours."""

from dataclasses import replace
from pathlib import Path

import pytest

from galley.agent.base.errors import UsageError
from galley.agent.config.settings import redact_text
from galley.agent.features.lsp.edits import Edit
from galley.agent.features.lsp.syntax import new_syntax_errors
from galley.agent.features.network.environment import remove_proxy_variables
from galley.agent.features.recipes.filling import fill_for_run
from galley.agent.permissions.policy import Policy
from galley.agent.permissions.rules import Rulebook
from galley.agent.permissions.shell.arguments import named_files
from galley.agent.permissions.shell.script import parse
from galley.tools.base import Access
from galley.tools.patterns import Wildcard
from galley.tools.secrets import HIDDEN, Secrets
from support.files import put

LONG = 1_000_000


def test_a_word_with_an_open_brace_names_the_files_that_its_closed_braces_do(project):
    file, script = put(project / "a.md"), parse("cat a.{txt,md}", project)
    endless = replace(script.words[-1], text="{" + "." * LONG)
    assert named_files(replace(script, words=[*script.words, endless]), project) == {file}


def test_the_hooks_path_is_found_after_many_blank_lines(project, tmp_path):
    put(project / ".git/config", "[user]" + "\n" * LONG + "[core]\n\thooksPath = ci/hooks\n")
    policy = Policy(Rulebook((project,)), (), tmp_path / "scratch", is_bash=True)
    effects = [policy.decide(Access("edit", str(project / it)), "edit").effect for it in ("ci/hooks/a", "ci/a")]
    assert effects == ["ask", "allow"]


@pytest.mark.parametrize(("end", "errors"), [("", 1), ("}}", 0)])
def test_a_minified_line_is_a_template_only_if_a_placeholder_is_closed(end, errors):
    assert len(new_syntax_errors(Edit(Path("a.py"), None, ") " + "{{" * (LONG // 2) + end))) == errors


def test_a_long_value_that_is_no_number_is_refused_by_a_recipe(home, project):
    file = put(project / "r.yaml", "title: T\nprompt: '{{ v }}'\nparameters: [{key: v, input_type: number}]\n")
    with pytest.raises(UsageError, match="Give a number"):
        fill_for_run(file, [f"v={'1' * LONG}x"], project, {"check": {}, "limits": {}}, lambda folder: folder)


def test_a_query_is_hidden_after_many_addresses_that_have_none():
    many = "a://" * LONG
    assert redact_text(f"{many} https://b/?key=c", Secrets()) == f"{many} https://b/?{HIDDEN}"


def test_a_proxys_password_is_found_in_a_long_setting():
    environment = {"HTTP_PROXY": ":" * LONG + "/me:secret@host", "COPY": "me:secret@", "OTHER": "kept"}
    remove_proxy_variables(environment)
    assert environment == {"OTHER": "kept"}


def test_a_glob_with_an_open_brace_is_read():
    assert not Wildcard("a/{" + "," * LONG).matches("b/c")
