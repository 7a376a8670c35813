"""The state that lasts for one connection, and the subs and unsubs that follow from it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from math import inf
from typing import NamedTuple

from ._feed import Feed
from ._member import BAR, NOTHING, Channels, Member
from ._steps import Steps
from ._wire import CHANNELS, Message, chunks, frame, to_millis

# Times are in seconds.
PING_EVERY = 5.0

# An unsub is held back in case the program is on its way out: the symbols of a
# connection that just closes linger for its restart.
RELEASE_DELAY = 0.25


class Request(NamedTuple):
    """A sub that has not been answered in full."""

    feed: Feed
    members: list[Member]
    channels: Channels
    has_past: bool


class Link:
    def __init__(self, ids: Iterator[int], now: float) -> None:
        self._ids = ids
        self.up = False  # welcomed
        self.simulated = False
        self.steps: Steps | None = None  # of a replay
        self.pong_due = False
        self.heard_at = now
        self.ping_at = now + PING_EVERY
        self.retry_at = inf
        self.requests: dict[int, Request] = {}
        self._released: set[tuple[int, str]] = set()  # the gateway's subscription, and a symbol of it
        self.release_at = inf

    def awaits(self, feed: Feed) -> bool:
        return any(request.feed is feed for request in self.requests.values())

    def forget_requests(self, feed: Feed) -> None:
        self.requests = {id_: request for id_, request in self.requests.items() if request.feed is not feed}

    def release(self, member: Member, channels: Channels, now: float) -> None:
        """Let go of the symbol in each subscription that has only these channels of it."""
        for sub in member.unhold(channels):
            self._released.add((sub, member.symbol))
            self.release_at = min(self.release_at, now + RELEASE_DELAY)

    def subs(self, feed: Feed, now: float) -> bytes:
        """Ask for all the bars that are due in one sub, so that their past comes merged under one run of markers."""
        feed.sub_due = False
        with_bars = [member for member in feed.members.values() if "bar" in member.due]
        without = [member for member in feed.members.values() if member.due and "bar" not in member.due]
        return b"".join(self._sub(feed, members, now) for members in chunks(with_bars) + chunks(without))

    def _sub(self, feed: Feed, members: list[Member], now: float) -> bytes:
        id_ = next(self._ids)
        channels = NOTHING.union(*(member.due for member in members))
        timeframes = feed.sub.timeframes
        options: Message = {
            "symbols": [member.symbol for member in members],
            "ch": [channel for channel in CHANNELS if channel in channels],
            "tf": timeframes if len(timeframes) > 1 else timeframes[0],
        }
        if "book" in channels:
            options["depth"] = feed.sub.depth
        if "chain" in channels:
            options |= {"expiry": feed.sub.expiry, "strikes": feed.sub.strikes}
        if "bar" in channels:
            options |= _past_options(feed, members) | _marker_options(feed, id_)
        owner = options.get("join", id_)
        for member in members:
            self.release(member, channels, now)
            self._released.discard((owner, member.symbol))
            member.holds[owner] = member.holds.get(owner, NOTHING) | channels
            member.due = NOTHING
        self.requests[id_] = Request(feed, members, channels, "history" in options or "after" in options)
        return frame("sub", id=id_, **options)

    def with_unsubs(self, subs: bytes, wanted: Collection[str]) -> bytes:
        """Put the unsubs around subs.

        A symbol that no stream wants goes first, since the subs may need its capacity. Any other goes last,
        so that the gateway never lets go of it.
        """
        first = self._unsubs({hold for hold in self._released if hold[1] not in wanted})
        last = self._unsubs({hold for hold in self._released if hold[1] in wanted})
        self._released.clear()
        self.release_at = inf
        return first + subs + last

    def _unsubs(self, holds: set[tuple[int, str]]) -> bytes:
        by_sub: dict[int, list[str]] = {}
        for sub, symbol in sorted(holds):
            by_sub.setdefault(sub, []).append(symbol)
        return b"".join(
            frame("unsub", id=next(self._ids), symbols=symbols, sub=sub)
            for sub, group in by_sub.items()
            for symbols in chunks(group)
        )


def _past_options(feed: Feed, members: list[Member]) -> Message:
    options: Message = {}
    after = {member.symbol: to_millis(member.rewind(member.start)) for member in members if member.start}
    if after:
        options["after"] = after
    if any(member.warming for member in members):
        options["history"] = feed.sub.history
    if feed.sub.session:
        options["session"] = True
    return options


def _marker_options(feed: Feed, id_: int) -> Message:
    """Have a sub join the subscription that sends the markers, or become it."""
    if not feed.sub.marked:
        return {}
    if feed.holds_any(BAR):
        return {"closed": True, "join": feed.markers.sub}
    feed.markers.sub = id_
    return {"closed": True}
