"""The words for a rule say how far it reaches, since the user trusts a project on their strength."""

import pytest

from galley.agent.permissions.rules import KINDS, Rule
from galley.agent.permissions.wording import in_words, scope_in_words

WORDS = {
    "edit": "edits in this project",
    "edit(./a.txt)": "edits at or below a.txt",
    "edit(*.md)": "edits at or below *.md in any folder",
    "edit(~/**)": "edits at or below ~/**",
    "read": "reading in this project",
    "read(~)": "reading at or below ~",
    "read(/opt/*)": "reading at or below /opt/*",
    "Shell (make)": "`make`",
    "shell": "any command",
    "shell(*)": "any command",
    "shell(git commit *)": "`git commit` with any arguments",
    "shell(git * main)": "any command that matches `git * main`",
    "shell(py* *)": "any command that matches `py* *`",
    "shell(ls '*')": "`ls '*'`",
    "unconfined(docker ps *)": "`docker ps` with any arguments outside the sandbox",
    "look": "commands that only look, even outside the project",
    "fetch": "fetching from any site",
    "fetch(*.python.org)": "fetching from *.python.org",
    "search": "web searches",
    "network": "connections to any public host on any port",
    "network(localhost:5432)": "connections to localhost:5432",
    "mcp": "all MCP tools",
    "mcp(git)": "all tools of the server git",
    "mcp(git__log)": "the tool log of the server git",
    "mcp(*__read*)": "the MCP tools that match *__read*",
}


@pytest.mark.parametrize("rule", WORDS)
def test_a_rule_is_put_in_words(rule):
    assert in_words(rule) == WORDS[rule]


def test_each_kind_of_rule_has_words():
    assert {Rule.parse(rule).kind for rule in WORDS} == set(KINDS)


def test_a_questions_rule_is_worded_for_what_the_call_has_named(tmp_path):
    rules = [f"read({tmp_path})", f"read({tmp_path}/a)", "mcp(add)"]
    words = [f"reading everything in {tmp_path}", f"reading {tmp_path}/a", "the tool add"]
    assert [*map(scope_in_words, rules)] == words
