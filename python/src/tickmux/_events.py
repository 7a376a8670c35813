"""What a stream yields. Times are in UTC, and a value that is not known is None."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Generic, TypeAlias, TypeVar

N = TypeVar("N", float, Decimal)


@dataclass(frozen=True, slots=True)
class Bar(Generic[N]):
    """The trading in one symbol from start up to end.

    A past bar is from the history or a catch-up: update your state with it, but do not trade on it.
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


@dataclass(frozen=True, slots=True)
class Quote(Generic[N]):
    """The state of an instrument; volume, open, high and low are the day's. A past one is a snapshot."""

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
class Live:
    """The stream has caught up, at its start or after a break. Symbols in short got less past than was asked."""

    short: tuple[str, ...]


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


Event: TypeAlias = Bar[N] | Gap[N] | Quote[N] | Trade[N] | Book[N] | Live | Status | Lagged


class Error(Exception):
    """The gateway refused a request or could not be asked, or the client is closed.

    code is the gateway's own, such as "full", or one of "unreachable", "disconnected", "silent",
    "malformed", "simulated", "end", "lagged", "closed" and "failed".
    """

    def __init__(self, *args: object, code: str = "") -> None:
        super().__init__(*args)
        self.code = code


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
