import asyncio
import stat
import tracemalloc

import pytest

from galley.tools.output import SPILL_LIMIT, Output, truncate_result
from galley.tools.secrets import HIDDEN, Secrets

KEY = "sk-dummy-0123456789-keys"
NUMBERS = "".join(f"{number}\n" for number in range(1, 35001))


@pytest.fixture
def spill(tmp_path):
    return tmp_path / "outputs" / "call.txt"


@pytest.fixture
def secrets():
    secrets = Secrets()
    secrets.add("DUMMY_KEY", KEY)
    return secrets


def pour(output, data, size):
    for start in range(0, len(data), size):
        output.write(data[start : start + size])
    output.close()


def test_short_output_is_whole_and_makes_no_file(spill):
    output = Output(spill)
    pour(output, "你好\n".encode() + b"\xff", size=1)
    assert output.text() == "你好\n\ufffd"
    assert not spill.parent.exists()


async def test_long_output_is_cut_for_the_model_and_whole_in_the_file_and_live(spill):
    live = []
    output = Output(spill, live.append)
    pour(output, NUMBERS.encode(), size=700)
    output.close()
    head, note, tail = output.text().replace("]\n", "\n[").split("\n[")
    assert NUMBERS.startswith(head) and NUMBERS.endswith(tail)
    assert note == f"{len(NUMBERS) - len(head) - len(tail):,} characters left out. The whole output is in {spill}"
    assert len(output.text()) <= 30_000
    assert spill.read_text() == "".join(live) == NUMBERS
    assert stat.S_IMODE(spill.stat().st_mode) == 0o600


async def test_first_text_shows_at_once_and_the_next_is_gathered(spill):
    live = []
    output = Output(spill, live.append)
    for piece in (b"a", b"b", b"c"):
        output.write(piece)
    assert live == ["a"]
    await asyncio.sleep(0.15)
    assert live == ["a", "bc"]


async def test_flood_takes_bounded_memory_disk_and_updates(spill):
    live = []
    output = Output(spill, live.append)
    tracemalloc.start()
    for _ in range(1000):
        output.write(b"y\n" * 32768)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    pour(output, b"the end", size=7)
    shown = "".join(live)
    assert peak < 5_000_000
    assert spill.stat().st_size == SPILL_LIMIT
    assert f"The first {SPILL_LIMIT:,} bytes" in output.text()
    assert len(shown) < 600_000 and "characters skipped]" in shown and shown.endswith("the end")


def test_output_survives_a_file_that_cannot_be_written(spill):
    spill.parent.write_text("a file, where the folder should be")
    output = Output(spill)
    pour(output, NUMBERS.encode(), size=5000)
    assert "could not be saved" in output.text()
    assert output.text().endswith("35000\n")


@pytest.mark.parametrize("size", [1, 7, 4096])
async def test_keys_are_hidden_everywhere_however_they_are_split(spill, secrets, size):
    live = []
    output = Output(spill, live.append, secrets)
    text = f"s{KEY}{KEY}\n{'.' * 30_000}{KEY} yes"
    pour(output, text.encode(), size)
    assert spill.read_text() == "".join(live) == text.replace(KEY, HIDDEN)
    assert output.text().count(HIDDEN) == 3
    assert output.text().endswith(" yes")


def test_most_of_a_key_is_hidden_when_the_output_breaks_off(spill, secrets):
    output = Output(spill, secrets=secrets)
    output.write(KEY[:-1].encode())
    assert output.text() == HIDDEN


def test_placeholder_keys_are_not_secrets(secrets):
    secrets.add(None, "ollama")
    secrets.add("UNSET_KEY", None)
    assert secrets.hide(f"ollama {KEY}") == f"ollama {HIDDEN}"


def test_only_a_huge_result_is_cut(spill):
    assert truncate_result("x" * 50_000, spill) == "x" * 50_000
    assert len(truncate_result("x" * 2_000_000, spill)) <= 30_000
    assert spill.stat().st_size == 2_000_000
