import re

import pytest

from galley.agent.features.attachments import Target, target_of
from support.editor import Refused, selected
from support.files import put
from support.galley import KEY
from support.model import call, error, text

LOOK = {"type": "text", "text": "Look."}


def link(uri):
    return {"type": "resource_link", "name": "it", "uri": uri if isinstance(uri, str) else uri.as_uri()}


def embedded(uri, content):
    return {"type": "resource", "resource": {"uri": uri, "text": content}}


def sent(model):
    return "\n".join(model.requests[-1].user_texts)


@pytest.mark.parametrize(
    ("uri", "target"),
    [
        ("file:///C:/a%20b/x.py", Target("C:/a b/x.py")),
        ("file:///c%3A/x.py#L7", Target("c:/x.py", (7, 7))),
        (r"C:\a%20\x.py", Target(r"C:\a%20\x.py")),
        ("file://server/share/x.py#L5-L2", Target("//server/share/x.py", (2, 5))),
        ("x.py?symbol=F#L2:5", Target("x.py", (2, 5))),
        ("zed:///agent/thread/1?name=A", None),
    ],
)
def test_uris_are_decoded_for_windows(project, uri, target):
    assert target_of(uri, project, windows=True) == target


async def test_a_link_gives_its_lines_ahead_of_the_prompt_without_a_question(editor, model, tmp_path):
    file = put(tmp_path / "else where/a.py", "\ufeffone\r\ntwo\r\nthree\r\nfour\r\n")
    model.replies(text("Seen."))
    turn = await editor.prompt([link(f"{file.as_uri()}?symbol=F#L2:3"), LOOK])
    assert "(lines 2 to 3):\n```\ntwo\nthree\n```" in sent(model)
    assert sent(model).endswith("#L2:3)\nLook.")
    assert not turn.questions


async def test_embedded_text_beats_the_disk_and_keys_are_hidden(editor, model, project):
    model.replies(text("Seen."))
    await editor.prompt([embedded(put(project / "a.py", "saved text").as_uri(), f"buffer {KEY}")])
    assert "buffer [key hidden" in sent(model)
    assert "saved text" not in sent(model)


async def test_folders_are_listed_and_plain_paths_are_read(editor, model, project):
    put(project / "src/deep/b.py", "")
    put(project / "src/c#.md", "sharp")
    model.replies(text("Seen."))
    await editor.prompt([link(project / "src"), link("src/c#.md")])
    assert "c#.md\ndeep/" in sent(model)
    assert "sharp" in sent(model)


async def test_what_cannot_be_read_never_fails_the_prompt(editor, model, project):
    put(project / "a.bin", b"\0")
    uris = ["file:///C:/a%20b/x.py", r"C:\x.py", "zed:///agent/thread/1", "x://[", "a\0b", "", "a" * 9000, "a.bin"]
    model.replies(text("Seen."))
    turn = await editor.prompt([*map(link, uris), embedded("zed:///agent/diagnostics", "two errors")])
    assert "`a.bin` was not attached" in turn.text
    assert "two errors" in sent(model)


@pytest.mark.parametrize("images", [True, False])
async def test_a_linked_image_is_sent_or_the_user_is_told(editor, home, model, project, images):
    home.configure(facts=f"context_window = 100000\nimages = {str(images).lower()}")
    model.replies(text("Seen."))
    turn = await editor.prompt([link(put(project / "A.PNG", b"\x89PNG\r\n\x1a\n"))])
    assert (b"data:image/png;base64,iVBOR" in model.requests[0].raw) == images
    assert ("not known to take image/png" in turn.text) != images


async def test_deny_rules_cover_every_kind_of_mention(editor, home, model, project):
    home.configure('[permissions]\ndeny = ["read(**/.env)"]')
    secret = put(project / ".env", "hunter2")
    (project / "alias").symlink_to(secret)
    held = [embedded(uri, "hunter2") for uri in (secret.as_uri(), f"zed:///agent/selection?path={secret}")]
    model.replies(text("Seen."))
    turn = await editor.prompt([link(secret), link("alias"), *held])
    assert turn.text.count("deny rule") == 4
    assert "hunter2" not in sent(model) + home.logs[0].read_text()


async def test_a_huge_file_is_cut_and_the_user_is_told(editor, model, project):
    model.replies(text("Seen."))
    turn = await editor.prompt([link(put(project / "big.txt", "word " * 100_000))])
    assert "Only the first 100,000 of the 500,000 characters" in turn.text
    assert 100_000 < len(sent(model)) < 101_000


async def test_a_withdrawn_prompt_takes_only_its_own_attachments(editor, model):
    model.replies(text("Seen."), error(400, "not acceptable"), text("Fine."))
    await editor.prompt([embedded("note:1", "harmless")])
    with pytest.raises(Refused):
        await editor.prompt([embedded("note:2", "poison")])
    await editor.prompt()
    assert "harmless" in sent(model)
    assert "poison" not in sent(model)


async def test_steering_brings_its_attachments(editor, model):
    async def steer(_):
        await editor.request("_session/steering", sessionId=editor.session, prompt=[embedded("note:1", "news"), LOOK])
        return selected("reject")

    model.replies(call("write", path="a.txt", content="a"), text("Seen."))
    await editor.prompt(answer=steer)
    assert sent(model).endswith("news\n```\n[@note:1](note:1)\nLook.")


async def test_an_image_is_known_by_its_content_and_not_by_its_name(editor, home, model, project):
    home.configure(facts="images = true")
    model.replies(text("Seen."))
    await editor.prompt([link(put(project / "a.png", b"\xff\xd8\xff")), link(put(project / "b.png", b"a pointer"))])
    assert re.findall(rb"data:(image/\w+)", model.requests[0].raw) == [b"image/jpeg"]
    assert b"a pointer" in model.requests[0].raw
