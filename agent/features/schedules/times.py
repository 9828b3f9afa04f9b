"""Cron expressions and time zones."""

from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from ...base.errors import UsageError

SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
FIELDS = 'Give minute, hour, day, month and weekday, such as "30 9 * * mon-fri".'


def now() -> datetime:
    return datetime.now(UTC)


def times_after(cron: str, zone: str, start: datetime) -> Iterator[datetime]:
    """In UTC, since Python compares two times of one zone by their wall clocks."""
    times = (it.astimezone(UTC) for it in CronSim(cron, start.astimezone(ZoneInfo(zone))))
    # From within the second pass of a repeated hour, cronsim begins with a time in the first pass.
    return (it for it in times if it > start)


def check_cron(text: str) -> str:
    """Returns the expression with five fields. Raises a UsageError if it is not valid, or never matches."""
    fields = SHORTHANDS.get(text.strip().lower(), text).split()
    if len(fields) == 6 and fields.pop(0) != "0":  # goose's expressions begin with the seconds.
        raise UsageError(f'"{text}" has a field for seconds, but a schedule runs once a minute at most. {FIELDS}')
    try:
        if not any(CronSim(cron := " ".join(fields), now())):
            raise UsageError(f'"{text}" matches no date in the next 50 years. {FIELDS}')
    except CronSimError as error:
        raise UsageError(f'"{text}" is not a cron expression: {str(error).lower()}. {FIELDS}') from None
    except ValueError:  # Python refuses to convert thousands of digits.
        raise UsageError(f"The cron expression has a number that is too long. {FIELDS}") from None
    return cron


def check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UsageError(f'The time zone "{name}" is not known. Give a name such as Europe/Berlin or UTC.') from None
    return name


def local_zone() -> str:
    from tzlocal import get_localzone_name

    try:
        return get_localzone_name() or "UTC"  # A machine that names no zone runs on UTC.
    except (KeyError, ValueError):
        raise UsageError("This machine's time zone has no name. Give one, such as Europe/Berlin or UTC.") from None
