"""The transcripts that the Go client plays too. Their README explains the lines."""

import json
import logging
import unittest
from collections import deque
from pathlib import Path

from tickmux import Bar, Gap, Lagged, Live, RejectedError, Status
from tickmux._session import Disconnect, Session
from tickmux._stream import End, Stream
from tickmux._wire import Decoder, frame, to_millis

TRANSCRIPTS = Path(__file__).parents[2] / "client/testdata/transcripts"

logging.getLogger("tickmux").addHandler(logging.NullHandler())


def describe(item):
    match item:
        case Bar():
            return f"bar {to_millis(item.end) // 1000} {'past' if item.past else ''}"
        case Gap():
            volume = "unknown" if item.volume is None else f"{item.volume:g}"
            return f"gap {to_millis(item.start)} {to_millis(item.end)} {volume}"
        case Live():
            return f"live {' '.join(item.short)}"
        case Lagged():
            return f"lagged {item.dropped}"
        case Status():
            return f"status {item.state} {item.code}"
        case RejectedError():
            return f"rejected {item.symbol} {item.code}"
        case End():
            return f"error {item.error.code}" if item.error else "end"
    return repr(item)


class Player:
    def __init__(self, test):
        self.test = test
        self.session = Session("test", Decoder(float))
        self.now = 0.0
        self.redial_wait = 0.0  # None while connected
        self.sent = deque()
        self.streams = {}

    def play(self, line):
        match line.split():
            case [] | ["#", *_]:
                pass
            case ["connect"]:
                self.now += self.redial_wait
                self.redial_wait = None
                self.sent.clear()
                self.session.connected(self.now)
            case ["cut"]:
                self.redial_wait = self.session.disconnected("cut")
            case ["<", *_]:
                self.say(json.loads(line[1:]))
            case ["bars", first, last, *keys]:
                for n in range(int(first), int(last) + 1):
                    bar = {"t": "bar", "s": "NSE.A-EQ", "start": 1000 * (n - 1), "end": 1000 * n}
                    self.say(bar | dict.fromkeys("ohlcv", 1) | json.loads("".join(keys) or "{}"))
            case [">", *_]:
                sent = self.sent.popleft()
                sent.pop("depth", None)  # it means nothing without a book
                self.test.assertEqual(sent, json.loads(line[1:]))
            case ["wait", seconds]:
                for _ in range(int(seconds)):
                    self.now += 1
                    self.say({"t": "pong"})
                    self.turn()
            case ["open", name, options]:
                self.open(name, **json.loads(options))
            case [name, "bars", first, last, *past]:
                for n in range(int(first), int(last) + 1):
                    self.expect(name, ["bar", str(n), *past])
            case [name, *words]:
                self.expect(name, words)
        self.turn()

    def open(self, name, symbols, ch="bar", history=0, session=False):
        self.streams[name + ":"] = Stream(symbols, ch, "1s", history, None, 10, session)
        self.session.open(self.streams[name + ":"])

    def say(self, message):
        try:
            self.session.receive(frame(message.pop("t"), **message), self.now)
        except Disconnect as why:
            self.redial_wait = self.session.disconnected(str(why), why.code)

    def turn(self):
        """Do what the connection's thread does between reads."""
        self.session.pace(self.now)
        if self.redial_wait is None:
            data, _ = self.session.outgoing(self.now)
            self.sent.extend(m for m in Decoder(float).messages(data) if m["t"] not in ("ping", "pong"))

    def expect(self, name, words):
        self.test.assertEqual(describe(self.streams[name].buffer.popleft()).split(), words)


class TranscriptTest(unittest.TestCase):
    def test_transcripts(self):
        files = sorted(TRANSCRIPTS.glob("*.txt"))
        self.assertTrue(files)
        for file in files:
            player = Player(self)
            for n, line in enumerate(file.read_text().splitlines(), 1):
                try:
                    player.play(line)
                except Exception as error:
                    raise AssertionError(f"{file.name}:{n}: {line}") from error
