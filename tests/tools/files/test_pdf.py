"""A PDF goes to a model that takes one, and to any other as text."""

import base64
import io
import re
from dataclasses import replace

import pytest
from pypdf import PdfReader, PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from galley.providers.messages import Media, UserMessage
from galley.providers.tokens import message_tokens
from galley.tools.files import pdf
from galley.tools.files.read import READ
from support.files import put
from support.model import call
from support.undo import work


def document(pages, password=None):
    def table(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    for number in range(1, pages + 1):
        page, content = writer.add_blank_page(200, 200), DecodedStreamObject()
        font = table(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
        page[NameObject("/Resources")] = table(Font=table(F=font))
        content.set_data(b"BT /F 12 Tf 10 100 Td (Words of %d) Tj ET" % number)
        page.replace_contents(content)
    password and writer.encrypt(password, algorithm="RC4-128")
    writer.write(file := io.BytesIO())
    return file.getvalue()


async def test_the_text_comes_by_pages(rig):
    rig.file("a.pdf", document(25))
    first = (await rig.call(READ, path="a.pdf")).text
    assert first.startswith("1\t--- Page 1 ---\n2\tWords of 1\n")
    assert first.endswith('Words of 20\n[Pages 1 to 20 of 25. For more, give pages="21-25".]')
    assert (await rig.call(READ, path="a.pdf", pages=25)).text.endswith("Words of 25\n[Pages 25 to 25 of 25.]")


async def test_a_model_that_takes_a_pdf_gets_those_pages(editor, home, model, project):
    home.configure(api="anthropic")
    home.config.write_text(home.config.read_text().replace("mock/m", "mock/claude-sonnet-4-5"))
    put(project / "a.pdf", document(5))
    await work(editor, model, call("read", path="a.pdf", pages="2-3"))
    [sent] = re.findall(r'"application/pdf", ?"data": ?"([^"]+)"', model.requests[-1].raw.decode())
    assert [page.extract_text() for page in PdfReader(io.BytesIO(base64.b64decode(sent))).pages] == [
        "Words of 2",
        "Words of 3",
    ]


@pytest.mark.parametrize(("pages", "counted"), [(1, 1), (7, 7), (30, 20)])
def test_each_page_counts_towards_the_context(pages, counted):
    message = UserMessage((Media("application/pdf", base64.b64encode(document(pages)).decode()),))
    assert message_tokens([message]) // 1500 == counted


@pytest.mark.parametrize(
    ("content", "pages", "problem"),
    [
        (b"%PDF-1.7 cut off", None, "cannot be read as a PDF"),
        (document(1, "secret"), None, "decrypted"),
        (document(2), "3", "only 2 pages"),
        (document(2), "last", "such as"),
        (document(2), f"1{' ' * 1_000_000}x", "such as"),
    ],
    ids=["damaged", "encrypted", "past the end", "no number", "many spaces"],
)
async def test_what_cannot_be_read_is_refused_with_the_reason(rig, content, pages, problem):
    rig.file("a.pdf", content)
    assert problem in await rig.refusal(READ, path="a.pdf", pages=pages)


async def test_reading_ends_at_its_time_limit(rig, monkeypatch):
    monkeypatch.setattr(pdf, "TIME_LIMIT", 0)
    rig.file("a.pdf", document(1))
    assert "too much time" in await rig.refusal(READ, path="a.pdf")


async def test_pages_that_are_too_large_to_send_come_as_text(rig, monkeypatch):
    monkeypatch.setattr(pdf, "MAX_DOCUMENT_BYTES", 100)
    rig.context = replace(rig.context, accepts_media=lambda _: True)
    rig.file("a.pdf", document(1))
    result = await rig.call(READ, path="a.pdf")
    assert ("Words of 1" in result.text, result.images) == (True, ())
