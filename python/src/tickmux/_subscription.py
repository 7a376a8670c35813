"""A stream's arguments, checked without the gateway, which may be down."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from math import inf
from numbers import Integral, Real

from ._dates import Moment, indian_date
from ._wire import (
    CHANNELS,
    MAX_DEPTH,
    MAX_HISTORY,
    MAX_STRIKES,
    SYMBOLS_PER_REQUEST,
    TIMEFRAMES,
    from_millis,
    to_millis,
)

Names = str | Iterable[str]
After = datetime | Mapping[str, datetime] | None
Expiry = int | Moment
Seconds = float | timedelta | None

TOO_MANY_TO_MARK = f"markers and slices cover up to {SYMBOLS_PER_REQUEST} symbols: split the stream"

_PLACE = re.compile(r" *[0-9]{1,3} *")
_SENDABLE = re.compile(r"[^\ud800-\udfff]{0,100}")  # UTF-8 has no lone surrogates


class Subscription:
    def __init__(
        self,
        symbols: Names,
        channels: Names | None,
        *,
        tf: Names = "1s",
        history: int = 0,
        after: After = None,
        session: bool = False,
        depth: int = 10,
        expiry: Expiry = 1,
        strikes: int = 10,
        closed: bool = False,
        slices: bool = False,
        timeout: Seconds = None,
    ) -> None:
        self.symbols = symbols_of(symbols)
        self.channels = frozenset(choose("channels", ("bar", "quote") if channels is None else channels, CHANNELS))
        self.names_channels = channels is not None
        self.timeframes = choose("timeframes", tf, TIMEFRAMES)
        self.history = whole("history", history, 0, MAX_HISTORY)
        self.after = _ends(after, self.symbols)
        self.session = bool(session)
        self.depth = whole("depth", depth, 1, MAX_DEPTH)
        self.expiry = expiry_of(expiry)
        self.strikes = whole("strikes", strikes, 1, MAX_STRIKES)
        self.closed = bool(closed)
        self.slices = bool(slices)
        self.marked = self.closed or self.slices  # the gateway is to say when each interval is complete
        self.timeout = seconds(timeout)
        if not self.symbols:
            raise ValueError("a stream needs at least one symbol")
        if "bar" not in self.channels and (self.history or self.after):
            raise ValueError("only bars have a past: add that channel")
        if "bar" not in self.channels and self.marked:
            raise ValueError("only bars have intervals to close: add that channel")
        if self.marked and len(self.symbols) > SYMBOLS_PER_REQUEST:
            raise ValueError(TOO_MANY_TO_MARK)


def symbols_of(symbols: Names) -> list[str]:
    return list(dict.fromkeys(map(canonical, [symbols] if isinstance(symbols, str) else symbols)))


def expiry_of(expiry: Expiry) -> int | str:
    """Return a place in line, or a date as the gateway reads it."""
    if isinstance(expiry, str) and _PLACE.fullmatch(expiry):
        expiry = int(expiry)
    if isinstance(expiry, Moment):
        return indian_date("expiry", expiry).isoformat()
    return whole("expiry", expiry, 1, 255)


def whole(name: str, value: object, least: int, most: int) -> int:
    """Accept numpy's integers too. The gateway would hang up on a bool, and so on every other stream."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} is {value!r}: use a whole number from {least} to {most}")
    return int(value)


def seconds(timeout: object) -> float:
    """Return a timeout in seconds, which is infinite for None."""
    if timeout is None:
        return inf
    length = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    if not isinstance(length, Real) or not float(length) > 0:
        raise ValueError(f"timeout is {timeout!r}: use seconds above 0, or None for no limit")
    return float(length)


def canonical(symbol: str) -> str:
    """Spell a symbol as the gateway answers. It is left to reject any that is fit to be sent."""
    if not isinstance(symbol, str) or not _SENDABLE.fullmatch(symbol.strip()):
        raise ValueError(f"{symbol!r:.60} is not a symbol: write up to 100 ASCII characters, such as 'NSE.SBIN-EQ'")
    return re.sub("[.:]", ".", symbol.strip().upper(), count=1)


def choose(what: str, given: Names, known: tuple[str, ...]) -> list[str]:
    """Return the known names that are given, as a list or with commas between, in their own order."""
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else str(given).split(",")
    names = {str(name).strip().lower() for name in listed}
    if not names or not names <= set(known):
        raise ValueError(f"{what} are {sorted(names)}: use any of {' '.join(known)}")
    return [name for name in known if name in names]


def _ends(after: After, symbols: list[str]) -> dict[str, datetime]:
    if after is None:
        return {}
    ends = after if isinstance(after, Mapping) else dict.fromkeys(symbols, after)
    return {canonical(symbol): _moment(end) for symbol, end in ends.items()}


def _moment(time: datetime) -> datetime:
    if not isinstance(time, datetime):
        raise ValueError(f"{time!r} is not a datetime: pass the end of a bar")
    if time.utcoffset() is None:
        raise ValueError(f"{time} has no time zone: pass the end of a bar, or set tzinfo")
    return from_millis(to_millis(time))
