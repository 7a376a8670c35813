"""The protocol's rules, with no socket, thread or clock: bytes and the time come in as arguments."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import count
from math import inf
from typing import Any

from . import _answers, _flow
from ._calls import Call, Calls
from ._decoder import Decoded, Decoder, Entries, Updates
from ._events import Clock, Error, Status, Unrecorded
from ._feed import ENDED, FLOWING, PARKED, Feed, Full, Removal
from ._flow import Verdict
from ._link import PING_EVERY, Link
from ._member import BAR, NOTHING, Channels, Member
from ._routes import Routes
from ._spool import Columns
from ._steps import Steps
from ._subscription import TOO_MANY_TO_MARK
from ._wire import CHANNELS, SYMBOLS_PER_REQUEST, Message, frame, from_millis

# Times are in seconds.
FIRST_REDIAL = 0.5
LAST_REDIAL = 5.0
SILENCE_LIMIT = 20.0
LOOK_EVERY = 0.02  # at the buffer of a stream that is full or parked

EVERYTHING: Channels = frozenset(CHANNELS)
MALFORMED = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)  # what a bad frame raises

REPLAY_OVER = "the replay is over"
ONLY_REAL = "the gateway's prices are simulated, and this client has had real ones: waiting for the real gateway"

log = logging.getLogger("tickmux")


class Disconnect(Error):
    """The connection is over, for the reason given."""


class Session:
    def __init__(self, name: str, number: type[Any]) -> None:
        self._name = name
        self._clock = Clock()
        self._decoder = decoder_for(number, self._clock)
        self._ids = count(1)
        self._link = Link(self._ids, 0)
        self._unread: list[Feed] = []  # whose loops have not begun
        self._feeds: list[Feed] = []
        self._routes = Routes()
        self._calls = Calls()
        self._states: dict[str | None, Status] = {}
        self._dropped = 0  # by streams that have been released
        self._redial_wait = FIRST_REDIAL
        self._had_real = False  # it has been served real prices, so it will take no simulated ones
        self._over = False  # a replay has ended
        self.paused = False  # the socket is not to be read until a loop has made room

    @property
    def replaying(self) -> bool:
        return self._link.steps is not None

    # What the program asks for.

    def open(self, feed: Feed) -> None:
        """Take on a stream. It is subscribed when its loop begins, or before a replay's first step."""
        self._unread.append(feed)
        self.add(feed, feed.sub.symbols, feed.sub.after)

    def _start(self, feed: Feed, now: float) -> None:
        self._unread.remove(feed)
        self._feeds.append(feed)
        feed.restart_timeout(self._market_time(now))
        for status in self._states.values():
            feed.push(status)
        if self._over:
            feed.end(Error(REPLAY_OVER, code="end"))

    def wait(self, feed: Feed, reader: object, wake: Callable[[], object], now: float) -> None:
        """Have wake called once the stream's buffer has something."""
        if feed.state is ENDED:
            wake()
            return
        if feed in self._unread:
            self._start(feed, now)
        feed.reader = reader
        feed.wake = wake
        if feed.unattended and any(other.wants_more and other.reader != reader for other in self._feeds):
            feed.unattended = False  # it has a thread or task of its own after all

    def add(self, feed: Feed, symbols: Iterable[str], after: Mapping[str, datetime]) -> None:
        if feed.state is ENDED:
            return
        for symbol in symbols:
            if symbol not in feed.members:
                self._routes.add(Member(feed, symbol, after.get(symbol)))
        if feed.sub.marked and len(feed.members) > SYMBOLS_PER_REQUEST:
            feed.end(Error(TOO_MANY_TO_MARK, code="bad_request"))

    def remove(self, feed: Feed, removal: Removal, now: float) -> None:
        for symbol in removal.symbols & feed.members.keys():
            self._forget(feed.members[symbol], now)
        feed.push(removal)

    def release(self, feed: Feed, now: float) -> None:
        feed.end()
        self.wake_loops()
        (self._unread if feed in self._unread else self._feeds).remove(feed)
        self._dropped += feed.dropped
        self._link.forget_requests(feed)
        for member in list(feed.members.values()):
            self._forget(member, now)

    def _forget(self, member: Member, now: float) -> None:
        self._routes.forget(member)
        self._link.release(member, EVERYTHING, now)

    def call(self, call: Call) -> None:
        self._calls.add(next(self._ids), call)
        if self._over and not self.replaying:
            self._calls.fail(REPLAY_OVER, "end")

    def close(self, why: str, code: str) -> None:
        self._calls.fail(why, code)
        for feed in self._feeds + self._unread:
            feed.end(Error(why, code=code))
        self.wake_loops()

    # The connection.

    def connected(self, now: float) -> bytes:
        """Begin a connection, and return the first bytes to send."""
        self._link = Link(self._ids, now)
        self._decoder.reset()
        return frame("hello", v=1, name=self._name, steps=True)

    def disconnected(self, why: str, code: str, now: float) -> float:
        """End a connection or a failed attempt, and return the wait before the next."""
        self._link = Link(self._ids, 0)
        if self._over:
            self._calls.fail(why, code)
            self._end_replayed_feeds()
            return inf
        self._calls.interrupt(why, code)
        if self._clock.replayed:
            self._set_clock(None, now)
        self._set_status(Status(None, "connecting", why, code))
        self._states = {None: self._states[None]}  # the venues' are no longer known
        for feed in self._feeds:
            feed.start_over(EVERYTHING)
            for member in feed.members.values():
                member.holds = {}
        wait = self._redial_wait
        self._redial_wait = min(2 * wait, LAST_REDIAL)
        return wait

    def _end_replayed_feeds(self) -> None:
        behind = Error("the replay ended while this stream was too far behind to be sent the rest", code="lagged")
        for feed in self._feeds:
            feed.end(behind if feed.state is PARKED else None)

    def _set_status(self, status: Status) -> None:
        if self._states.get(status.venue) == status:
            return
        self._states[status.venue] = status
        if status.state in ("degraded", "down", "login_needed") or status.code:
            log.warning("%s: %s: %s", status.venue or "tickmux", status.state, status.detail)
        for feed in self._feeds:
            if _flow.has_room_for_status(feed):
                feed.push(status)
            else:
                self._park(feed)
                feed.deliver(status)

    def _set_clock(self, replayed: int | None, now: float) -> None:
        """Change between a replay's time and this machine's."""
        self._clock.replayed = None if replayed is None else from_millis(replayed)
        for feed in self._feeds:
            feed.restart_timeout(self._market_time(now))

    def _market_time(self, now: float) -> float:
        return self._clock.replayed.timestamp() if self._clock.replayed else now

    # Passing events on to the loops.

    def publish(self, now: float) -> float:
        """Fill the streams' buffers, pause for those that are full, and return when to look again."""
        look_at = self._calls.expire(now)
        market_time = self._market_time(now)
        held_up = self.paused  # we have not been reading, so the silence is not the gateway's
        self.paused = False
        if held_up:
            self._link.heard_at = now
        for feed in self._feeds:
            if held_up or feed.state is PARKED:
                feed.restart_timeout(market_time)
            if feed.state is PARKED and not feed.buffer:
                feed.unpark()
            starved_at = feed.publish(market_time)
            if not self._clock.replayed:
                look_at = min(look_at, starved_at)
            _flow.note_backlog(feed, now)
            if feed.full:
                self._relieve(feed, feed.full, now)
            if feed.full or feed.state is PARKED:
                look_at = min(look_at, now + LOOK_EVERY)
        return look_at

    def wake_loops(self) -> None:
        for feed in self._feeds:
            if feed.wake and (feed.buffer or feed.state is ENDED):
                feed.wake()
                feed.wake = None

    def _relieve(self, feed: Feed, full: Full, now: float) -> None:
        """Pause or park for a full stream. A pause has no limit if it delays nobody and the gateway waits too."""
        link = self._link
        waiting = [other.reader for other in self._feeds if other.wants_more]
        if link.steps:
            verdict = _flow.judge_replayed(feed, full, now, waiting) if waiting or self._calls.open else Verdict.PAUSE
        elif len(self._feeds) == 1 and link.requests and not self._calls.open:
            verdict = Verdict.PAUSE  # it is reading its past
        else:
            verdict = _flow.judge_live(feed, full, now)
        if verdict is Verdict.PAUSE:
            self.paused = True
        elif verdict is Verdict.PARK:
            self._park(feed)

    def _park(self, feed: Feed) -> None:
        self._link.forget_requests(feed)
        feed.park()

    # Sending. There is no queue: frames are worked out from what is due.

    def outgoing(self, now: float) -> tuple[bytes, float]:
        """Return the frames that are due, and when more will be."""
        link = self._link
        if now >= link.heard_at + SILENCE_LIMIT and not self.paused:
            raise Disconnect(f"the gateway was silent for {SILENCE_LIMIT:g}s", code="silent")
        frames = b""
        next_at = inf
        if link.up and not (link.steps and link.steps.asking):
            frames, next_at = self._requests(now)
        if link.pong_due:
            frames += frame("pong")
            link.pong_due = False
        if now >= link.ping_at:
            frames += self._heartbeat()
            link.ping_at = now + PING_EVERY
        return frames, min(next_at, link.ping_at, link.heard_at + SILENCE_LIMIT)

    def _heartbeat(self) -> bytes:
        """Tell the gateway how far behind the program is, which it cannot see."""
        counts = {
            "backlog": sum(len(feed.buffer) for feed in self._feeds),
            "dropped": sum(feed.dropped for feed in self._feeds) + self._dropped,
        }
        return frame("ping", **{key: value for key, value in counts.items() if value})

    def _requests(self, now: float) -> tuple[bytes, float]:
        link = self._link
        steps = link.steps
        frames = self._subs(now)
        step_at = inf
        if steps and not link.requests and not self._calls.open:
            step_at = steps.due_at(self._feeds, now)
        if link.release_at < inf and (frames or now >= min(link.release_at, step_at)):
            frames = link.with_unsubs(frames, self._routes.members)
        frames += self._calls.take_unsent()
        if steps and frames:
            frames = steps.rewind() + frames
        if not steps or now < step_at:
            return frames, min(step_at, link.retry_at, link.release_at)
        if not steps.ahead:
            return frames + steps.ask(), inf
        self._take_step(steps, now)
        return frames, inf if any(feed.wake and feed.buffer for feed in self._feeds) else now

    def step_alone(self, feed: Feed, now: float) -> bool:
        """Take a step that has come ahead, if this is the only stream and nothing is to be sent or answered."""
        link = self._link
        steps = link.steps
        if not steps or steps.asking or not steps.ahead or self._feeds != [feed]:
            return False
        if feed.buffer or feed.sub_due or link.requests or link.release_at < inf or self._calls.open:
            return False
        self._take_step(steps, now)
        return True

    def _take_step(self, steps: Steps, now: float) -> None:
        step = steps.take()
        try:
            self._clock.replayed = from_millis(step.at)
            for item in step.items:
                self._apply(item, now)
        except MALFORMED as error:
            raise _malformed(error) from error
        if step.last:
            self._over = True
            self._end_replayed_feeds()
        for feed in self._feeds:
            feed.publish(self._market_time(now))

    def _subs(self, now: float) -> bytes:
        link = self._link
        if now >= link.retry_at:
            link.retry_at = inf
            for feed in self._feeds:
                feed.sub_due = True
                for member in feed.members.values():
                    member.due |= member.refused
        if link.steps and not any(feed.wants_more for feed in self._feeds):
            return b""  # until a loop waits, so that timing cannot split what the program adds
        while link.steps and not link.steps.begun and self._unread:
            self._start(self._unread[0], now)
        due = [feed for feed in self._feeds if feed.sub_due and feed.state is FLOWING and not link.awaits(feed)]
        return b"".join([link.subs(feed, now) for feed in due])

    # Receiving.

    def receive(self, data: bytes, now: float) -> None:
        self._link.heard_at = now
        try:
            for item in self._decoder.read(data):
                steps = self._link.steps
                if not steps or not steps.asking:
                    self._apply(item, now)
                elif aside := steps.keep(item):
                    self._dispatch(aside, now)
                elif not steps.asking:
                    self._take_step(steps, now)
        except MALFORMED as error:
            raise _malformed(error) from error

    def _apply(self, item: Decoded, now: float) -> None:
        if isinstance(item, Entries) and item.request in self._calls.open:
            self._calls.gather(item.request, item.entries)
        elif isinstance(item, Entries):
            self._routes.route_entries(item)
        elif isinstance(item, Updates):
            self._routes.route_updates(item)
        else:
            self._dispatch(item, now)

    def _dispatch(self, m: Message, now: float) -> None:
        link = self._link
        match m["t"]:
            case "closed":
                for feed in self._feeds:
                    if feed.markers.sub == m["id"]:
                        feed.take_marker(m)
            case "chain":
                self._routes.route_chain(self._decoder.chain(m), m["id"])
            case "roll":
                self._routes.route_roll(m)
            case "unrecorded":
                for feed in self._feeds:
                    if feed.holds_any(EVERYTHING - BAR):
                        feed.deliver(Unrecorded(from_millis(m["start"]), from_millis(m["end"])))
            case "welcome":
                self._on_welcome(m)
            case "ack" if m["id"] in link.requests:
                self._on_ack(m, now)
            case "snapshot" if m["id"] in link.requests:
                _answers.on_snapshot(link, self._decoder, m)
            case "live" if m["id"] in link.requests:
                _answers.on_live(link, m)
            case "dropped":
                for member in self._routes.members.get(m["s"], ()):
                    channels = member.held & member.holds.get(m["id"], NOTHING) if "id" in m else member.held
                    _answers.reject(link, self._routes, member, channels, m, now)
            case "status":
                self._set_status(Status(m["venue"], m["state"], m.get("detail", "")))
            case "columns" if m["id"] in self._calls.open:
                self._calls.gather(m["id"], Columns.of(m))
            case "quotes" if m["id"] in self._calls.open:
                self._on_quotes(m, now)
            case _ if m.get("id") in self._calls.open:
                self._calls.answer(m)
            case "error":
                self._on_error(m)
            case "ping":
                link.pong_due = True
            case "refused":
                raise Disconnect(f"the gateway refused the connection: {m['reason']}", code=m["code"])
            case "bye":
                self._over |= m["code"] == "end"
                raise Disconnect(f"the gateway ended the connection: {m['reason']}", code=m["code"])

    def _on_welcome(self, welcome: Message) -> None:
        server = welcome.get("server", "")
        simulated = welcome.get("simulated", False)
        if simulated and self._had_real:
            raise Disconnect(ONLY_REAL, code="simulated")
        if not simulated and not welcome.get("provisional"):
            self._had_real = True
        self._link.up = True
        self._link.steps = Steps() if welcome.get("replay") else None
        self._link.simulated = simulated
        self._redial_wait = FIRST_REDIAL
        if simulated:
            self._set_status(Status(None, "connected", f"{server}, whose prices are simulated", "simulated"))
        else:
            self._set_status(Status(None, "connected", server))

    def _on_ack(self, ack: Message, now: float) -> None:
        if ack.get("symbols") and not self._link.simulated:
            self._had_real = True  # a provisional welcome did not say
        if self._link.steps and not self._clock.replayed:
            self._set_clock(ack.get("now"), now)
        _answers.on_ack(self._link, self._routes, ack, now)

    def _on_quotes(self, answer: Message, now: float) -> None:
        for quote in answer["quotes"]:
            if self._link.steps and not self._clock.replayed and "age" in quote:
                self._set_clock(quote["ts"] + quote["age"], now)  # no stream has told the replayed time yet
        self._calls.answer(answer | {"quotes": [self._decoder.quote(quote, past=False) for quote in answer["quotes"]]})

    def _on_error(self, m: Message) -> None:
        link = self._link
        error = Error(m["reason"], code=m["code"])
        if m["id"] in link.requests:
            feed = link.requests[m["id"]].feed
            feed.end(error)
            link.forget_requests(feed)
        elif link.steps and not m["id"]:  # the replay has failed, which must not pass for its end
            for feed in self._feeds:
                feed.end(error)


def decoder_for(number: type[Any], clock: Clock) -> Decoder[Any]:
    if number is float:
        with suppress(ImportError, AttributeError):  # msgspec is not installed, or is too old
            from ._fast import FastDecoder

            return FastDecoder(number, clock)
    return Decoder(number, clock)


def _malformed(error: Exception) -> Disconnect:
    return Disconnect(f"the gateway sent a malformed frame: {error!r}", code="malformed")
