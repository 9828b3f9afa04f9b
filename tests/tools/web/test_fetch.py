import asyncio
import gzip
from contextlib import closing, suppress
from pathlib import Path

import pytest

from galley.tools.base import Access, ToolError
from galley.tools.web import download
from galley.tools.web.fetch import FETCH


class Site:
    """A loopback server that never answers for a path that it does not know."""

    def __init__(self):
        self.pages, self.requests = {}, []

    def page(self, path, body=b"", status=200, **headers):
        headers = {"content_type": "text/html", "content_length": len(body), "connection": "close"} | headers
        head = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
        self.pages[path] = f"HTTP/1.1 {status} Status\r\n{head}\r\n".encode() + body
        return self.url + path

    async def answer(self, reader, writer):
        with closing(writer), suppress(ConnectionError):
            self.requests.append((await reader.readuntil(b"\r\n\r\n")).decode())
            writer.write(self.pages.get(self.requests[-1].split()[1], b""))
            await reader.read()


@pytest.fixture
async def site():
    site = Site()
    async with await asyncio.start_server(site.answer, "127.0.0.1") as server:
        site.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield site


@pytest.fixture
def elsewhere(site):
    """A URL that redirects to the same server by another name."""
    return site.page("/away", status=302, location=site.page("/end", b"arrived").replace("127.0.0.1", "localhost"))


async def test_page_comes_as_markdown_with_links_that_can_be_followed(rig, site):
    html = "<meta charset=latin-1><script>no()</script><h1>Café</h1><a href=next>On</a>"
    result = await rig.call(FETCH, url=site.page("/docs/", html.encode("latin-1")))
    assert result.text == f"# Café\n\n[On]({site.url}/docs/next)"


async def test_other_text_comes_as_it_is(rig, site):
    url = site.page("/", b'{"a": "<b>"}', content_type="application/json")
    assert (await rig.call(FETCH, url=url)).text == '{"a": "<b>"}'


async def test_deeply_nested_page_still_gives_its_text(rig, site):
    assert (await rig.call(FETCH, url=site.page("/", b"<div>" * 5000 + b"deep"))).text == "deep"


async def test_error_page_is_a_failure_with_its_text(rig, site):
    result = await rig.call(FETCH, url=site.page("/", b"gone", status=404))
    assert (result.text, result.is_error) == ("gone\n[HTTP 404 Status]", True)


@pytest.mark.parametrize(
    ("page", "advice"),
    [
        ({"body": b"%PDF", "content_type": "application/pdf"}, "not text"),
        ({"body": b"\x7fELF\0", "content_type": "application/octet-stream"}, "not text"),
        ({"body": gzip.compress(b"a" * 6_000_000), "content_encoding": "gzip"}, "5,000,000 bytes"),
        ({"body": b"not gzip", "content_encoding": "gzip"}, "Cannot get"),
        ({"status": 302, "location": "/"}, "10 redirects"),
        ({"status": 302, "location": "ftp://127.0.0.1/"}, "cannot be fetched"),
    ],
)
async def test_what_cannot_be_read_is_refused_with_the_reason(rig, site, page, advice):
    assert advice in await rig.refusal(FETCH, url=site.page("/", **page))


@pytest.mark.parametrize("url", ["localhost/a", "http://", "http://[", "http://localhost:99999", "http://a@localhost"])
async def test_bad_url_is_refused_before_anyone_is_asked(rig, url):
    with pytest.raises(ToolError, match="URL"):
        await rig.prepare(FETCH, url=url)


@pytest.mark.parametrize(
    ("url", "host"), [("HTTP://LocalHost.:81/a?b=c", "localhost"), ("http://Bü.localhost/a?b=c", "xn--b-eha.localhost")]
)
async def test_permission_is_for_the_host_and_the_title_shows_the_rest(rig, url, host):
    action = await rig.prepare(FETCH, url=url)
    assert action.accesses == (Access("fetch", host),)
    assert action.title.endswith("/a?b=c")


async def test_only_a_redirect_to_another_host_asks_again(rig, site, elsewhere):
    assert (await rig.call(FETCH, url=site.page("/", status=301, location=elsewhere))).text.startswith("arrived")
    assert rig.gate.asked == [Access("fetch", "localhost")]


async def test_refused_host_gets_no_request(rig, site, elsewhere):
    rig.gate.denied.add(Path("localhost"))
    assert "denied" in await rig.refusal(FETCH, url=elsewhere)
    assert len(site.requests) == 1


async def test_time_limit_counts_the_server_and_not_the_user(rig, site, elsewhere, monkeypatch):
    monkeypatch.setattr(download, "MAX_SECONDS", 1)
    rig.gate.permit = lambda access: asyncio.sleep(1.1)
    assert (await rig.call(FETCH, url=elsewhere)).text.startswith("arrived")
    assert "limit of 1 s" in await rig.refusal(FETCH, url=f"{site.url}/silent")


async def test_no_credentials_are_sent(rig, site, monkeypatch):
    monkeypatch.setenv("NETRC", str(rig.file(".netrc", "default login me password made-up")))
    await rig.call(FETCH, url=site.page("/", b"hello"))
    assert "authorization" not in site.requests[0].lower()
