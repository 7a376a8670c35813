"""The protocol's rules against a scripted gateway, in fake time."""

import json
import logging
import unittest
from concurrent.futures import Future
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from math import inf

from scripted import messages_in

from tickmux import Bar, Book, Client, Live, Quote, Status, Tick, Timeout, Trade
from tickmux._calls import Call
from tickmux._feed import Feed
from tickmux._flow import BUFFER_EVENTS
from tickmux._session import Disconnect, Session
from tickmux._subscription import Subscription
from tickmux._wire import frame

A, B = "NSE.A-EQ", "NSE.B-EQ"

logging.getLogger("tickmux").addHandler(logging.NullHandler())


def second(n):
    return datetime.fromtimestamp(n, timezone.utc)


def take(stream):
    """Empty the buffer. A bar is shown as its end in seconds, negative if it is past."""
    items = [item for item in stream.buffer if not isinstance(item, Status)]
    stream.buffer.clear()
    return [int(i.end.timestamp()) * (-1 if i.past else 1) if isinstance(i, Bar) else i for i in items]


class SessionTest(unittest.TestCase):
    def setUp(self):
        self.now = 0.0
        self.session = Session("test", Decimal)
        self.connect()

    def connect(self, **welcome):
        self.session.connected(self.now)
        self.say("welcome", v=1, **welcome)

    def reconnect(self):
        self.cut()
        self.connect()

    @contextmanager
    def fails(self, code):
        with self.assertRaises(Disconnect) as caught:
            yield
        self.assertEqual(caught.exception.code, code)

    def say(self, kind, **members):
        self.session.receive(frame(kind, **members), self.now)
        self.session.publish(self.now)

    def bars(self, first, last, **extra):
        for n in range(first, last + 1):
            bar = frame("bar", s=A, start=n * 1000 - 1000, end=n * 1000, o=1, h=1, l=1, c=1, v=1, **extra)
            self.session.receive(bar, self.now)
        self.session.publish(self.now)

    def sent(self, after=0.0):
        """Let time pass on a healthy connection, and return what the client sends, less heartbeats."""
        self.now += after
        self.say("pong")
        self.session.publish(self.now)
        data, _ = self.session.outgoing(self.now)
        return [m for m in messages_in(data) if m["t"] not in ("ping", "pong")]

    def accept(self, **ack):
        [sub] = self.sent()
        self.say("ack", id=sub["id"], at=500, symbols=sub["symbols"], **ack)
        self.say("snapshot", id=sub["id"], quotes=[], bars=[])
        return sub

    def open(self, symbols=A, channels="bar", **options):
        stream = Feed(Subscription(symbols, channels, **options), "main")
        self.session.open(stream)
        self.session.wait(stream, "main", None, self.now)
        return stream

    def cut(self):
        return self.session.disconnected("cut", "disconnected", self.now)

    def live(self, *args, **options):
        stream = self.open(*args, **options)
        self.accept()
        self.assertEqual(take(stream), [Live(())])
        return stream

    def test_welcome_resets_the_redial_delay_and_a_refusal_does_not(self):
        self.assertEqual([self.cut() for _ in range(6)], [0.5, 1, 2, 4, 5, 5])
        self.session.connected(0)
        with self.fails("full"):
            self.say("refused", code="full", reason="no room")
        self.assertEqual(self.cut(), 5)
        self.connect()
        self.assertEqual(self.cut(), 0.5)

    def test_heartbeats_and_silence(self):
        self.say("ping")
        self.assertEqual(self.session.outgoing(0), (frame("pong"), 5))
        self.assertEqual(self.session.outgoing(5), (frame("ping"), 10))
        self.assertEqual(self.session.outgoing(19), (frame("ping"), 20))
        with self.fails("silent"):
            self.session.outgoing(20)

    def test_every_channel_is_decoded_exactly_even_a_byte_at_a_time(self):
        stream = self.live(" nse:a-eq", "Quote, tick,trade,book", depth=1)
        for text in (
            '{"t":"tick","s":"NSE.A-EQ","ts":1000,"last":9000000000000.0000000001,"new":[]}',
            '{"t":"novelty"}',
            '{"t":"quote","s":"NSE.A-EQ","bid":2}',
            '{"t":"trade","s":"NSE.A-EQ","ts":1000,"id":"7","p":2.5,"q":3,"side":"buy"}',
            '{"t":"book","s":"NSE.A-EQ","ts":1000,"bids":[[2,0.1],[1,1]],"asks":[]}',
        ):
            for byte in len(text).to_bytes(4, "big") + text.encode():
                self.session.receive(bytes([byte]), 0)
        self.session.publish(0)
        tick, quote, trade, book = take(stream)
        self.assertEqual((type(tick), str(tick.last), tick.bid), (Tick, "9000000000000.0000000001", None))
        self.assertEqual((type(quote), type(quote.bid), quote.time), (Quote, Decimal, None))
        self.assertEqual(trade, Trade(A, second(1), "7", Decimal("2.5"), 3, "buy"))
        self.assertEqual(book, Book(A, second(1), ((2, Decimal("0.1")),), (), False))

    def test_malformed_frames_end_the_connection(self):
        bodies = [b"{", b"[]", b"\xff", b'{"t":"bar"}', b"[" * 100_000]
        for data in [b"\xff\xff\xff\xff", *(len(body).to_bytes(4, "big") + body for body in bodies)]:
            self.reconnect()
            with self.fails("malformed"):
                self.session.receive(data, 0)

    def test_simulated_prices_and_a_venue_that_is_down_are_logged(self):
        self.session = Session("test", float)
        with self.assertLogs("tickmux") as logs:
            self.connect(simulated=True)
            self.say("status", venue="fyers", state="down")
        simulated, down = logs.output
        self.assertIn("simulated", simulated)
        self.assertIn("fyers: down", down)

    def test_a_kept_quote_grows_old_by_this_machines_clock(self):
        stream = self.live(channels="tick")
        yesterday = datetime.now(timezone.utc) - timedelta(days=1)
        self.say("tick", s=A, ts=int(yesterday.timestamp() * 1000), age=0, last=1, open=1)
        self.say("tick", s=A, last=1)
        old, timeless = take(stream)
        self.assertEqual((old.age.days, timeless.age), (1, timedelta.max))

    def test_unsub_goes_ahead_of_the_next_sub(self):
        self.session.release(self.live(), self.now)
        self.open(B)
        self.assertEqual([m["t"] for m in self.sent()], ["unsub", "sub"])

    def test_loop_that_keeps_going_gets_a_burst_live(self):
        stream, burst = self.live(), 3 * BUFFER_EVENTS
        for first in range(1, burst, 1024):
            self.bars(first, first + 1023)
            self.sent()
            stream.buffer.popleft()
            self.sent(after=0.2)
            self.assertFalse(self.session.paused)
        self.assertEqual(take(stream), list(range(burst // 1024 + 1, burst + 1)))

    def test_lone_past_is_paced_by_the_loop_until_a_request_comes(self):
        self.open(after=second(0))
        self.bars(1, BUFFER_EVENTS, id=self.accept()["id"])
        for self.now in 0, 600:
            self.session.publish(self.now)
            self.session.outgoing(self.now)  # does not take the pause for silence
            self.assertTrue(self.session.paused)
        self.session.call(Call("stats", {}, inf))
        self.sent()
        self.assertFalse(self.session.paused)

    def test_replayed_past_is_paced_by_the_loop_unless_its_thread_waits_for_another(self):
        self.connect(replay=True)
        slow = self.open(after=second(0))
        self.sent()
        take(slow)
        self.session.wait(slow, "main", lambda: None, self.now)
        self.bars(1, BUFFER_EVENTS, id=self.accept()["id"])
        self.session.wake_loops()
        self.sent(after=600)
        self.assertTrue(self.session.paused)
        other = self.open(B)
        self.sent()
        take(other)
        self.session.wait(other, "main", lambda: None, self.now)
        self.assertEqual([m["symbols"] for m in self.sent()], [[B]])
        self.assertFalse(self.session.paused)

    def test_request_fails_with_the_connection_or_at_its_deadline(self):
        cut, late = Future(), Future()
        self.session.call(Call("stats", {}, inf, answer=cut))
        self.reconnect()
        self.assertEqual(cut.exception(0).code, "disconnected")
        self.assertEqual(self.sent(), [])
        self.session.call(Call("stats", {}, 2, answer=late))
        self.sent(after=1.9)
        self.assertFalse(late.done())
        self.sent(after=0.1)
        self.assertIsInstance(late.exception(0), Timeout)

    def test_largest_sub_fits_a_frame(self):
        self.open([f"NSE.{n:096}" for n in range(10_001)], after=second(2e9))
        subs = self.sent()
        self.assertEqual(sum(len(sub["symbols"]) for sub in subs), 10_001)
        self.assertLess(max(len(json.dumps(sub)) for sub in subs), 1 << 20)

    def test_bad_arguments_are_refused_at_once(self):
        for options in (
            {"symbols": []},
            {"symbols": "NSE." + "X" * 2_000_000},
            {"symbols": [A, "NSE.\udc80"]},
            {"symbols": [f"NSE.{n}" for n in range(4001)], "closed": True},
            {"channels": ["candle"]},
            {"channels": "quote", "history": 1},
            {"channels": "quote", "slices": True},
            {"tf": "2m"},
            {"tf": []},
            {"tf": 60},
            {"history": 10_001},
            {"history": True},
            {"depth": 51},
            {"expiry": 0},
            {"expiry": "next week"},
            {"strikes": 0},
            {"after": "2026-01-01"},
            {"after": datetime(2026, 1, 1)},
            {"timeout": 0},
            {"timeout": float("nan")},
            {"timeout": "5"},
        ):
            with self.subTest(f"{options}"[:60]), self.assertRaises(ValueError):
                self.open(**options)
        with self.assertRaises(ValueError):
            Client("unused.sock", number=int)
