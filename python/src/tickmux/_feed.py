"""The connection's side of one stream. It belongs to the session, and the loop only takes from the buffer."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from math import inf
from typing import Any, NamedTuple

from ._events import Bar, Book, Chain, Closed, Event, Gap, Lagged, Quote, RejectedError, Starved, Trade
from ._member import BAR, LIVE, Channels, Member, in_future
from ._subscription import Subscription
from ._wire import EPOCH, Message, from_millis


class State(Enum):
    """Whether a stream is given market data."""

    FLOWING = auto()
    # Given none until its loop has caught up. Its symbols stay subscribed, so the gateway
    # records the bars that it will ask for then.
    PARKED = auto()
    ENDED = auto()


# Looking a member up on its class is slow, and these are compared at every step of a replay.
FLOWING = State.FLOWING
PARKED = State.PARKED
ENDED = State.ENDED


class End(NamedTuple):
    """The last thing in a buffer."""

    error: Exception | None


@dataclass(frozen=True, eq=False)
class Removal:
    """The place in a buffer after which there is no more data of symbols that the program has removed."""

    symbols: frozenset[str]


Item = Event[Any] | RejectedError | Removal | End


class Full(NamedTuple):
    """When a buffer filled, and how many events its loop had taken by then."""

    since: float
    handled: int


class Markers:
    """How far a stream's intervals have been closed."""

    def __init__(self, timeframes: list[str]) -> None:
        self.sub: int | None = None  # the gateway's subscription that sends them
        self.ends = dict.fromkeys(timeframes, EPOCH)  # none that ends by then is passed on
        self.last = EPOCH  # the latest end passed on, of any timeframe

    def skip_through(self, end: datetime) -> None:
        self.ends = {tf: max(reached, end) for tf, reached in self.ends.items()}

    def forget_future(self, ack: Message) -> None:
        """Forget ends that the gateway's clock shows to have been wrong."""
        at = from_millis(ack["at"])
        self.ends = {tf: at if in_future(end, ack) else end for tf, end in self.ends.items()}
        if in_future(self.last, ack):
            self.last = at


class Feed:
    def __init__(self, sub: Subscription, reader: object) -> None:
        self.sub = sub
        self.members: dict[str, Member] = {}
        self.markers = Markers(sub.timeframes)

        self.buffer: deque[Item] = deque()
        self._staged: list[Item] = []  # until all of one read has been routed
        self._published = 0
        self._fed_at = inf  # when data last came; infinite once the loop knows that it is starved
        self.deliver: Callable[[Item], None] = self._staged.append  # adds market data, or drops it while parked
        self.state = FLOWING

        self.reader = reader  # the thread or task that its loop runs in
        self.wake: Callable[[], object] | None = None  # set while the loop waits
        self.unattended = False  # a replay has given up waiting for its loop

        self.extra = 0  # room added for a burst, until the loop has caught up
        self.full: Full | None = None

        self.dropped = 0  # in all
        self._reported = 0  # of those, to the loop

        self.sub_due = False  # some member has channels due
        self.owes_live = False  # once its subs have been answered
        self.short: set[str] = set()
        self.failed: dict[str, str] = {}

    @property
    def handled(self) -> int:
        return self._published - len(self.buffer)

    @property
    def wants_more(self) -> bool:
        """Whether the loop has used up all that it was given, and waits."""
        return self.wake is not None and not self.buffer and not self._staged and self.state is not ENDED

    def holds_any(self, channels: Channels) -> bool:
        return any(member.held & channels for member in self.members.values())

    def push(self, item: Item) -> None:
        """Add what is never dropped."""
        self._staged.append(item)

    def end(self, error: Exception | None = None) -> None:
        if self.state is not ENDED:
            self.push(End(error))
            self._flush()
            self.state = ENDED

    def restart_timeout(self, now: float) -> None:
        self._fed_at = now

    def publish(self, now: float) -> float:
        """Let the loop have what has come, and return when it will be starved."""
        if now >= self._fed_at + self.sub.timeout:
            self._staged.insert(0, Starved())
            self._fed_at = inf
        if self._staged:
            if self.sub.timeout < inf and any(map(self._is_data, self._staged)):
                self._fed_at = now
            self._flush()
        return self._fed_at + self.sub.timeout

    def _is_data(self, item: Item) -> bool:
        if isinstance(item, Closed):
            return len(item.missing) < len(self.members)
        if isinstance(item, Chain):
            return not item.stale
        return isinstance(item, Bar | Gap | Quote | Trade | Book)

    def _flush(self) -> None:
        if self.state is not ENDED:
            self.buffer.extend(self._staged)
            self._published += len(self._staged)
        self._staged.clear()

    def take_marker(self, m: Message) -> None:
        """Pass a marker on if it is new.

        The gateway does not know of the symbols that are being retried or are catching up, which are missing too.
        """
        markers = self.markers
        end = from_millis(m["end"])
        if end <= markers.ends[m["tf"]]:
            return
        markers.ends[m["tf"]] = end
        markers.last = max(markers.last, end)
        in_step = (None, LIVE, markers.sub)
        missing = self.members.keys() & m.get("missing", ())
        missing.update(s for s, each in self.members.items() if "bar" in each.refused or each.reading not in in_step)
        self.deliver(Closed(m["tf"], end, tuple(sorted(missing)), m.get("past", False)))

    def start_over(self, suspended: Channels) -> None:
        """Have all of the stream asked for again, and pass on none of the suspended channels meanwhile."""
        for member in self.members.values():
            member.suspend(suspended)
            member.due = member.want
        self.sub_due = True
        self.owes_live = False
        self.markers.sub = None

    def park(self) -> None:
        if self.state is ENDED:
            return
        self.state = PARKED
        self.deliver = self._drop
        self.start_over(BAR)

    def _drop(self, _: Item) -> None:
        self.dropped += 1

    def unpark(self) -> None:
        self.state = FLOWING
        self.deliver = self._staged.append
        self.push(Lagged(self.dropped - self._reported))
        self._reported = self.dropped
