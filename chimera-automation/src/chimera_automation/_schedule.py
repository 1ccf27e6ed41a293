"""When a schedule comes due, on the wall clock of a time zone."""

from __future__ import annotations

import zoneinfo
from datetime import datetime

from cronsim import CronSim, CronSimError

from chimera import cli
from chimera.errors import UsageError, did_you_mean

ONCE = "at "
"""Begins the schedule of a job that runs once. An ISO time with its offset follows."""

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def zone_name(given: str) -> str:
    """Return the proper name of a time zone, or of this machine's if none is given."""
    if not given:
        import tzlocal

        try:
            return tzlocal.get_localzone_name() or "UTC"
        except (LookupError, ValueError):
            raise UsageError("This machine's time zone is unclear. Give --timezone.") from None
    known = {name.lower(): name for name in zoneinfo.available_timezones()}
    if given.lower() not in known:
        # A name that is close to UTC+2 or PST is another time altogether.
        places = [name for name in known.values() if "/" in name and name[:4] != "Etc/"]
        hint = did_you_mean(given, places) or " Use a name such as Europe/Berlin."
        raise UsageError(f"There is no time zone {cli.one_line(given, 60)}.{hint}")
    return known[given.lower()]


def once(schedule: str) -> float | None:
    """Return the moment of a schedule that has only one."""
    if not schedule.startswith(ONCE):
        return None
    try:
        return datetime.fromisoformat(schedule.removeprefix(ONCE)).timestamp()
    except ValueError:
        return None


def following(schedule: str, zone: str, moment: float) -> float | None:
    """Return the first slot after `moment`, or None if a job that runs once has had its time."""
    if only := once(schedule):
        return only if only > moment else None
    return after(schedule, zone, moment)


def after(schedule: str, zone: str, moment: float) -> float:
    """Return the first slot after `moment`, or raise `UsageError` if the schedule has none."""
    try:
        # In the hour that the clocks repeat, a wall-clock slot can lie in the past.
        return next(slot for slot in _slots(schedule, zone, moment) if slot > moment)
    except (CronSimError, StopIteration, ValueError) as error:
        cause = str(error).lower() or "it never comes due"
        hint = did_you_mean(schedule, _NAMED) if schedule.startswith("@") else ""
        raise UsageError(
            f'"{cli.one_line(schedule, 80)}" is not a schedule: {cause}.'
            + (hint or ' Use minute, hour, day, month and weekday, as in "0 9 * * 1-5".')
        ) from None


def show(moment: float, zone: str) -> str:
    """Write a time with its offset, on a zone's clock."""
    local = datetime.fromtimestamp(moment, zoneinfo.ZoneInfo(zone))
    return local.isoformat(timespec="seconds" if local.second else "minutes")


def _slots(schedule: str, zone: str, moment: float) -> map[float]:
    if len(schedule.split()) > 5:  # cronsim would read a stray field as seconds.
        raise ValueError("it has more than five fields")
    start = datetime.fromtimestamp(moment, zoneinfo.ZoneInfo(zone))
    return map(datetime.timestamp, CronSim(_NAMED.get(schedule.lower(), schedule), start))
