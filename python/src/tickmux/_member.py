"""One symbol of one stream: what the gateway holds for it, and how far its series have come."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any

from ._events import Bar, Gap, Roll
from ._wire import EPOCH, MILLISECOND, Message, from_millis

if TYPE_CHECKING:
    from ._feed import Feed

Channels = frozenset[str]
NOTHING: Channels = frozenset()
BAR: Channels = frozenset(("bar",))

LIVE = 0  # in place of a request's id
_NEVER = datetime.max.replace(tzinfo=timezone.utc)


def in_future(end: datetime, ack: Message) -> bool:
    """Allow for a venue whose clock is a little ahead."""
    return "now" in ack and end > from_millis(ack["now"]) + timedelta(minutes=1)


def recorded_end(symbol: str, ack: Message) -> datetime:
    return from_millis(ack.get("ends", {}).get(symbol, 0))


class Member:
    def __init__(self, feed: Feed, symbol: str, after: datetime | None) -> None:
        self.feed = feed
        self.symbol = symbol
        self.want = feed.sub.channels  # all but those rejected for good
        self.due = feed.sub.channels  # to be asked for
        self.held = NOTHING  # accepted on this connection, and so passed on
        self.refused = NOTHING  # rejected for now; the loop has been told
        self.holds: dict[int, Channels] = {}  # by the gateway's subscription that has them
        self.reading: int | None = None  # the request whose past it takes, or LIVE; None while it holds no bars

        self.start = after  # where its history ends, so every later bar is due; None until it is accepted
        self.warming = feed.sub.history > 0  # some of the history is still to come
        self._asked_after = EPOCH  # in the latest sub
        self._last = EPOCH  # the latest end delivered, of any timeframe
        self._rolled = EPOCH  # the time of the last roll delivered, or made before it joined
        self._rolls_known = False  # an ack has set _rolled, so a later roll in an ack was missed
        self._rejoining: set[str] = set()  # timeframes whose history was asked for again, and has not begun

        # By timeframe: the end of the last bar or gap, and of the last gap or venue's candle.
        self._ends = dict.fromkeys(feed.sub.timeframes, EPOCH if after is None or self.warming else after)
        self._settled = dict.fromkeys(feed.sub.timeframes, EPOCH)

    def take_entry(self, entry: Bar[Any] | Gap[Any], request: int) -> None:
        """Pass on a bar or gap if it is the next of its series."""
        end = entry.end
        if request != self.reading or (self._rejoining and not self._rejoins(entry)):
            return
        if end <= self._ends.get(entry.tf, _NEVER):
            return
        if request != LIVE and not self.warming and end <= self._asked_after:
            return  # history that another symbol of the sub needed
        if not isinstance(entry, Bar):
            entry = self._trim(entry)
            self._settled[entry.tf] = end
        elif entry.flags:
            if self.feed.sub.session and "off_session" in entry.flags:
                return  # sent for another stream of this connection
            if "backfill" in entry.flags:
                self._settled[entry.tf] = end
        self._ends[entry.tf] = end
        if end > self._last:
            self._last = end
        self.feed.deliver(entry)

    def take_roll(self, roll: Roll, request: int) -> None:
        """Pass a roll on once, and in its place among the bars if the stream has any."""
        if not self.held or request != (self.reading if "bar" in self.want else LIVE):
            return
        if request != LIVE and not self.warming and roll.time < self._asked_after:
            return  # history that another symbol of the sub needed
        self._pass_roll(roll)

    def catch_up_on_rolls(self, ack: Message) -> None:
        """Tell a stream with no bars of a roll that was made while it was away."""
        for m in ack.get("rolls", ()):
            if m["s"] != self.symbol:
                continue
            if self._rolls_known:
                self._pass_roll(Roll(self.symbol, from_millis(m["at"]), m["from"], m["to"], past=True))
            else:
                self._rolled = from_millis(m["at"])
        self._rolls_known = True

    def _pass_roll(self, roll: Roll) -> None:
        if roll.time > self._rolled:
            self._rolled = roll.time
            self.feed.push(roll)

    def _rejoins(self, entry: Bar[Any] | Gap[Any]) -> bool:
        """Whether a history that was asked for again reaches back to what the loop has had."""
        if entry.tf in self._rejoining and entry.start > self._ends[entry.tf]:
            # Bars that came late have moved it on, so only a resume leaves no hole.
            self.warming = False
            self.feed.start_over(BAR)
            return False
        self._rejoining.discard(entry.tf)
        return True

    def _trim(self, gap: Gap[Any]) -> Gap[Any]:
        """Keep a gap off what the gateway does not know that the stream has had.

        That is candles that stood in for part of it, or a gap that a crash lost.
        """
        settled = self._settled[gap.tf]
        return replace(gap, start=settled, volume=None) if gap.start < settled else gap

    def rewind(self, start: datetime) -> datetime:
        """Return where to ask from so that nothing is skipped; take_entry drops what comes twice.

        A history that was cut short is asked for again, because resuming inside it would leave out
        the venue's candles.
        """
        after = self._resume_point(self._last, start)
        if self.feed.sub.marked:
            after = min(after, self._resume_point(self.feed.markers.last, start))
        if after > start:
            self.warming = False
        self._asked_after = start if self.warming else after
        self._rejoining = {tf for tf, end in self._ends.items() if self.warming and end > EPOCH}
        return self._asked_after

    def _resume_point(self, last: datetime, start: datetime) -> datetime:
        if last == EPOCH:
            return start
        if len(self._ends) > 1:
            return last - MILLISECOND  # a longer timeframe may have the same end
        return last

    def begin(self, ack: Message) -> None:
        """Note where a sub that was accepted found the series."""
        recorded = recorded_end(self.symbol, ack)
        if self.start is None:
            self.start = recorded
            # A history and markers reach the present even if the recording does not.
            if self.symbol not in ack.get("ends", ()) or self.warming or self.feed.sub.marked:
                self.start = max(recorded, from_millis(ack["at"]))
        reached = max(self._last, self.start)
        if in_future(reached, ack) and recorded < reached:
            # The gateway has withdrawn bars that were dated in the future, and sends all that follows.
            self.start = min(self.start, recorded)
            self._last = min(self._last, recorded)
            self._asked_after = min(self._asked_after, recorded)
            self._ends = {tf: min(end, recorded) for tf, end in self._ends.items()}
            self._settled = {tf: min(end, recorded) for tf, end in self._settled.items()}

    def suspend(self, channels: Channels) -> None:
        """Pass on no more of the channels until they are accepted again."""
        self.held -= channels
        if "bar" in channels:
            self.reading = None

    def unhold(self, channels: Channels) -> list[int]:
        """Forget who has channels, and return the subscriptions that had nothing else."""
        emptied = [sub for sub, held in self.holds.items() if held <= channels]
        self.holds = {sub: held - channels for sub, held in self.holds.items() if sub not in emptied}
        return emptied
