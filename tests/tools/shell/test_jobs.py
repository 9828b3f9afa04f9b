import asyncio
import sys

import pytest

from galley.tools.secrets import HIDDEN, Secrets
from galley.tools.shell.runner import Jobs
from galley.tools.shell.tools import job_tool, shell_tool
from support.processes import is_running, pid_in, until

KEY = "sk-made-up-0123456789"
SLEEPER = "echo $$ > pid; exec sleep 60"
SERVER = """
import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], file=open("port", "w"), flush=True)
print("heard", server.accept()[0].recv(9).decode())
"""


@pytest.fixture
async def jobs(tmp_path):
    secrets = Secrets()
    secrets.add(None, KEY)
    jobs = Jobs(tmp_path / "scratch", secrets)
    yield jobs
    await jobs.close()


@pytest.fixture
def start(rig, jobs):
    return lambda command, **args: rig.call(shell_tool(jobs), command=command, background=True, **args)


@pytest.fixture
def job(rig, jobs):
    return lambda action, **args: rig.call(job_tool(jobs), action=action, **args)


async def test_server_outlasts_the_time_limit_and_answers_the_next_command(rig, jobs, start, job):
    rig.file("server.py", SERVER)
    assert (await start(f"{sys.executable} server.py", timeout=0.1)).text == "[Job 1 is running]"
    port = await pid_in(rig.cwd / "port")
    await rig.call(shell_tool(jobs), command=f"printf hello > /dev/tcp/127.0.0.1/{port}")
    assert (await job("read", id=1, wait=20)).text == "heard hello\n[Job 1 ended with exit code 0]"
    assert (await job("read", id=1)).text == "[Job 1 ended with exit code 0]"


@pytest.mark.parametrize(
    ("command", "told"), [("echo no; exit 3", "no\n[Job 1 ended with exit code 3]"), ("\0", "escape")]
)
async def test_job_that_dies_at_once_is_a_failure(start, command, told):
    result = await start(command)
    assert result.is_error
    assert told in result.text


async def test_stop_ends_the_job(rig, start, job):
    await start(SLEEPER)
    assert (await job("list")).text == f"Job 1 is running: {SLEEPER}"
    assert (await job("stop", id=1)).text == "[Job 1 was stopped]"
    assert not is_running(await pid_in(rig.cwd / "pid"))


async def test_job_outlives_a_cancel_but_not_the_session(rig, jobs, start, job):
    starting = asyncio.create_task(start(SLEEPER))
    pid = await pid_in(rig.cwd / "pid")
    reading = asyncio.create_task(job("read", id=1, wait=60))
    await asyncio.sleep(0.01)
    starting.cancel()
    reading.cancel()
    await asyncio.wait([starting, reading])
    assert is_running(pid)
    await jobs.close()
    assert not is_running(pid)


async def test_key_stays_hidden_when_a_read_falls_in_its_middle(rig, start, job):
    first = await start(f"printf {KEY[:8]}; until [ -e go ]; do sleep 0.02; done; echo {KEY[8:]}")
    rig.file("go", "")
    assert first.text == "[Job 1 is running]"
    assert (await job("read", id=1, wait=20)).text.startswith(f"{HIDDEN}\n")


async def test_flood_is_cut_and_the_file_has_everything(rig, tmp_path, start, job):
    await start("echo 0; until [ -e go ]; do sleep 0.02; done; seq 100000")
    rig.file("go", "")
    text, spill = (await job("read", id=1, wait=20)).text, tmp_path / "scratch" / "job-1.txt"
    assert len(text) < 31_000
    assert str(spill) in text
    assert spill.read_text().split() == [str(number) for number in range(100_001)]


async def test_only_an_ended_job_makes_room_past_the_limit(rig, jobs, start, job):
    await asyncio.gather(*(start("echo >> count; sleep 60") for _ in range(16)))
    await until(lambda: (rig.cwd / "count").read_text() == "\n" * 16)
    assert "Stop one first" in await rig.refusal(shell_tool(jobs), command="true", background=True)
    await job("stop", id=3)
    assert "Job 17" in (await start("true")).text
    assert "Give the id" in await rig.refusal(job_tool(jobs), action="read", id=3)
