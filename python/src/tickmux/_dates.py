"""Dates and times as people write them, which are in the exchange's zone unless they name one."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone, tzinfo

from ._wire import Message, to_millis

Moment = date | str  # a datetime is a date too

INDIA = timezone(timedelta(hours=5, minutes=30))

_INDIAN_EXCHANGES = ("NSE.", "BSE.", "MCX.")  # any other is in UTC, as for the gateway

# A date, then a time of day, then its zone.
_PARTS = re.compile(r"(.*?)(?:[ T,]+(\d\d?:\d\d[\d:.]*) ?(.*))?")
_DATES = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f")


def zone_of(symbol: str) -> tzinfo:
    return INDIA if symbol.startswith(_INDIAN_EXCHANGES) else timezone.utc


def span_of(start: Moment, end: Moment | None, zone: tzinfo) -> Message:
    """Return the from and to of a request. A date as the end includes that whole day."""
    span = {"from": to_millis(_bounds("start", start, zone)[0])}
    if end is not None:
        span["to"] = to_millis(_bounds("end", end, zone)[1])
        if span["to"] <= span["from"]:
            raise ValueError(f"end {end!r} is not after start {start!r}")
    return span


def indian_date(name: str, moment: Moment) -> date:
    return _bounds(name, moment, INDIA)[0].astimezone(INDIA).date()


def _bounds(name: str, given: Moment, zone: tzinfo) -> tuple[datetime, datetime]:
    """Return the start and end of a day, or a time twice."""
    moment = _parse(given) if isinstance(given, str) else given
    if not isinstance(moment, date):
        raise ValueError(f"{name} is {given!r:.60}: write a date or time, such as '2026-12-23' or '2026-12-23 09:15'")
    if isinstance(moment, datetime):
        zoned = moment if moment.tzinfo else moment.replace(tzinfo=zone)
        return zoned, zoned
    midnight = datetime.combine(moment, time(), zone)
    return midnight, midnight + timedelta(days=1)


def _parse(text: str) -> date | None:
    """Return None for what is not plainly one date, such as 01/02/2026."""
    parts = _PARTS.fullmatch(" ".join(text.upper().split()))
    day = parts and _read(" ".join(re.split("[-/., ]+", parts[1])), _DATES)
    if not parts or not day:
        return None
    if not parts[2]:
        return day.date()
    clock = _read(parts[2], _CLOCKS)
    if not parts[3]:
        return clock and datetime.combine(day, clock.time())
    zoned = _read({"IST": "+0530", "UTC": "Z", "GMT": "Z"}.get(parts[3], parts[3]), ("%z",))
    return clock and zoned and datetime.combine(day, clock.time(), zoned.tzinfo)


def _read(text: str, layouts: tuple[str, ...]) -> datetime | None:
    for layout in layouts:
        with suppress(ValueError):
            return datetime.strptime(text, layout)
    return None
