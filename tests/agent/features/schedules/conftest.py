import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import tzlocal

from galley.agent.cli.main import application
from galley.agent.features.schedules import times
from support.files import put


@pytest.fixture
def recipe(project):
    return put(project / "job.yaml", "title: Job\nprompt: Do the job.\n")


@pytest.fixture
def clock(monkeypatch):
    """Call it to set the time that schedules see in this process."""

    def set_to(time):
        moment = datetime.fromisoformat(time).replace(tzinfo=UTC)
        monkeypatch.setattr(times, "datetime", SimpleNamespace(now=lambda zone: moment))

    set_to("2030-01-01 08:00")
    return set_to


@pytest.fixture
def cli(home, project, recipe, clock, capfd, monkeypatch):
    """`galley schedule` in this process, where the clock can be set. An error is raised, and not printed."""
    monkeypatch.chdir(project)
    monkeypatch.setenv("TZ", "UTC")
    tzlocal.reload_localzone()

    def run(*arguments):
        capfd.readouterr()
        options = {"exit_on_error": False, "result_action": "return_int_as_exit_code_else_zero"}
        code = application()(["schedule", *map(str, arguments)], **options)
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    run.add = lambda *flags, name="job", cron="0 9 * * *": run("add", name, "--cron", cron, "--recipe", recipe, *flags)
    run.listed = lambda name="job": next(it for it in json.loads(run("list", "--json").out) if it["name"] == name)
    return run
