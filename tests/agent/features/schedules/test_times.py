"""When a schedule runs."""

from datetime import datetime, timedelta

import pytest

from galley.agent.base.errors import UsageError
from galley.agent.features.schedules.store import Store
from galley.agent.features.schedules.times import now
from support.model import text


@pytest.fixture
def runs_at(home, clock):
    """Whether a run starts at this time. It is only claimed, which is quicker than to carry it out."""

    def ask(time):
        clock(time)
        store = Store(home.path)
        claims = [store.claim_due(name, now()) for name in store.due(now())[0]]
        for claim in claims:
            store.finish(claim)
        return bool(claims)

    return ask


def test_due_runs_what_is_due_once_and_is_otherwise_silent(cli, clock, model):
    model.replies(text("Done."))
    assert "Next: Tue 2030-01-01 09:00 UTC" in cli.add().out
    for time, requests in [("08:59:59", 0), ("09:00", 1), ("09:00", 1), ("23:00", 1)]:
        clock(f"2030-01-01 {time}")
        assert vars(cli("due")) == {"code": 0, "out": "", "err": ""}
        assert len(model.requests) == requests
    assert cli.listed()["lastRun"]["due"] == "2030-01-01T09:00:00Z"


def test_missed_runs_are_made_up_once(cli, runs_at):
    cli.add()
    assert [runs_at("2030-03-01 12:00"), runs_at("2030-03-01 12:01")] == [True, False]
    assert cli.listed()["nextRun"] == "2030-03-02T09:00:00Z"


def test_a_paused_schedule_makes_up_nothing(cli, runs_at):
    cli.add()
    cli("pause", "job")
    assert not runs_at("2030-01-05 12:00")
    assert (cli.listed()["paused"], cli.listed()["nextRun"]) == (True, None)
    cli("resume", "job")
    assert [runs_at("2030-01-05 12:01"), runs_at("2030-01-06 09:00")] == [False, True]


def test_resuming_what_is_not_paused_loses_no_run(cli, clock, runs_at):
    cli.add()
    clock("2030-01-01 10:00")
    cli("resume", "job")
    assert runs_at("2030-01-01 10:00")


def test_a_new_expression_counts_from_the_update(cli, clock, runs_at):
    cli.add(cron="0 20 * * *")
    clock("2030-01-01 12:00")
    cli("update", "job", "--cron", "0 10 * * *")
    assert [runs_at("2030-01-01 12:00"), runs_at("2030-01-02 10:00")] == [False, True]


def test_a_clock_that_is_set_back_repeats_no_run(cli, clock, runs_at):
    cli.add(cron="@hourly")
    assert runs_at("2030-01-01 11:30")
    clock("2030-01-01 08:30")
    cli("pause", "job"), cli("resume", "job")
    assert [runs_at(f"2030-01-01 {hour:02}:00") for hour in (9, 10, 11, 12)] == [False, False, False, True]


def test_a_clock_that_was_years_ahead_does_not_stop_the_schedule(cli, runs_at):
    cli.add()
    assert runs_at("2060-01-01 00:00")  # This is the run of 1 January 2030.
    times = ("2030-01-01 08:30", "2030-01-01 09:00", "2030-01-02 09:00")
    assert [*map(runs_at, times)] == [False, False, True]


def test_a_machine_that_starts_with_its_clock_in_1970_repeats_no_run(cli, runs_at):
    cli.add()
    times = ("2030-01-01 09:00", "1970-01-01 00:01", "2030-01-01 09:10", "2030-01-02 09:00")
    assert [*map(runs_at, times)] == [True, False, False, True]


@pytest.mark.parametrize(
    ("day", "cron", "expected"),  # In UTC. Berlin skips 02:00 to 03:00 on 31 March, and repeats it on 27 October.
    [
        ("2030-03-31", "30 2 * * *", ["01:00"]),
        ("2030-03-31", "0 30 2 * * *", ["01:00"]),
        ("2030-03-31", "0,30 2,3 * * *", ["01:00", "01:30"]),
        ("2030-03-31", "30 * * * *", ["00:30", "01:30", "02:30"]),
        ("2030-10-27", "30 2 * * *", ["00:30"]),
        ("2030-10-27", "30 * * * *", ["00:30", "01:30", "02:30"]),
        ("2030-10-27", "0 3 * * *", ["02:00"]),
    ],
)
def test_daylight_saving(cli, clock, runs_at, day, cron, expected):
    clock(f"{day} 00:00")
    cli.add("--time-zone", "Europe/Berlin", cron=cron)
    times = (datetime.fromisoformat(day) + timedelta(minutes=minutes) for minutes in range(0, 180, 10))
    assert [f"{time:%H:%M}" for time in times if runs_at(str(time))] == expected


def test_a_schedule_added_in_the_repeated_hour_does_not_run_for_its_first_pass(cli, clock):
    clock("2030-10-27 01:10")
    cli.add("--time-zone", "Europe/Berlin", cron="30 2 * * *")
    assert cli.listed()["nextRun"] == "2030-10-28T01:30:00Z"


@pytest.mark.parametrize(
    ("cron", "zone", "cause"),
    [
        ("61 * * * *", "UTC", "bad minute"),
        ("", "UTC", "wrong number of fields"),
        ("0 0 30 2 *", "UTC", "bad day-of-month"),
        ("0 0 */20 * mon#2", "UTC", "matches no date"),
        ("*/5 * * * * *", "UTC", "once a minute at most"),
        ("@daily", "Mars/Olympus", "is not known"),
        ("@daily", "../../etc/passwd", "is not known"),
        ("@daily", "Europe", "is not known"),
        ("@daily", "", "is not known"),
        pytest.param("9" * 5000 + " * * * *", "UTC", "too long", id="long number"),
    ],
)
def test_a_wrong_time_is_refused_with_its_cause(cli, cron, zone, cause):
    with pytest.raises(UsageError, match=cause):
        cli.add("--time-zone", zone, cron=cron)
    assert cli("list", "--json").out == "[]\n"
