"""What a stream yields. Times are in UTC, and a value that is not known is None."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import Generic, TypeAlias, TypeVar

N = TypeVar("N", float, Decimal)


@dataclass(frozen=True, slots=True)
class Bar(Generic[N]):
    """The trading in one symbol from start up to end.

    A past bar is from the history or a catch-up: update your state with it, but do not trade on it.
    contract is the future that traded, if symbol is a rolling one such as NSE.NIFTY-FUT1.
    """

    symbol: str
    tf: str
    start: datetime
    end: datetime
    open: N
    high: N
    low: N
    close: N
    volume: N
    oi: N | None
    flags: tuple[str, ...]
    past: bool
    contract: str | None = None


@dataclass(frozen=True, slots=True)
class Gap(Generic[N]):
    """A span that was not observed. It supersedes bars inside it, and its volume includes theirs."""

    symbol: str
    tf: str
    start: datetime
    end: datetime
    volume: N | None
    reason: str
    past: bool


class Clock:
    """The gateway's time: this machine's, which it shares, or a replay's."""

    replayed: datetime | None = None

    def now(self) -> datetime:
        return self.replayed or datetime.now(timezone.utc)


class _Clocked:
    """Gives an event its client's clock, which is not one of its fields."""

    __slots__ = ("_clock",)
    time: datetime | None

    @property
    def age(self) -> timedelta:
        """How old it is now, by the replayed time in a replay. One with no time is older than any limit."""
        if self.time is None:
            return timedelta.max
        clock = getattr(self, "_clock", Clock())  # a copy has none
        return max(clock.now() - self.time, timedelta())


@dataclass(frozen=True, slots=True)
class Quote(_Clocked, Generic[N]):
    """The state of an instrument. volume, open, high, low and avg_price are the day's. A past one is a snapshot."""

    symbol: str
    time: datetime | None
    last: N | None
    bid: N | None
    bid_size: N | None
    ask: N | None
    ask_size: N | None
    volume: N | None
    oi: N | None
    open: N | None
    high: N | None
    low: N | None
    prev_close: N | None
    past: bool
    avg_price: N | None = None
    lower_circuit: N | None = None
    upper_circuit: N | None = None


class Tick(Quote[N]):
    """A quote from the tick channel, which sends every change at once."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Trade(Generic[N]):
    """One execution. The side is the taker's."""

    symbol: str
    time: datetime | None
    id: str
    price: N
    size: N
    side: str | None


@dataclass(frozen=True, slots=True)
class Book(Generic[N]):
    """The top of an order book as (price, size), best first. A stale one is resynchronising, and empty."""

    symbol: str
    time: datetime | None
    bids: tuple[tuple[N, N], ...]
    asks: tuple[tuple[N, N], ...]
    stale: bool


@dataclass(frozen=True, slots=True)
class Leg(Generic[N]):
    """One option of a chain. iv is in per cent, theta for a day and vega for a point of iv.

    iv_from is "last" if the iv is from the last trade, for want of a bid and ask.
    """

    symbol: str
    bid: N | None
    ask: N | None
    last: N | None
    volume: N | None
    oi: N | None
    iv: float | None
    delta: float | None
    gamma: float | None
    theta: float | None
    vega: float | None
    iv_from: str | None


@dataclass(frozen=True, slots=True)
class Row(Generic[N]):
    """One strike of a chain. A leg that is not listed is None."""

    strike: N
    call: Leg[N] | None
    put: Leg[N] | None


@dataclass(frozen=True, slots=True)
class Chain(_Clocked, Generic[N]):
    """The options of one expiry around the money, by strike. atm is the listed strike nearest the forward.

    A stale one is the last from before the feed went down.
    """

    symbol: str
    time: datetime | None
    expiry: datetime
    spot: N | None
    forward: N | None
    atm: N | None
    rows: tuple[Row[N], ...]
    stale: bool


@dataclass(frozen=True, slots=True)
class Roll:
    """From time on, a rolling symbol means the contract new, where it meant old."""

    symbol: str
    time: datetime
    old: str
    new: str
    past: bool


@dataclass(frozen=True, slots=True)
class Live:
    """The stream has caught up, at its start or after a break. Symbols in short got less past than was asked.

    failed says why, for those whose past could not be read or fetched.
    """

    short: tuple[str, ...]
    failed: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class Status:
    """The state of a venue or, if venue is None, of the connection: "connecting" or "connected".

    code is for the connection only: while connecting the cause, as in Error, and once connected
    "simulated" if the prices are made up.
    """

    venue: str | None
    state: str
    detail: str
    code: str = ""


@dataclass(frozen=True, slots=True)
class Lagged:
    """The loop fell behind. The bars that it missed come next; dropped counts the other events lost."""

    dropped: int


@dataclass(frozen=True, slots=True)
class Closed:
    """The loop has had every bar of tf that ends by end. Those of the missing symbols may still come, as may a gap."""

    tf: str
    end: datetime
    missing: tuple[str, ...]
    past: bool


@dataclass(frozen=True, slots=True)
class Slice(Generic[N]):
    """One interval of one timeframe, for all of a stream's symbols. Every bar and gap is in exactly one slice.

    A symbol that is in neither bars nor missing did not trade, or has a gap. late has the bars of earlier
    intervals that have come since the last slice: those of symbols that were missing, and the history of
    one that was added.
    """

    tf: str
    end: datetime
    bars: Mapping[str, Bar[N]]
    past: bool
    missing: tuple[str, ...]
    late: tuple[Bar[N], ...]
    gaps: tuple[Gap[N], ...]


@dataclass(frozen=True, slots=True)
class Unrecorded:
    """Quotes, ticks, trades or books of this span are missing."""

    start: datetime
    end: datetime


@dataclass(frozen=True, slots=True)
class Starved:
    """No market data has come for the stream's timeout."""


Data: TypeAlias = Bar[N] | Gap[N] | Quote[N] | Trade[N] | Book[N] | Chain[N]
Event: TypeAlias = Data[N] | Roll | Closed | Slice[N] | Live | Status | Lagged | Unrecorded | Starved


class Error(Exception):
    """The gateway refused a request or could not be asked, or the client is closed.

    code is the gateway's own, such as "full", or one of "unreachable", "disconnected", "silent",
    "malformed", "simulated", "end", "lagged", "timeout", "closed" and "failed".
    """

    def __init__(self, *args: object, code: str = "") -> None:
        super().__init__(*args)
        self.code = code


class Timeout(Error, TimeoutError):
    """An answer, or market data, did not come in time."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, code="timeout")


class RejectedError(Error):
    """A symbol, or one channel of it, that the gateway will not serve or has stopped serving."""

    def __init__(self, symbol: str, channel: str | None, code: str, reason: str) -> None:
        super().__init__(symbol, channel, code, reason, code=code)
        self.symbol = symbol
        self.channel = channel
        self.reason = reason

    @property
    def retrying(self) -> bool:
        """Whether the stream will ask again, every minute, until it is accepted."""
        return self.code in ("capacity", "unavailable")

    def __str__(self) -> str:
        what = f"the {self.channel} channel of {self.symbol!r}" if self.channel else repr(self.symbol)
        return f"{what} is rejected ({self.code}): {self.reason}"
