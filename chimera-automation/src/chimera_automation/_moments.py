"""Reading a single moment: an ISO time, a time of day on some day, or a delay."""

from __future__ import annotations

import math
import re
import zoneinfo
from datetime import datetime, time, timedelta

from chimera.errors import UsageError
from chimera.text import one_line
from chimera_automation import _schedule

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 604_800),
}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) *([a-z]+)(?:,? *(?:and )?)")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS = ("today", "tomorrow", *_WEEKDAYS)
_TWELVE_HOURS = re.compile(r"(?<![\d:])(0?[1-9]|1[0-2])(:\d\d)? ?([ap])m$")
_LONGEST_TEXT = 100
_FURTHEST_SECONDS = 100 * 365 * 86_400


def schedule_at(text: str, zone: str, now: float) -> str:
    """Return the schedule of a job that runs once, or raise `UsageError`."""
    text, moment = text.strip(), None
    if len(text) <= _LONGEST_TEXT:
        moment = _after_delay(text, now) or _on_the_clock(text, zone, now)
    if moment is None:
        raise UsageError(
            f'"{one_line(text, 80)}" is not a time. Use an ISO time such as 2030-01-31T17:00, '
            "a time of day such as 17:00 or tomorrow 9:00, or a delay such as 1h30m."
        )
    if moment - now > _FURTHEST_SECONDS:
        raise UsageError(f"{text} is more than 100 years away.")
    if moment <= now:
        raise UsageError(f"{text} has passed: it is {_schedule.show(int(now), zone)} in {zone}.")
    return _schedule.ONCE + _schedule.show(math.ceil(moment), zone)


def _after_delay(text: str, now: float) -> float | None:
    rest = text.lower().removeprefix("in ").removeprefix("+").removesuffix(" from now").strip()
    if rest.startswith("p"):  # An ISO duration, in which an M before the T would be months.
        days, _, hours = rest[1:].partition("t")
        if "m" in days:
            return None
        rest = days + hours
    amounts = _AMOUNT.findall(rest)
    if not amounts or _AMOUNT.sub("", rest) or any(unit not in _UNITS for _, unit in amounts):
        return None
    return now + sum(float(number) * _UNITS[unit] for number, unit in amounts)


def _on_the_clock(text: str, zone: str, now: float) -> float | None:
    """A time with no offset is on the zone's clock. One with no date is the next such."""
    text = _TWELVE_HOURS.sub(_in_24_hours, text.lower())
    day, _, rest = text.partition(" ")
    if day in _DAYS:
        text = rest.removeprefix("at ")
    if ":" not in text:  # A date alone, or a bare number, does not say when.
        return None
    clock = zoneinfo.ZoneInfo(zone)
    try:
        if ":" not in text[:3] and day not in _DAYS:
            moment = datetime.fromisoformat(text.upper())
            return moment.replace(tzinfo=moment.tzinfo or clock).timestamp()
        hour, _, rest = text.upper().partition(":")
        of_day = time.fromisoformat(f"{hour:0>2}:{rest}")
    except (ValueError, OverflowError):
        return None
    today = datetime.fromtimestamp(now, of_day.tzinfo or clock)
    moment = datetime.combine(today, of_day, today.tzinfo)
    if day == "today":
        return moment.timestamp()
    if day == "tomorrow" or moment.timestamp() <= now:
        moment += timedelta(days=1)
    if day in _WEEKDAYS:
        moment += timedelta(days=(_WEEKDAYS.index(day) - moment.weekday()) % 7)
    return moment.timestamp()


def _in_24_hours(found: re.Match[str]) -> str:
    hour = int(found[1]) % 12
    if found[3] == "p":
        hour += 12
    return f"{hour:02}{found[2] or ':00'}"
