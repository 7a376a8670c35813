"""The protocol's rules, with no socket, thread or clock: bytes and the time come in as arguments."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future
from math import inf
from typing import Any, NamedTuple, TypeVar

from ._events import Error, Lagged, Live, RejectedError, Status
from ._stream import BAR, NOTHING, Ask, Channels, Full, Member, Stream
from ._wire import CHANNELS, Decoder, Message, frame

# Times are in seconds.
FIRST_REDIAL, LAST_REDIAL = 0.5, 5.0
PING_EVERY, SILENCE_LIMIT = 5.0, 20.0
RETRY_EVERY = 60.0  # for symbols rejected as capacity or unavailable

# An unsub is held back in case the program is on its way out: the symbols of a
# connection that just closes linger for its restart.
RELEASE_DELAY = 0.25

BUFFER_EVENTS = 16_384  # that wait for one stream's loop, give or take one read of the socket
BUFFER_SYMBOLS = 2048  # a stream of more has a buffer that is larger in proportion
BURST_EVENTS = 4 * BUFFER_EVENTS  # how many more may wait for a loop that keeps going round
PATIENCE = 0.1  # how long a full stream may hold up the connection before it is parked or given more room
LOOK_EVERY = 0.02  # at the buffer of a stream that is full or parked
SYMBOLS_PER_REQUEST = 4000  # keeps a sub within the gateway's limit on a frame

REPLAY_OVER = "the replay is over"
ONLY_REAL = "the gateway's prices are simulated, and this client has had real ones: waiting for the real gateway"

log = logging.getLogger("tickmux")
T = TypeVar("T")


class Disconnect(Error):
    """The connection is over, for the reason given."""


class Request(NamedTuple):
    """A sub that has not been answered in full."""

    stream: Stream
    ask: Ask
    members: list[Member]


class Link:
    """The state that lasts for one connection."""

    def __init__(self, now: float) -> None:
        self.up = False  # welcomed
        self.replay = False
        self.simulated = False
        self.pong_due = False
        self.heard_at = now
        self.ping_at = now + PING_EVERY
        self.retry_at = self.release_at = inf
        self.requests: dict[int, Request] = {}
        self.released: dict[tuple[str, str], Channels] = {}  # by symbol and timeframe


class Session:
    def __init__(self, name: str, decoder: Decoder[Any]) -> None:
        self._name, self._decoder = name, decoder
        self.streams: list[Stream] = []
        self._routes: dict[str, list[Member]] = {}
        self._calls: dict[int, Future[Message]] = {}
        self._unsent_calls = b""
        self._states: dict[str | None, Status] = {}
        self._last_id = 0
        self._link = Link(0)
        self._redial_wait = FIRST_REDIAL
        self._had_real = False  # it has been served real prices, so it will take no simulated ones
        self.over = False  # a replay has ended
        self.paused = False  # the socket is not to be read until a loop has made room

    def open(self, stream: Stream) -> None:
        self.streams.append(stream)
        for member in stream.members.values():
            self._routes.setdefault(member.symbol, []).append(member)
        for status in self._states.values():
            stream.push(status)
        if self.over:
            stream.end(Error(REPLAY_OVER, code="end"))

    def release(self, stream: Stream, now: float) -> None:
        link = self._link
        self.streams.remove(stream)
        self._forget_requests(stream)
        for member in stream.members.values():
            self._routes[member.symbol].remove(member)
            if not self._routes[member.symbol]:
                del self._routes[member.symbol]
            if link.up:
                key = member.symbol, stream.tf
                link.released[key] = link.released.get(key, NOTHING) | member.want
                link.release_at = min(link.release_at, now + RELEASE_DELAY)

    def call(self, answer: Future[Message], kind: str, **members: str) -> None:
        if answer.set_running_or_notify_cancel():
            self._last_id += 1
            self._calls[self._last_id] = answer
            self._unsent_calls += frame(kind, id=self._last_id, **members)
        if self.over:
            self._fail_calls(REPLAY_OVER, "end")

    def connected(self, now: float) -> bytes:
        """Begin a connection, and return the first bytes to send."""
        self._link = Link(now)
        self._decoder.reset()
        return frame("hello", v=1, name=self._name)

    def disconnected(self, why: str, code: str = "disconnected") -> float:
        """End a connection or a failed attempt, and return the wait before the next."""
        self._link = Link(0)
        self._fail_calls(why, code)
        if self.over:
            behind = Error("the replay ended while this stream was too far behind to be sent the rest", code="lagged")
            for stream in self.streams:
                stream.end(behind if stream.parked else None)
            return inf
        self._set_status(Status(None, "connecting", why, code))
        self._states = {None: self._states[None]}  # the venues' are no longer known
        for stream in self.streams:
            self._start_over(stream, keep=NOTHING)
        wait = self._redial_wait
        self._redial_wait = min(2 * wait, LAST_REDIAL)
        return wait

    def close(self, why: str, code: str) -> None:
        self._fail_calls(why, code)
        for stream in self.streams:
            stream.end(Error(why, code=code))

    def _fail_calls(self, why: str, code: str) -> None:
        self._unsent_calls = b""
        while self._calls:
            self._calls.popitem()[1].set_exception(Error(why, code=code))

    def _set_status(self, status: Status) -> None:
        if self._states.get(status.venue) == status:
            return
        self._states[status.venue] = status
        if status.state in ("degraded", "down", "login_needed") or status.code:
            log.warning("%s: %s: %s", status.venue or "tickmux", status.state, status.detail)
        for stream in self.streams:
            if len(stream.buffer) < _capacity(stream) + BUFFER_EVENTS:
                stream.push(status)
            else:
                self._park(stream)
                stream.dropped += 1

    # Flow control.

    def pace(self, now: float) -> float:
        """Pause for full streams, and return when to look again.

        The pause has no limit where the gateway waits too: in a replay, and during the past of a
        stream that has the connection to itself. Otherwise, once patience has run out, a loop that
        has been going round gets more room, and any other is parked.
        """
        link = self._link
        paced = link.replay or (len(self.streams) == 1 and not self._calls and link.requests)
        self.paused = False
        for stream in self.streams:
            if stream.parked and not stream.buffer:
                stream.push(Lagged(stream.dropped))
                stream.parked = False
                stream.dropped = 0
            _note_backlog(stream, now)
            if stream.full is None:
                continue
            if paced or now < stream.full.since + PATIENCE:
                self.paused = True
                link.heard_at = now  # the silence is ours
            elif stream.handled > stream.full.handled and stream.extra < BURST_EVENTS:
                stream.extra += BUFFER_EVENTS
                stream.full = None
            else:
                self._park(stream)
        waiting = self.paused or any(stream.parked for stream in self.streams)
        return now + LOOK_EVERY if waiting else inf

    def _park(self, stream: Stream) -> None:
        stream.parked = True
        self._start_over(stream, keep=CHANNELS - BAR)

    def _start_over(self, stream: Stream, keep: Channels) -> None:
        self._forget_requests(stream)
        stream.dirty = True
        for member in stream.members.values():
            member.held &= keep
            member.due = member.want
            member.catch_up = None

    def _forget_requests(self, stream: Stream) -> None:
        self._link.requests = {id_: r for id_, r in self._link.requests.items() if r.stream is not stream}

    # Sending. There is no queue: frames are worked out from what is due.

    def outgoing(self, now: float) -> tuple[bytes, float]:
        """Return the frames that are due, and when more will be."""
        link, frames = self._link, b""
        if now >= link.heard_at + SILENCE_LIMIT:
            raise Disconnect(f"the gateway was silent for {SILENCE_LIMIT:g}s", code="silent")
        if now >= link.retry_at:
            link.retry_at = inf
            for stream in self.streams:
                stream.dirty = True
                for member in stream.members.values():
                    member.due |= member.refused
        if link.up:
            for stream in self.streams:
                if stream.dirty and not stream.parked and not stream.ended:
                    frames += b"".join(self._subs(stream, now))
            if frames or now >= link.release_at:  # a sub may need the capacity that unsubs free
                frames = b"".join(self._unsubs()) + frames
            frames += self._unsent_calls
            self._unsent_calls = b""
        if link.pong_due:
            frames += frame("pong")
            link.pong_due = False
        if now >= link.ping_at:
            frames += frame("ping")
            link.ping_at = now + PING_EVERY
        return frames, min(link.ping_at, link.retry_at, link.release_at, link.heard_at + SILENCE_LIMIT)

    def _subs(self, stream: Stream, now: float) -> Iterator[bytes]:
        stream.dirty = False
        groups = defaultdict(list)
        for member in stream.members.values():
            if member.due:
                groups[member.next_ask(now)].append(member)
        for ask, group in groups.items():
            for members in _chunks(group):
                self._last_id += 1
                self._link.requests[self._last_id] = Request(stream, ask, members)
                options: Message = {"ch": sorted(ask.channels), "tf": stream.tf, "depth": stream.depth}
                if stream.session_only and "bar" in ask.channels:
                    options["session"] = True
                if ask.history:
                    options["history"] = ask.history
                if ask.resume:
                    options["after"] = {m.symbol: m.gate or m.resume for m in members}
                yield frame("sub", id=self._last_id, symbols=[m.symbol for m in members], **options)

    def _unsubs(self) -> Iterator[bytes]:
        """Give up what was released and no remaining stream wants."""
        link, groups = self._link, defaultdict(list)
        for (symbol, tf), channels in link.released.items():
            for member in self._routes.get(symbol, ()):
                channels -= member.want if member.stream.tf == tf else member.want - BAR
            if channels:
                groups[channels, tf].append(symbol)
        link.released = {}
        link.release_at = inf
        for (channels, tf), group in groups.items():
            for symbols in _chunks(group):
                self._last_id += 1
                yield frame("unsub", id=self._last_id, symbols=symbols, ch=sorted(channels), tf=tf)

    # Receiving.

    def receive(self, data: bytes, now: float) -> None:
        self._link.heard_at = now
        try:
            for message in self._decoder.messages(data):
                self._dispatch(message, now)
        except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise Disconnect(f"the gateway sent a malformed frame: {error!r}", code="malformed") from error

    def _dispatch(self, m: Message, now: float) -> None:
        link, decoder = self._link, self._decoder
        match m["t"]:
            case "bar" | "gap" as kind:
                entry = decoder.bar(m) if kind == "bar" else decoder.gap(m)
                for member in self._routes.get(m["s"], ()):
                    member.take_entry(m, entry)
            case "quote" | "tick" | "trade" as kind:
                event = decoder.trade(m) if kind == "trade" else decoder.quote(m)
                for stream in self._holders(m):
                    stream.deliver(event)
            case "book":
                for stream in self._holders(m):
                    stream.deliver(decoder.book(m, stream.depth))
            case "welcome":
                self._on_welcome(m)
            case "ack" if m["id"] in link.requests:
                self._on_ack(link.requests[m["id"]], m, now)
            case "snapshot" if m["id"] in link.requests:
                self._on_snapshot(link.requests[m["id"]], m)
            case "live" if m["id"] in link.requests:
                self._on_live(m)
            case "dropped":
                for member in self._routes.get(m["s"], ()):
                    self._reject(member, member.held, m, now)
                    member.stream.end_if_all_rejected()
            case "status":
                self._set_status(Status(m["venue"], m["state"], m.get("detail", "")))
            case "stats" | "search" if m["id"] in self._calls:
                self._calls.pop(m["id"]).set_result(m)
            case "error" if m["id"] in self._calls:
                self._calls.pop(m["id"]).set_exception(_failure(m))
            case "error" if m["id"] in link.requests:
                link.requests[m["id"]].stream.end(_failure(m))
            case "error" if link.replay and not m["id"]:  # it has failed, which must not pass for its end
                for stream in self.streams:
                    stream.end(_failure(m))
            case "ping":
                link.pong_due = True
            case "refused":
                raise Disconnect(f"the gateway refused the connection: {m['reason']}", code=m["code"])
            case "bye":
                self.over = m["code"] == "end"
                raise Disconnect(f"the gateway ended the connection: {m['reason']}", code=m["code"])

    def _on_welcome(self, welcome: Message) -> None:
        server = welcome.get("server", "")
        simulated = welcome.get("simulated", False)
        if simulated and self._had_real:
            raise Disconnect(ONLY_REAL, code="simulated")
        if not simulated and not welcome.get("provisional"):
            self._had_real = True
        self._link.up = True
        self._link.replay = welcome.get("replay", False)
        self._link.simulated = simulated
        self._redial_wait = FIRST_REDIAL
        if simulated:
            self._set_status(Status(None, "connected", f"{server}, whose prices are simulated", "simulated"))
        else:
            self._set_status(Status(None, "connected", server))

    def _holders(self, m: Message) -> list[Stream]:
        return [member.stream for member in self._routes.get(m["s"], ()) if m["t"] in member.held]

    def _reject(self, member: Member, channels: Channels, m: Message, now: float) -> Channels:
        why = RejectedError(member.symbol, m.get("ch"), m["code"], m["reason"])
        if why.channel:
            channels &= {why.channel}
        member.reject(channels, why)
        if why.retrying:
            self._link.retry_at = min(self._link.retry_at, now + RETRY_EVERY)
        return channels

    def _on_ack(self, request: Request, ack: Message, now: float) -> None:
        stream, ask, members = request
        if ack.get("symbols") and not self._link.simulated:
            self._had_real = True  # which a provisional welcome left open
        grants = dict.fromkeys(members, ask.channels)
        for rejection in ack.get("rejected", ()):
            member = stream.members[rejection["symbol"]]
            grants[member] -= self._reject(member, ask.channels, rejection, now)
        for member, granted in grants.items():
            member.held |= granted
            member.refused -= granted
            stream.joining |= bool(granted)
            if "bar" in granted and (ask.history or ask.resume):
                member.catch_up = ack["id"]
            if "bar" in granted and member.resume is None:
                member.resume = ack.get("ends", {}).get(member.symbol, ack["at"])
        stream.end_if_all_rejected()

    def _on_snapshot(self, request: Request, snapshot: Message) -> None:
        """Pass on the quotes. The bars are not part of the series, and history gives them."""
        stream, ask, _ = request
        for quote in snapshot["quotes"]:
            if stream.members[quote["s"]].held & ask.channels & {"quote", "tick"}:
                stream.deliver(self._decoder.quote(quote, past=True))
        if not ask.history and not ask.resume:
            self._on_live(snapshot)

    def _on_live(self, live: Message) -> None:
        requests = self._link.requests
        stream, _, members = requests.pop(live["id"])
        for member in members:
            if member.catch_up == live["id"]:
                member.end_catch_up()
        stream.short.update(live.get("short", ()))
        if stream.joining and not stream.dirty and all(r.stream is not stream for r in requests.values()):
            stream.push(Live(tuple(sorted(stream.short))))
            stream.joining = False
            stream.short = set()


def _capacity(stream: Stream) -> int:
    return BUFFER_EVENTS * max(len(stream.members), BUFFER_SYMBOLS) // BUFFER_SYMBOLS + stream.extra


def _note_backlog(stream: Stream, now: float) -> None:
    """Count a stream as full from when it reaches its capacity until half of that is free."""
    if not stream.buffer:
        stream.extra = 0
    if stream.parked or stream.ended or len(stream.buffer) <= _capacity(stream) // 2:
        stream.full = None
    elif stream.full is None and len(stream.buffer) >= _capacity(stream):
        stream.full = Full(since=now, handled=stream.handled)


def _failure(error: Message) -> Error:
    return Error(error["reason"], code=error["code"])


def _chunks(items: list[T]) -> Iterator[list[T]]:
    return (items[i : i + SYMBOLS_PER_REQUEST] for i in range(0, len(items), SYMBOLS_PER_REQUEST))
