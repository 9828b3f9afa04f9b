"""Seeded properties of the drawing of Markdown, which a terminal would be too slow to show."""

import random
import re

import pytest
from rich.cells import cell_len

from galley.agent.cli.terminal.markdown import MarkdownStream, markdown_blocks
from galley.agent.cli.terminal.paint import lines_of, to_ansi

MARKS = [
    "\n",
    "\n",
    "\n\n",
    "\r\n",
    "\r",
    " ",
    " ",
    "    ",
    "\t",
    "# ",
    "- ",
    "1. ",
    "> ",
    "*",
    "**",
    "_",
    "`",
    "~~",
    "|",
]
MARKS += [
    "\n```\n",
    "\n```python\n",
    "\n~~~\n",
    '"""',
    "\n|-|-|\n",
    "\n| a | b |\n",
    "<b>",
    "[",
    "]",
    "\\",
    "&#27;",
    "\x1b[2J",
    "幅",
]


def document(seed):
    chance = random.Random(seed)
    return "".join(chance.choice(MARKS) if chance.random() < 0.7 else f" w{n}w " for n in range(80))


def drawn(blocks, width=200):
    return re.sub(r"\x1b\[[\d;]*m", "", to_ansi(lines_of(blocks, width)))


@pytest.mark.parametrize("first_seed", [0, 100])
def test_the_drawing_does_not_depend_on_how_the_text_is_cut_and_loses_no_word(first_seed):
    for seed in range(first_seed, first_seed + 100):
        text, chance, stream, blocks, at = document(seed), random.Random(seed), MarkdownStream(), [], 0
        while at < len(text):
            stream.feed(text[at : (at := at + chance.randint(1, 20))])
            blocks += stream.take()
            assert all(
                cell_len(line) <= 40
                for line in re.sub(r"\x1b\[[\d;]*m", "", to_ansi(lines_of(stream.preview(), 40, crop=True))).split("\n")
            ), seed
        whole = drawn([*blocks, *stream.close()])
        assert whole == drawn(markdown_blocks(text)), seed
        assert re.findall(r"w\d+w", whole) == re.findall(r"w\d+w", text), seed
        assert not re.search("[\x00-\x08\x0b-\x1f]", whole), seed


def test_what_is_still_changing_stays_small_however_long_a_line_or_a_table_is():
    for piece in ("word ", "x", "| a | b |\n"):
        stream = MarkdownStream()
        stream.feed("| a | b |\n|-|-|\n" + piece * 5000)
        stream.take()
        assert len(drawn(stream.preview())) < 3000


@pytest.mark.parametrize("text", ["__init__.py", "2 * 3 * 4", "a<b>c", "[1]: note", "C:\\dir\\file", "x_y_z"])
def test_text_that_only_looks_like_markdown_stays_as_it_is(text):
    assert drawn(markdown_blocks(text)) == f"{text}\n"


def test_a_links_text_cannot_hide_its_address():
    assert drawn(markdown_blocks("[good.test](https://bad.test)")) == "good.test (https://bad.test)\n"


def test_a_code_block_can_begin_on_the_line_of_a_list_item():
    assert drawn(markdown_blocks("1. ```sh\n   ls **\n   ```\n**Then** this.")).endswith("\nls **\n\nThen this.\n")
