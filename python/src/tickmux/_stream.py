"""The state of one stream and of each of its symbols.

The connection's thread owns all of it. The stream's loop only takes from the buffer.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from numbers import Integral
from typing import Any, NamedTuple

from ._events import Bar, Event, Gap, RejectedError
from ._wire import CHANNELS, MAX_DEPTH, MAX_HISTORY, TIMEFRAMES, Message, canonical, from_millis, to_millis

Channels = frozenset[str]
NOTHING: Channels = frozenset()
BAR: Channels = frozenset(("bar",))


@dataclass(frozen=True)
class End:
    """The last thing in a buffer."""

    error: Exception | None

    def raise_error(self) -> None:
        if self.error:
            raise self.error


class Full(NamedTuple):
    """When a stream's buffer filled, and how many events its loop had taken by then."""

    since: float
    handled: int


def _whole(name: str, value: object, least: int, most: int) -> int:
    """Accept numpy's integers too. The gateway would hang up on a bool, and so on every other stream."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} is {value!r}: use a whole number from {least} to {most}")
    return int(value)


class Stream:
    def __init__(
        self,
        symbols: Iterable[str],
        channels: str | Iterable[str],
        tf: str,
        history: int,
        after: datetime | Mapping[str, datetime] | None,
        depth: int,
        session: bool = False,
    ) -> None:
        """Check what can be checked without the gateway, which may be down."""
        names = dict.fromkeys(map(canonical, [symbols] if isinstance(symbols, str) else symbols))
        listed = channels.split(",") if isinstance(channels, str) else channels
        self.channels = frozenset(name.strip().lower() for name in listed)
        self.tf = tf.strip().lower()
        self.session_only = bool(session)
        self.history = _whole("history", history, 0, MAX_HISTORY)
        self.depth = _whole("depth", depth, 1, MAX_DEPTH)
        if not names:
            raise ValueError("a stream needs at least one symbol")
        if not self.channels or not self.channels <= CHANNELS:
            raise ValueError(f"channels are {sorted(self.channels)}: use any of bar, quote, tick, trade and book")
        if self.tf not in TIMEFRAMES:
            raise ValueError(f"unknown timeframe {tf!r}: use one of {' '.join(TIMEFRAMES)}")
        if "bar" not in self.channels and (history or after):
            raise ValueError("only bars have a past: add that channel")
        ends = {} if after is None else after if isinstance(after, Mapping) else dict.fromkeys(names, after)
        gates = {canonical(symbol): to_millis(end) for symbol, end in ends.items()}
        self.members = {name: Member(self, name, gates.get(name)) for name in names}

        self.buffer: deque[Event[Any] | RejectedError | End] = deque()
        self.notify: Callable[[], object] = lambda: None  # tells the loop that the buffer has something
        self.ended = False
        self.pushed = 0
        self.extra = 0  # room added for a burst, until the loop has caught up
        self.full: Full | None = None

        # A parked stream is given nothing until its loop has caught up. Its symbols stay
        # subscribed, so the gateway records the bars that it will ask for then.
        self.parked = False
        self.dropped = 0

        self.dirty = True  # some member has channels due
        self.joining = False  # a Live event is owed
        self.short: set[str] = set()

    @property
    def handled(self) -> int:
        return self.pushed - len(self.buffer)

    def push(self, item: Event[Any] | RejectedError | End) -> None:
        if not self.ended:
            self.buffer.append(item)
            self.pushed += 1

    def deliver(self, event: Event[Any]) -> None:
        if self.parked:
            self.dropped += 1
        else:
            self.push(event)

    def end(self, error: Exception | None = None) -> None:
        self.push(End(error))
        self.ended = True

    def end_if_all_rejected(self) -> None:
        if not any(member.want for member in self.members.values()):
            self.end()


class Ask(NamedTuple):
    """What the members of one sub have in common."""

    channels: Channels
    history: int = 0
    resume: bool = False


class Member:
    """One symbol of one stream."""

    def __init__(self, stream: Stream, symbol: str, after: int | None) -> None:
        self.stream, self.symbol = stream, symbol
        self.want = stream.channels  # all but those rejected for good
        self.due = stream.channels  # to be asked for
        self.held = NOTHING  # accepted on this connection, and so passed on
        self.refused = NOTHING  # rejected for now; the loop has been told
        self.catch_up: int | None = None  # the sub whose past it is reading instead of the live bars

        self.gate = after or 0  # the end of the last bar or gap delivered
        self.resume = after  # where to resume while the gate is 0; None until the series has begun
        self.settled = 0  # the end of the last gap or venue's candle delivered

        self.owed = stream.history if after is None else 0  # bars of history still to come
        self.began = 0.0  # when the history was first asked for
        self.rejoining = False  # the history was cut short, and has been asked for again

    def next_ask(self, now: float) -> Ask:
        """Take what is due.

        A history that was cut short is asked for again, with the bars that have closed since, because
        resuming would leave out the venue's candles. The gate drops the part that the stream has had.
        """
        channels = self.due
        self.due = NOTHING
        if "bar" not in channels:
            return Ask(channels)
        if not self.owed:
            return Ask(channels, resume=self.resume is not None)
        if not self.gate:
            self.began = now
            return Ask(channels, self.stream.history)
        self.rejoining = True
        closed = int((now - self.began) / TIMEFRAMES[self.stream.tf]) + 1
        return Ask(channels, min(self.stream.history + closed, MAX_HISTORY))

    def take_entry(self, m: Message, entry: Bar[Any] | Gap[Any]) -> None:
        """Pass on a bar or gap if it is the next of this series."""
        if "bar" not in self.held or self.catch_up != m.get("id") or entry.tf != self.stream.tf:
            return
        if self.stream.session_only and "off_session" in m.get("f", ()):
            return  # sent for another stream of this connection
        if self.rejoining and m["start"] > self.gate:
            # The history has moved on past the gate, so only a resume leaves no hole.
            self.end_catch_up()
            self.held -= BAR
            self.due |= BAR
            self.stream.dirty = True
            return
        self.rejoining = False
        if m["end"] <= self.gate:
            return
        self.gate = m["end"]
        if isinstance(entry, Bar):
            self.owed = max(self.owed - 1, 0)
            if "backfill" in entry.flags:
                self.settled = self.gate
        else:
            if m["start"] < self.settled:
                # The gateway does not know of candles that stood in for part of it, or of a gap that a crash lost.
                entry = replace(entry, start=from_millis(self.settled), volume=None)
            self.settled = self.gate
        self.stream.deliver(entry)

    def end_catch_up(self) -> None:
        if self.owed:
            self.stream.short.add(self.symbol)
        self.catch_up = None
        self.owed = 0
        self.rejoining = False

    def reject(self, channels: Channels, why: RejectedError) -> None:
        """Tell the loop that channels are not served, unless it knows already."""
        if channels & self.want - (self.refused if why.retrying else NOTHING):
            self.stream.push(why)
        self.held -= channels
        self.due -= channels
        if "bar" in channels:
            self.catch_up = None
        if why.retrying:
            self.refused |= channels & self.want
        else:
            self.want -= channels
            self.refused -= channels
