"""The transcripts that the Go client plays too. Their README explains the lines."""

import json
import logging
import unittest
from collections import deque
from datetime import timedelta
from pathlib import Path

from scripted import messages_in

from tickmux import (
    Bar,
    Chain,
    Closed,
    Error,
    Gap,
    Lagged,
    Live,
    Quote,
    RejectedError,
    Roll,
    Slice,
    Starved,
    Status,
    Unrecorded,
)
from tickmux._client import _instruments_call, _quotes, _quotes_calls
from tickmux._feed import Feed, Removal
from tickmux._options import expiries_of
from tickmux._reader import Reader, View
from tickmux._session import Disconnect, Session
from tickmux._subscription import Subscription
from tickmux._wire import frame, from_millis, to_millis

TRANSCRIPTS = Path(__file__).parents[2] / "client/testdata/transcripts"

logging.getLogger("tickmux").addHandler(logging.NullHandler())


def letters(label, symbols):
    return f"{label}={','.join(symbol[4] for symbol in symbols)}" if symbols else ""


def describe(event):
    past = "past" if getattr(event, "past", False) else ""
    match event:
        case Bar():
            return f"bar {event.symbol[4]} {event.tf} {to_millis(event.end) // 1000} {past} {event.contract or ''}"
        case Roll():
            return f"roll {to_millis(event.time)} {event.old} {event.new} {past}"
        case Chain():
            rows = [
                f"{r.strike:g}:{r.call.symbol if r.call else ''}/{r.put.symbol if r.put else ''}" for r in event.rows
            ]
            return f"chain {to_millis(event.expiry)} {'stale' if event.stale else ''} {' '.join(rows)}"
        case Gap():
            volume = "unknown" if event.volume is None else f"{event.volume:g}"
            return f"gap {to_millis(event.start)} {to_millis(event.end)} {volume}"
        case Quote():
            return f"{type(event).__name__.lower()} {past} age={event.age // timedelta(milliseconds=1)}"
        case Closed():
            return f"closed {event.tf} {to_millis(event.end) // 1000} {past} {letters('missing', event.missing)}"
        case Slice():
            late, gaps = ([entry.symbol for entry in entries] for entries in (event.late, event.gaps))
            contents = map(letters, ("bars", "missing", "late", "gaps"), (event.bars, event.missing, late, gaps))
            return f"slice {event.tf} {to_millis(event.end) // 1000} {past} {' '.join(contents)}"
        case Live():
            return f"live {' '.join(event.short)} {' '.join(event.failed.values())}"
        case Lagged():
            return f"lagged {event.dropped}"
        case Status():
            return f"status {event.state} {event.code}"
        case Unrecorded():
            return f"unrecorded {to_millis(event.start)} {to_millis(event.end)}"
        case Starved():
            return "starved"
        case RejectedError():
            return f"rejected {event.symbol} {event.code}"
    return repr(event)


class Loop:
    """Takes one event each time that it is asked to."""

    def __init__(self, sub):
        self.feed = Feed(sub, self)
        self.taken = deque()
        self.reader = Reader(self.feed, View.EVENTS, self.taken.append)
        self.events = self.reader.events(None, lambda: None)

    def take(self):
        """Return None if there is nothing yet."""
        try:
            if not self.taken and (event := next(self.events)):
                self.taken.append(event)
        except StopIteration:
            if not self.taken:
                return "end"
        except Error as error:
            return f"error {error.code}"
        return describe(self.taken.popleft()) if self.taken else None


class Question:
    def __init__(self, kind, symbol):
        self.symbol = symbol
        self.call = _quotes_calls(symbol, None)[0] if kind == "quote" else _instruments_call(symbol, None, None, None)

    def take(self):
        if not self.call.answer.done():
            return "waits"
        try:
            answer = self.call.answer.result()
            if answer["t"] == "quotes":
                return describe(_quotes(self.symbol, [answer], None))
            return " ".join(["expiries", *(str(to_millis(expiry)) for expiry in expiries_of(answer))])
        except RejectedError as error:
            return describe(error)
        except Error as error:
            return f"error {error.code}"


class Player:
    def __init__(self, test):
        self.test = test
        self.session = Session("test", float)
        self.now = 0.0
        self.redial_wait = 0.0  # None while connected
        self.sent = deque()
        self.heartbeat = None
        self.loops = {}

    def play(self, line):
        match line.split():
            case [] | ["#", *_]:
                pass
            case ["connect"]:
                self.now += self.redial_wait
                self.redial_wait = None
                self.session.connected(self.now)
            case ["cut"]:
                self.redial_wait = self.session.disconnected("cut", "disconnected", self.now)
            case ["<", *_]:
                self.say(json.loads(line[1:]))
            case ["bars", first, last, *keys]:
                for n in range(int(first), int(last) + 1):
                    self.say_bar("A", "1s", n, keys)
            case ["bar", letter, tf, end, *keys]:
                self.say_bar(letter, tf, int(end), keys)
            case [">", text]:
                self.test.assertEqual(self.sent.popleft(), json.loads(text))
            case ["quiet"]:
                self.test.assertEqual(list(self.sent), [])
            case ["heartbeat", text]:
                self.test.assertEqual(self.heartbeat, json.loads(text))
            case ["wait", seconds]:
                for _ in range(int(seconds)):
                    self.now += 1
                    self.say({"t": "pong"})
                    self.turn()
            case ["open", name, options]:
                self.open(name, **json.loads(options))
            case ["ask", name, kind, letter]:
                self.loops[name] = Question(kind, f"NSE.{letter}-EQ")
                self.session.call(self.loops[name].call)
            case ["add", name, letter]:
                self.session.add(self.loops[name].feed, [f"NSE.{letter}-EQ"], {})
            case ["remove", name, letter]:
                removal = Removal(frozenset([f"NSE.{letter}-EQ"]))
                self.loops[name].reader.removals.append(removal)
                self.session.remove(self.loops[name].feed, removal, self.now)
            case ["close", name]:
                self.session.release(self.loops[name].feed, self.now)
            case [name, "bars", first, last, *past]:
                for n in range(int(first), int(last) + 1):
                    self.expect(self.loops[name[:-1]], ["bar", "A", "1s", str(n), *past])
            case [name, *words]:
                self.expect(self.loops[name[:-1]], words)
        self.turn()

    def open(self, name, symbols, ch="bar", after=None, **options):
        ends = after and {symbol: from_millis(end) for symbol, end in after.items()}
        loop = self.loops[name] = Loop(Subscription(symbols, ch, after=ends, **options))
        self.session.open(loop.feed)
        self.session.wait(loop.feed, loop, None, self.now)

    def say_bar(self, letter, tf, second, keys):
        start = second - int(tf.removesuffix("s"))
        bar = {"t": "bar", "s": f"NSE.{letter}-EQ", "tf": tf, "start": 1000 * start, "end": 1000 * second}
        self.say(bar | dict.fromkeys("ohlcv", 1) | json.loads("".join(keys) or "{}"))

    def say(self, message):
        try:
            self.session.receive(frame(message.pop("t"), **message), self.now)
        except Disconnect as why:
            self.redial_wait = self.session.disconnected(str(why), why.code, self.now)

    def turn(self):
        """Do what the connection's thread does between reads, until it would wait."""
        next_at = self.now
        while next_at <= self.now:
            next_at = self.session.publish(self.now)
            if self.redial_wait is None:
                data, send_at = self.session.outgoing(self.now)
                next_at = min(next_at, send_at)
                for message in messages_in(data):
                    if message["t"] == "ping":
                        self.heartbeat = message
                    else:
                        self.sent.append(message)
            self.session.wake_loops()

    def expect(self, loop, words):
        event = loop.take()
        if event is None:
            self.session.wait(loop.feed, loop, lambda: None, self.now)
            self.turn()
            event = loop.take()
        self.test.assertEqual((event or "waits").split(), words)


class TranscriptTest(unittest.TestCase):
    def test_transcripts(self):
        files = sorted(TRANSCRIPTS.glob("*.txt"))
        self.assertTrue(files)
        for file in files:
            with self.subTest(file.name):
                player = Player(self)
                for n, line in enumerate([*file.read_text().splitlines(), "quiet"], 1):
                    try:
                        player.play(line)
                    except Exception as error:
                        raise AssertionError(f"{file.name}:{n}: {line}: {error!r}") from error
