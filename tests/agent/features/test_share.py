import hashlib
import json
import re
from base64 import b64decode, b64encode
from functools import partial
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

from galley.agent.base.cards import Diff
from galley.agent.features.share import diffs, markdown
from galley.agent.features.share.page import to_html
from galley.agent.log.export import from_json, to_json
from galley.agent.log.files import read_log
from support.editor import Refused
from support.galley import KEY, run
from support.model import call, text, thought

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
MARKUP = "\"'></title></style></pre><script>x()</script><img src=//example.test/a onerror=x()>\u202e\x00"
WIDE_TABLE = "|a" * 400 + "\n" + "|-" * 400 + "\nb" * 400
TAGS = """html head meta title style body header main section aside div span p h1 h2 h3 h4 h5 h6 dl dt dd ul ol li a img
figure figcaption details summary pre code strong em s br hr blockquote table thead tbody tr th td"""
ATTRIBUTES = "lang charset http-equiv name content class open data-number href rel src alt value start"


def inert(html):
    """The parsed page, once it is known to have nothing that runs or loads."""
    page = BeautifulSoup(html, "html.parser")
    assert {tag.name for tag in page.find_all()} <= {*TAGS.split()}
    assert {name for tag in page.find_all() for name in tag.attrs} <= {*ATTRIBUTES.split()}
    assert all(re.match("(?i)https?://", tag["href"]) for tag in page.select("[href]"))
    assert all(re.fullmatch(r"data:image/png;base64,[\w+/=]+", tag["src"]) for tag in page.select("[src]"))
    assert not re.search("[\x00\x1b\u202e]", html)
    return page


async def shared(editor):
    return inert((await editor.request("_galley/session/share/html", sessionId=editor.session))["html"])


def texts(page, selector):
    return [tag.get_text().strip() for tag in page.select(selector)]


async def test_the_page_shows_the_whole_conversation(editor, model, home, project):
    home.configure(facts="images = true")
    (project / "a.py").write_text("one\ntwo\n")
    (project / "a.png").write_bytes(b64decode(PNG))
    model.replies(
        thought("Let me *think*.") + call("read", path="a.py") + call("read", path="a.png"),
        call("plan", steps=[{"text": "Change it", "status": "completed"}]),
        call("edit", path="a.py", old_string="two", new_string="2") + call("shell", command="echo oh; exit 3"),
        call("task", title="Look", prompt="Look around."),
        call("glob", pattern="*.py"),
        text("One file."),
        text("**Done.**\n```python\nreturn 1\n```"),
    )
    pasted = {"type": "image", "mimeType": "image/png", "data": PNG}
    named = {"type": "resource_link", "name": "a.png", "uri": (project / "a.png").as_uri()}
    await editor.prompt([{"type": "text", "text": "Fix *it*"}, pasted, named])
    page = await shared(editor)
    assert [it.split("\n")[0] for it in texts(page, "title, h1, .prompt .plain")] == ["Fix *it*"] * 3
    assert texts(page, "main > .call > details:first-child .tool") == ["read", "read", "edit", "shell", "task"]
    assert texts(page, ".call:has(.diff) .title") == ["a.py", "a.py"]
    assert (len(page.select(".prompt img")), len(page.select(".call img"))) == (2, 1)
    assert texts(page, "details:not([open]) em, .reply strong, .reply .keyword") == ["think", "Done.", "return"]
    assert texts(page, ".diff[open] :is(.line-removed, .line-added), .plan .completed") == ["Change it", "two", "2"]
    assert texts(page, ".failed .problem") == ["exit 3"]
    assert "oh" in texts(page, ".failed details:not([open]) .output")[0]
    assert texts(page, ".call .subagent .call .tool") == ["glob"]


@pytest.mark.slow
async def test_the_three_ways_to_a_page_agree_and_its_policy_allows_only_its_own_style(editor, model, project):
    model.replies(text("Naïve 🙂"))
    await editor.prompt()
    printed = run("sessions", "export", editor.session[:6], "--format", "html").stdout
    page = inert(printed)
    assert texts(page, "main") == texts(await shared(editor), "main")
    await editor.prompt("/export talk.HTML")
    assert texts(inert((project / "talk.HTML").read_text("utf-8")), ".reply") == ["Naïve 🙂"]
    digest = b64encode(hashlib.sha256(page.style.string.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    assert page.select_one("[http-equiv=Content-Security-Policy]")["content"] == policy
    assert not re.search(r"url\(|@import", page.style.string)
    with pytest.raises(Refused, match="not known"):
        await editor.request("_galley/session/share/html", sessionId=editor.session[:6])


async def test_a_key_is_hidden_although_colours_would_split_it(editor, model, project):
    model.replies(text(f"```python\n{KEY}\n```"))
    await editor.prompt()
    await editor.prompt("/export talk.html")
    assert texts(inert((project / "talk.html").read_text("utf-8")), ".reply code") == ["[key hidden by Galley]"]


def test_no_field_of_an_imported_log_becomes_markup():
    free = {"text", "title", "name", "path", "old", "new", "model", "summary", "output", "tool", "arguments", "data"}

    def spoiled(media, fields):
        changed = {name: MARKUP for name in free if isinstance(fields.get(name), str)}
        changed |= media if "media_type" in fields else {}
        return fields | changed | ({"time": 1e30} if "time" in fields else {})

    for sample in (Path(__file__).parents[1] / "log/samples").iterdir():
        document = to_json(read_log(sample.read_bytes().splitlines(), sample.name))
        for media in ({"media_type": "image/png"}, {"media_type": "image/svg+xml", "data": PNG}):
            changed = json.dumps(json.loads(document, object_hook=partial(spoiled, media)))
            page = inert(to_html(from_json(changed.encode(), "It")))
            assert markdown.visible(MARKUP) in texts(page, ".title")


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("<b onclick=x()>a</b> <!-- b --> &lt;", "<b onclick=x()>a</b> <!-- b --> &lt;"),
        ("[a](javascript:x()) <file:///b> [c](//example.test)", "[a](javascript:x()) <file:///b> [c](//example.test)"),
        ("![a](https://example.test/ä.png)", "!a (https://example.test/ä.png)"),
        (
            "[*a*](https://example.test 'b\"c') <https://example.test>",
            'a (https://example.test b"c) https://example.test',
        ),
        ("*a* <b>", "a <b>"),
        ("```python\n\ufeffa\n```", "python\ufeffa"),
        ("[a]: https://example.test", "[a]: https://example.test"),
        ("```raw <i>\nText\t'a'\n```", "raw <i>Text\t'a'"),
        ("|a|\n|-|\n|b|surplus|", "|a|\n|-|\n|b|surplus|"),
        ("> " * 200 + "deep", "> " * 200 + "deep"),
        ("|a|\n|-:|\n|b|", "a\n\n\n\n\nb"),
        (WIDE_TABLE, WIDE_TABLE),
        ("1. *a*\n7. b", "a\nb"),
        ("|a|\n|-|\n|b|❌|", "|a|\n|-|\n|b|❌|"),
        ("**Edit __init__.py**, (*now*): 2*3*4, a**2 + b**2", "Edit __init__.py, (now): 2*3*4, a**2 + b**2"),
        ("src/*/x_*.py", "src/*/x_*.py"),
        (r"C:\_a\*.txt D:\*.py \\host", r"C:\_a\*.txt D:\*.py \\host"),
        ("*a* " + "b" * markdown.MAX_MARKDOWN, "*a* " + "b" * markdown.MAX_MARKDOWN),
    ],
    ids=lambda value: value[:20],
)
def test_markdown_loads_nothing_and_loses_nothing(written, shown):
    assert inert(markdown.to_html(written)).get_text().strip() == shown


PIECES = [
    *"[]()<>|`*_#!\\\"' \n",
    "```",
    "\n\n",
    "\n|-|\n",
    "> ",
    "- ",
    "]: ",
    "](",
    "http://",
    "data:",
    "<a ",
    None,
    None,
]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_every_word_of_any_markdown_is_shown(pieces):
    written = "".join(piece or f"word{at}x" for at, piece in enumerate(pieces))
    shown = inert(markdown.to_html(written)).get_text()
    assert sorted(re.findall(r"word\d+x", shown)) == sorted(re.findall(r"word\d+x", written))


def test_the_parts_of_a_large_file_are_one_diff_with_true_line_numbers():
    [file] = diffs.by_file([Diff("a", "k\r\n", "k\r\nnew\r\n", 10), Diff("a", "x\fy\n", "z\n", 500)])
    assert [tuple(line) for line in file.lines] == [
        ("same", 10, "k"),
        ("added", 11, "new"),
        ("gap", None, ""),
        ("removed", 500, "x\fy"),
        ("added", 501, "z"),
    ]
