"""A question's diff leaves out no change. These cases are too many, or too large, to draw on a terminal."""

import random
from pathlib import Path

import pytest

from galley.agent.base.cards import Diff
from galley.agent.cli.terminal.diffs import diff_rows


def rows(old, new):
    return [row.plain.strip() for row in diff_rows([Diff("/p/a", old, new)], Path("/p"), "Edit a")]


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("a\r\nb\r\n", "a\r\nc\r\n", ["1  a", "2 -b", "2 +c"]),
        ("a\r\nb\n", "a\nb\n", ["1 -a\\r", "1 +a", "2  b"]),
        ("a\r\nb\nc\n", "a\nb\r\nc\n", ["1 -a\\r", "2 -b", "1 +a", "2 +b\\r", "3  c"]),
        ("a\n", "a", ["1 -a", "1 +a  (no line break at the end)"]),
        ("a\n", "a\n", ["No line changes: the file is empty, or only its encoding changes."]),
    ],
)
def test_line_endings_show_only_where_they_matter(old, new, shown):
    assert rows(old, new) == shown


@pytest.mark.parametrize("seed", range(5))
def test_the_rows_of_a_long_diff_turn_the_old_text_into_the_new(seed):
    chance, old = random.Random(seed), [f"line{n}" for n in range(2500)]
    new = [it for line in old for it in chance.choices([[line], [], [line, "added"]], [50, 1, 1 + seed])[0]]
    changes = [row.split(maxsplit=1) for row in rows("\n".join(old), "\n".join(new)) if row != "⋮"]
    removed = {int(number) for number, text in changes if text[0] == "-"}
    result = [line for number, line in enumerate(old, 1) if number not in removed]
    for number, text in changes:
        if text[0] == "+":
            result.insert(int(number) - 1, text[1:])
    assert result == new
