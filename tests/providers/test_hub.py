"""Downloads from the Hugging Face hub, against its stand-in on loopback."""

import asyncio
import random

import pytest

from galley.providers import hub as client
from galley.providers.hub import HubError, WrongNameError, download
from support.hub import TOKEN, Fault, Hub
from support.processes import until

DATA = random.Random(1).randbytes(300_000)


@pytest.fixture
def hub():
    with Hub() as hub:
        yield hub


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "models"


@pytest.fixture
def reports():
    return []


@pytest.fixture
def get(hub, folder, reports, monkeypatch):
    monkeypatch.setattr(client, "RETRY_DELAYS", (0, 0, 0))
    hub.add("acme/tiny", {"model.bin": DATA, "config.json": b"{}"})

    async def report(done, total):
        reports.append((done, total))

    return lambda name="model.bin", repo="acme/tiny": asyncio.create_task(download(repo, name, folder, report))


@pytest.fixture
async def cancelled(get, hub, reports):
    hub.faults.append(Fault(stall_at=100_000))
    task = get()
    await until(lambda: (100_000, len(DATA)) in reports)
    task.cancel()
    await asyncio.wait([task])


async def test_a_file_arrives_with_progress_and_is_not_fetched_twice(get, hub, folder, reports):
    assert await get() == folder / "model.bin"
    assert (folder / "model.bin").read_bytes() == DATA
    assert reports == sorted(reports) and (reports[0], reports[-1]) == ((0, len(DATA)), (len(DATA), len(DATA)))
    await get()
    assert hub.starts == [0]


async def test_a_cancel_closes_the_connection_and_the_next_download_resumes(cancelled, get, hub, folder):
    await until(lambda: hub.transfers[0].hung_up)
    assert not (folder / "model.bin").exists()
    assert (await get()).read_bytes() == DATA
    assert hub.starts == [0, 100_000]
    assert not list(folder.glob("*.part"))


async def test_a_server_that_ignores_the_range_starts_the_file_again(cancelled, get, hub):
    hub.faults.append(Fault(ignore_range=True))
    assert (await get()).read_bytes() == DATA


async def test_the_start_of_an_older_version_is_dropped(cancelled, get, hub, folder):
    hub.add("acme/tiny", {"model.bin": DATA[::-1]})
    assert (await get()).read_bytes() == DATA[::-1]
    assert hub.starts == [0, 0]
    assert not list(folder.glob("*.part"))


async def test_a_new_version_of_the_same_size_replaces_the_file(get, hub):
    await get()
    hub.add("acme/tiny", {"model.bin": DATA[::-1]})
    assert (await get()).read_bytes() == DATA[::-1]


async def test_lost_connections_are_resumed_for_as_long_as_they_get_further(get, hub):
    ends = [10_000 * number for number in range(1, 7)]
    hub.faults += [Fault(drop_at=end) for end in ends]
    assert (await get()).read_bytes() == DATA
    assert hub.starts == [0, *ends]


async def test_a_transfer_that_gets_no_further_fails_and_can_be_resumed(get, hub):
    hub.faults += [Fault(drop_at=5000)] * 4
    with pytest.raises(HubError, match="The connection to Hugging Face failed"):
        await get()
    assert (await get()).read_bytes() == DATA
    assert hub.starts == [0, 5000, 5000, 5000, 5000]


async def test_a_silent_connection_is_given_up_and_resumed(get, hub, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", 1)
    hub.faults.append(Fault(stall_at=5000))
    assert (await get()).read_bytes() == DATA
    assert hub.starts[-1] == 5000


@pytest.mark.parametrize(("name", "content"), [("model.bin", DATA[::-1]), ("config.json", b"{} and more")], ids=[0, 1])
async def test_a_file_with_the_wrong_hash_or_size_is_deleted(get, hub, folder, name, content):
    hub.faults.append(Fault(content=content))
    with pytest.raises(HubError, match="arrived damaged"):
        await get(name)
    assert [path for path in folder.iterdir() if path.suffix != ".lock"] == []


async def test_a_transfer_is_stopped_once_it_is_longer_than_listed(get, hub):
    hub.faults.append(Fault(content=DATA * 2, stall_at=len(DATA) + 1))
    with pytest.raises(HubError, match="arrived damaged"):
        await asyncio.wait_for(get(), 20)


async def test_a_second_download_of_a_file_waits_for_the_first(get, hub, reports):
    hub.faults.append(Fault(stall_at=100_000))
    first = get()
    await until(lambda: (100_000, len(DATA)) in reports)
    reports.clear()
    second = get()
    await until(lambda: reports)
    hub.go_on.set()
    assert await first == await second
    assert (await first).read_bytes() == DATA
    assert hub.starts == [0]


async def test_a_file_larger_than_the_free_space_is_refused_first(get, hub, folder):
    hub.add("acme/tiny", {"model.bin": DATA}, sizes={"model.bin": 10**17})
    with pytest.raises(HubError, match=r"needs 100,000,000.00 GB, and .* has only"):
        await get()
    assert not hub.transfers and not folder.exists()


@pytest.mark.parametrize("name", ["../a", "a/../../b", "/a", "a\\..\\b", "C:a", "a\x1b[2J", "nul.bin", "a.", "a//b"])
async def test_a_file_name_from_the_hub_is_not_trusted_as_a_path(get, hub, folder, name):
    hub.add("acme/tiny", {name: DATA})
    with pytest.raises(WrongNameError, match="not safe to save"):
        await get(name)
    assert not folder.exists()


@pytest.mark.parametrize(
    "repo", ["tiny", "../tiny", "acme/..", "a/b/c", "acme/tiny?x", "a/b--c", "a/b.git", "a/b-", ""]
)
async def test_a_malformed_repository_name_is_not_sent(get, hub, repo):
    with pytest.raises(WrongNameError, match="OWNER/NAME"):
        await get(repo=repo)
    assert not hub.requests


async def test_a_repository_name_from_the_hub_is_not_trusted_either(get, hub):
    hub.repos["acme/tiny"].id = "../.."
    with pytest.raises(WrongNameError, match="OWNER/NAME"):
        await get()


async def test_a_list_of_files_is_read_page_by_page_up_to_a_limit(get, hub):
    hub.add("acme/tiny", {f"folder/{number}.bin": b"x" for number in range(10)})
    assert (await get("folder/9.bin")).read_bytes() == b"x"
    with pytest.raises(WrongNameError, match="has no file folder"):
        await get("folder")
    hub.add("acme/tiny", {f"{number}.bin": b"x" for number in range(61)})
    with pytest.raises(HubError, match="limit of 20 pages"):
        await get()


@pytest.mark.parametrize("endpoint", ["nonsense", "http://127.0.0.1:99999", "http://127.0.0.1:x"])
async def test_a_malformed_endpoint_is_named(get, monkeypatch, endpoint):
    monkeypatch.setenv("HF_ENDPOINT", endpoint)
    with pytest.raises(HubError, match="HF_ENDPOINT"):
        await get()


async def test_missing_things_are_named(get):
    with pytest.raises(WrongNameError, match=r"has no repository acme/other\. If it is private, set HF_TOKEN"):
        await get(repo="acme/other")
    with pytest.raises(WrongNameError, match=r"acme/tiny has no file other\.bin"):
        await get("other.bin")


async def test_a_gated_file_needs_the_token_which_only_the_hub_gets(get, hub, monkeypatch):
    hub.repos["acme/tiny"].gated = "manual"
    with pytest.raises(HubError, match="acme/tiny is gated"):
        await get()
    monkeypatch.setenv("HF_TOKEN", f"{TOKEN}\r\n")
    assert (await get()).read_bytes() == DATA
    assert TOKEN not in str(hub.transfers)


@pytest.mark.parametrize(
    ("token", "reply", "message"),
    [
        ("hf_wrong", None, "answered 401 for acme/tiny: Invalid credentials in Authorization header. Check HF_TOKEN"),
        (TOKEN, (500, {"error": f"Cannot look up {TOKEN}"}, {}), r"Cannot look up \[token\]. Try again later"),
        (TOKEN, (500, {"error": f"{'x' * 280} {TOKEN}"}, {}), r"answered 500"),
        (f"{TOKEN}é", None, "characters that no token has"),
        (TOKEN, (200, b"<html>", {}), "not in Hugging Face's format"),
        (TOKEN, (500, [1], {}), "answered 500"),
        (TOKEN, (304, b"", {}), "answered 304"),
    ],
)
async def test_a_failure_is_explained_without_the_token(get, hub, monkeypatch, token, reply, message):
    monkeypatch.setenv("HF_TOKEN", token)
    hub.reply = reply
    with pytest.raises(HubError, match=message) as caught:
        await get()
    assert token[:8] not in str(caught.value)


async def test_offline_mode_contacts_nothing(get, hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(HubError, match="HF_HUB_OFFLINE"):
        await get()
    assert not hub.requests
