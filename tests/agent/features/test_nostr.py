"""Sharing through real relays on loopback: the one that comes with nostr-sdk."""

import asyncio
import json
import random
import socket
from contextlib import AsyncExitStack
from datetime import timedelta

import nostr_sdk as nostr
import pytest

from galley.agent.base.errors import UsageError
from galley.agent.features.nostr import relays, sharing
from galley.agent.features.nostr.link import Link
from support.editor import Refused
from support.files import put
from support.galley import KEY, run
from support.model import call, text
from support.terminal import Terminal

SHARE, IMPORT = "_galley/session/share/nostr", "_galley/session/import"


class Policy(nostr.WritePolicy):
    """Sees each event that a relay is sent, and gives the refusals in `refusals` first."""

    def __init__(self):
        self.events, self.refusals = [], []

    async def admit_event(self, event, socket_addr):
        if self.refusals and (refusal := self.refusals.pop(0)):
            return nostr.WritePolicyResult.REJECT(refusal)
        self.events.append(event)
        return nostr.WritePolicyResult.ACCEPT()


@pytest.fixture
async def start_relay():
    nostr.uniffi_set_event_loop(asyncio.get_running_loop())

    async def start(notes_per_minute=1000):
        limit, policy = nostr.RateLimit(max_reqs=500, notes_per_minute=notes_per_minute), Policy()
        relay = nostr.LocalRelayBuilder().addr("127.0.0.1").rate_limit(limit).write_policy(policy).build()
        await relay.run()
        stack.callback(relay.shutdown)
        policy.url, policy.stop = str(await relay.url()), relay.shutdown
        return policy

    async with AsyncExitStack() as stack:
        stack.callback(nostr.uniffi_set_event_loop, None)
        yield start


@pytest.fixture
async def relay(start_relay, home):
    use_relays(home, (relay := await start_relay()).url)
    return relay


@pytest.fixture
async def session(editor, model):
    model.replies(text("The owl sleeps."))
    await editor.prompt("Where is the owl?")
    return editor.session


def use_relays(home, *urls):
    home.configure(f"[share]\nrelays = {json.dumps(urls)}")


def closed_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return f"ws://127.0.0.1:{listener.getsockname()[1]}"


async def galley(*arguments, **options):
    """In a thread, since the relay's policy runs on this test's event loop."""
    return await asyncio.to_thread(run, *arguments, **options)


async def add_noise(editor, model, size):
    """Text that compresses to about `size` bytes."""
    model.replies(text(noise := random.Random(1).randbytes(size).hex()))
    await editor.prompt("Make noise.")
    return noise


async def test_a_shared_session_is_imported_from_its_link(editor, relay, session):
    await editor.set_mode("unrestricted")
    shared = await editor.request(SHARE, sessionId=session)
    for params in ({"link": shared["link"]}, {"document": shared["link"]}):
        imported = (await editor.request(IMPORT, **params))["sessionId"]
        replay = await editor.load(imported)
        assert (replay.user_text, replay.text) == ("Where is the owl?", "The owl sleeps.")
        assert (await editor.request("_galley/session/info", sessionId=imported))["mode"] == "ask"


async def test_neither_the_relay_nor_galleys_files_have_the_text_or_the_key(editor, relay, session, home):
    first, second = [Link.parse((await editor.request(SHARE, sessionId=session))["link"]) for _ in range(2)]
    assert len({first.key, first.author, second.key, second.author}) == 4
    sent = "".join(event.as_json() for event in relay.events)
    assert not any(secret in sent for secret in ("owl", session, first.key))
    assert not any(first.key.encode() in path.read_bytes() for path in home.path.rglob("*") if path.is_file())
    assert nostr.Keys.parse(first.key).public_key().to_hex() != first.author  # So a reader cannot replace a part.


async def test_a_session_larger_than_one_event_arrives_whole(editor, model, relay, session):
    noise = await add_noise(editor, model, 400_000)
    link = (await editor.request(SHARE, sessionId=session))["link"]
    assert len(relay.events) > relays.BATCH
    assert max(len(event.as_json()) for event in relay.events) < 64 << 10
    assert noise in (await editor.load((await editor.request(IMPORT, link=link))["sessionId"])).text


async def test_a_preview_says_what_it_holds_and_sends_nothing(editor, model, relay, session, project):
    put(project / "a.txt", "A")
    model.replies(call("read", path="a.txt"), text("Read."))
    await editor.prompt()
    preview = await editor.request(SHARE, sessionId=session, preview=True)
    with pytest.raises(Refused, match="dryRun"):
        await editor.request(SHARE, sessionId=session, dryRun=True)
    assert (preview["link"], relay.events) == (None, [])
    for words in ("Where is the owl?", relay.url, "prompts (2)", "tool calls (1)", "cannot be taken back"):
        assert words in preview["notice"]


async def test_an_open_session_is_told_that_it_is_sent(editor, relay, session):
    await editor.request(SHARE, sessionId=session)
    assert "cannot be taken back" in (await editor.load(session)).text


@pytest.mark.slow
async def test_a_key_that_was_set_up_later_is_hidden(editor, model, relay, home, monkeypatch):
    later = "sk-later-0123456789abcdef"
    model.replies(text(f"Use {later} or {KEY}."))
    await editor.prompt()
    assert later in home.logs[0].read_text()
    monkeypatch.setenv("MOCK_KEY", later)
    link = (await galley("sessions", "share", editor.session, "--yes")).stdout
    document = await sharing.fetch_export(Link.parse(link))
    assert b"Use [key hidden" in document
    assert later.encode() not in document


async def test_the_link_names_only_the_relays_that_took_every_part(editor, model, start_relay, session, home):
    good, full = await start_relay(), await start_relay()
    full.refusals = [None, "no room\x1b[2J"]
    use_relays(home, gone := closed_port(), full.url, good.url)
    await add_noise(editor, model, 40_000)
    shared = await editor.request(SHARE, sessionId=session)
    assert Link.parse(shared["link"]).relays == (good.url,)
    assert [problem.partition(": ")[0] for problem in shared["problems"]] == [gone, full.url]
    assert "no room" in shared["problems"][1]
    assert "\x1b" not in shared["problems"][1]


async def test_there_is_no_link_if_no_relay_takes_it(editor, session, home):
    use_relays(home, closed_port())
    with pytest.raises(Refused, match="No relay took the whole session"):
        await editor.request(SHARE, sessionId=session)


async def test_a_relay_that_asks_to_slow_down_is_tried_again(editor, model, start_relay, session, home):
    use_relays(home, (relay := await start_relay(notes_per_minute=60)).url)
    await add_noise(editor, model, 61 * sharing.PART_BYTES * 7 // 8)
    shared = await editor.request(SHARE, sessionId=session)
    assert Link.parse(shared["link"]).parts == len(relay.events) > 60


async def test_an_import_tries_the_next_relay_and_says_when_none_has_it(editor, start_relay, session, home):
    first, second, empty = [await start_relay() for _ in range(3)]
    use_relays(home, first.url, second.url)
    link = Link.parse((await editor.request(SHARE, sessionId=session))["link"])
    await editor.request(IMPORT, link=Link(link.author, link.key, 1, (closed_port(), empty.url, second.url)).text())
    with pytest.raises(Refused, match="did not send 1 of the session's 1 parts"):
        await editor.request(IMPORT, link=Link(link.author, link.key, 1, (empty.url,)).text())
    assert len(home.logs) == 2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda link, key: link[:-7], "damaged or cut short"),
        (lambda link, key: link.replace(key, "1" * 64), "does not decrypt"),
        (lambda link, key: link.replace(key, "0" * 64), "damaged"),
        (lambda link, key: link.replace("/ws%3A", "/file%3A"), "damaged"),
        (lambda link, key: link.replace("nostr/1/", "nostr/2/"), "newer Galley"),
        (lambda link, key: link.replace(f"{key}/2/", f"{key}/1/"), "not a whole session"),
        (lambda link, key: link.replace(f"{key}/2/", f"{key}/251/"), "over the limit"),
        (lambda link, key: "https://example.test/" + key, "not a link"),
    ],
)
async def test_a_wrong_link_is_refused_without_quoting_it(editor, model, relay, session, home, damage, message):
    await add_noise(editor, model, 40_000)
    key = Link.parse(link := (await editor.request(SHARE, sessionId=session))["link"]).key
    with pytest.raises(Refused, match=message) as refusal:
        await editor.request(IMPORT, link=damage(link, key))
    assert (refusal.value.code, len(home.logs)) == (-32602, 1)
    assert key not in str(refusal.value)


async def test_a_session_over_the_limit_is_refused_before_anything_is_sent(editor, model, relay, session, monkeypatch):
    monkeypatch.setattr(sharing, "MAX_PARTS", 1)
    await add_noise(editor, model, 40_000)
    with pytest.raises(Refused, match="the limit for sharing"):
        await editor.request(SHARE, sessionId=session)
    assert relay.events == []


async def test_what_unpacks_to_more_than_an_import_may_have_is_cut_off(editor, relay, session, monkeypatch):
    link = Link.parse((await editor.request(SHARE, sessionId=session))["link"])
    monkeypatch.setattr(sharing, "MAX_BYTES", 100)
    assert len(await sharing.fetch_export(link)) == 101


async def test_a_silent_relay_times_out(editor, session, home, monkeypatch):
    monkeypatch.setattr(relays, "TIMEOUT", timedelta(seconds=0.2))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        use_relays(home, f"ws://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(Refused, match="timeout"):
            await editor.request(SHARE, sessionId=session)


async def test_no_relay_is_built_in_and_a_project_cannot_name_one(editor, start_relay, project):
    put(project / ".galley/config.toml", f'[share]\nrelays = ["{(await start_relay()).url}"]')
    assert (await galley("trust", project)).returncode == 0
    await editor.new_session()
    with pytest.raises(Refused, match="no relay built in"):
        await editor.request(SHARE, sessionId=editor.session)


@pytest.mark.parametrize("url", ["https://relay.example.test", "wss://me:word@relay.example.test", "wss://r.test?t=1"])
async def test_a_relay_is_a_websocket_address_with_no_secret(editor, url):
    with pytest.raises(Refused, match="relay"):
        await editor.request("_galley/config/upsert", key="share.relays", value=[url])


@pytest.mark.slow
async def test_the_commands_share_and_import_also_a_wrapped_link(relay, session, tmp_path):
    refused = await galley("sessions", "share", session[:8])
    assert (refused.returncode, refused.stdout, relay.events) == (2, "", [])
    assert "cannot be taken back" in refused.stderr
    link = (await galley("sessions", "share", session[:8], "--yes")).stdout.strip()
    wrapped = f"\ufeff {link[:70]}\r\n{link[70:]}\r\n"
    for imported in (await galley("sessions", "import", link), await galley("sessions", "import", "-", input=wrapped)):
        assert relay.url in imported.stderr
        assert "The owl sleeps." in run("sessions", "show", imported.stdout.strip()).stdout


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "last_words", "events"), [("y", "/end", 1), ("", "Nothing was sent.", 0)])
async def test_on_a_terminal_the_command_asks_first(relay, session, answer, last_words, events):
    with Terminal("sessions", "share", session) as terminal:
        assert "cannot be taken back" in terminal.read_until("[y/N] ")
        assert relay.events == []
        terminal.type(f"{answer}\n")
        await asyncio.to_thread(terminal.read_until, last_words)
    assert len(relay.events) == events


def test_a_link_with_a_byte_that_is_not_utf8_is_damaged():
    link = Link("a" * 64, "b" * 64, 1, ("wss://relay.example.test",)).text()
    with pytest.raises(UsageError, match="damaged"):
        Link.parse(link.replace("example", "ex\udc80mple"))
