"""The clients against the real gateway and its simulated venues. `go test ./python` builds it and runs these."""

import asyncio
import faulthandler
import importlib.util
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from contextlib import ExitStack
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from itertools import islice, pairwise
from pathlib import Path
from unittest import mock

import tickmux
from tickmux._dates import INDIA
from tickmux._decoder import Decoder

SBIN, BTC, NIFTY = "NSE.SBIN-EQ", "GEMINI.BTCUSD", "NSE.NIFTY50-INDEX"
ROOT = Path(__file__).parents[2]
HAS_PANDAS = importlib.util.find_spec("pandas") is not None


class Gateway:
    def __init__(self):
        self.folder = tempfile.TemporaryDirectory()
        self.socket = self.folder.name + "/md.sock"
        self.process = None

    def start(self, *command, **settings):
        home = self.folder.name
        self.process = subprocess.Popen(
            [os.environ["TICKMUX_BINARY"], *command, "--socket", self.socket, "--data-dir", home + "/data"],
            env={"HOME": home, "TMPDIR": home, "TICKMUX_HTTP_LISTEN": "", **settings},
            stdout=subprocess.DEVNULL,
        )

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def close(self):
        self.stop()
        self.folder.cleanup()


gateway = None


def setUpModule():
    global gateway
    faulthandler.dump_traceback_later(480)  # shows where a test hangs, before go test gives up
    gateway = Gateway()
    unittest.addModuleCleanup(gateway.close)
    gateway.start("serve", "--demo")


def first(kind, events):
    return next(event for event in events if isinstance(event, kind))


def series(events):
    return (event for event in events if isinstance(event, tickmux.Bar | tickmux.Gap))


def spans(entries):
    """What must match between two views of a series: all but whether it came as past."""
    return [(type(e), e.start, e.end, e.volume, getattr(e, "close", None), getattr(e, "flags", None)) for e in entries]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("it never happened")
        time.sleep(0.05)


class GatewayTest(unittest.TestCase):
    def client(self, socket=None, **options):
        client = tickmux.Client(socket or gateway.socket, **options)
        self.addCleanup(client.close)
        return client

    def test_history_joins_live(self):
        bars = []
        for bar in self.client().bars(BTC, history=1):
            bars.append(bar)
            if len(bars) > 1 and not bar.past:
                break
        self.assertIs(type(bar.close), float)
        self.assertEqual(bars[-2].end, bar.start)
        [last] = self.client(number=Decimal).history(BTC.lower(), 1)
        self.assertEqual((last.past, type(last.close), last.end >= bar.end), (True, Decimal, True))

    def test_opens_before_the_gateway_resumes_across_its_restart_and_agrees_with_a_replay(self):
        own = Gateway()
        self.addCleanup(own.close)
        client = self.client(own.socket)
        with self.assertRaises(tickmux.Error) as caught:
            client.stats()
        self.assertEqual(caught.exception.code, "unreachable")
        events = client.stream(BTC, "bar")
        self.assertEqual(next(events).state, "connecting")
        own.start("serve", "--demo")
        seen = list(islice(series(events), 2))
        own.stop()
        own.start("serve", "--demo")
        while getattr(seen[-2], "reason", None) != "restart":
            seen.append(next(series(events)))
        recorded = islice(series(client.stream(BTC, "bar", after=seen[0].end)), len(seen) - 1)
        self.assertEqual(spans(seen[1:]), spans(recorded))

        own.stop()
        own.start("replay", "--from", seen[0].start.isoformat(), "--to", seen[-1].end.isoformat())
        self.assertEqual(spans(seen), spans(series(self.client(own.socket).stream(BTC, "bar"))))

    def test_lagging_loop_stalls_no_other_and_loses_no_bar(self):
        client = self.client()
        with mock.patch("tickmux._flow.BUFFER_EVENTS", 2):
            slow = client.stream(BTC, "bar")
            start = first(tickmux.Bar, slow).end
            want = list(islice(series(client.stream(BTC, "bar", after=start)), 4))
            got = []
            for event in slow:
                got.append(event)
                if getattr(event, "end", None) == want[-1].end:
                    break
        self.assertIn(tickmux.Lagged(0), got)
        self.assertEqual(spans(series(got)), spans(want))

    def test_closing_one_of_two_streams_leaves_the_other_and_closing_both_unsubscribes(self):
        client = self.client(name="two streams")
        one, other = client.bars(SBIN), client.bars(SBIN)
        next(one)
        next(other)
        one.close()
        self.assertEqual([bar.past for bar in islice(other, 2)], [False, False])
        other.close()
        wait_for(lambda: [c["symbols"] for c in client.stats()["clients"] if c["name"] == "two streams"] == [[]])

    def test_rejected_symbol_raises(self):
        client = self.client()
        with self.assertRaises(tickmux.RejectedError) as caught:
            next(client.bars([SBIN, "nse:nope-eq"]))
        self.assertEqual((caught.exception.symbol, caught.exception.code), ("NSE.NOPE-EQ", "unknown"))
        told = []
        self.assertEqual(list(client.bars(["SBIN", "é"], on_reject=told.append)), [])
        self.assertEqual([error.symbol for error in told], ["SBIN", "É"])

    def test_asyncio(self):
        async def main():
            async with tickmux.AsyncClient(gateway.socket) as client:
                bar, book = await asyncio.gather(anext(client.bars(SBIN)), first_book(client))
                self.assertEqual((bar.symbol, len(book.bids)), (SBIN, 2))
                self.assertEqual(len(await client.history(SBIN, 3, tf="1m")), 3)
                self.assertIn(SBIN, await client.search("sbin"))
                self.assertRegex((await client.stats())["server"], "^tickmux")
                with self.assertRaises(tickmux.Error) as caught:
                    await client.search("")
                self.assertEqual(caught.exception.code, "bad_request")
                with self.assertRaises(tickmux.RejectedError):
                    await client.history("NSE.NOPE-EQ", 1)

        async def first_book(client):
            async for event in client.stream(BTC, "book", depth=2):
                if isinstance(event, tickmux.Book) and event.bids:
                    return event

        asyncio.run(main())

    @unittest.skipUnless(HAS_PANDAS, "pandas is not installed")
    def test_dataframe(self):
        bars = self.client().history(SBIN, 30, tf="1m")
        frame = tickmux.dataframe(bars)
        self.assertEqual((len(frame), str(frame.close.dtype)), (30, "float64"))
        self.assertEqual((frame.index[0], frame.close.iloc[-1]), (bars[0].start, bars[-1].close))
        self.assertEqual(str(tickmux.dataframe([]).index.tz), "UTC")
        exact = tickmux.dataframe(self.client(number=Decimal).history(SBIN, 1, tf=["1m", "5m"]))
        self.assertEqual((type(exact.close.iloc[0]), list(exact.tf)), (Decimal, ["1m", "5m"]))

    @unittest.skipUnless(HAS_PANDAS, "pandas is not installed")
    def test_a_daily_bar_is_indexed_under_its_trading_date(self):
        def daily(symbol, start):
            start = datetime.fromisoformat(start).astimezone(timezone.utc)
            return tickmux.Bar(symbol, "1d", start, start + timedelta(days=1), 1, 1, 1, 1, 1, None, (), True)

        indian, crypto = daily(SBIN, "2026-12-30T00:00+05:30"), daily(BTC, "2026-12-30T00:00+00:00")
        for bars, want in (
            ([indian], ["30 00:00"]),
            ([crypto], ["30 00:00"]),
            ([indian, crypto], ["30 00:00", "30 05:30"]),
        ):
            self.assertEqual(list(tickmux.dataframe(bars).index.strftime("%d %H:%M")), want)

    def test_a_range_of_dates_agrees_with_the_last_bars(self):
        client = self.client()
        last = client.history(SBIN, 800, tf="1m")
        day = last[400].start.astimezone(INDIA).date()
        want = [bar for bar in last if bar.start.astimezone(INDIA).date() == day]
        got = [bar for bar in client.history(SBIN, start=str(day), end=day, tf="1m") if bar.start >= want[0].start]
        self.assertEqual(got[: len(want)], want)
        self.assertEqual(got[-1].start.astimezone(INDIA).date(), day)
        exact = self.client(number=Decimal).history(SBIN, start=want[0].start, end=want[-1].end, tf="1m")
        self.assertEqual([bar.close for bar in exact], [Decimal(str(bar.close)) for bar in want])

    def test_the_price_now(self):
        client = self.client()
        quote = client.quote("nse:tcs-eq")
        self.assertTrue(quote.lower_circuit < quote.last < quote.upper_circuit)
        self.assertLess(quote.age, timedelta(minutes=1))
        told = []
        self.assertEqual(list(client.quote([BTC, "NSE.NOPE-EQ", SBIN], on_reject=told.append)), [BTC, SBIN])
        self.assertEqual([error.symbol for error in told], ["NSE.NOPE-EQ"])

    def test_instruments_lead_to_a_chain_and_a_rolling_future(self):
        client = self.client()
        self.assertEqual([client.search(text).more for text in ("nifty", "sbin-eq")], [True, False])
        expiry = client.expiries(NIFTY, kind="option")[1]
        calls = {call.strike: call.symbol for call in client.instruments(NIFTY, kind="call", expiry=expiry)}
        chain = next(chain for chain in client.chain(NIFTY, expiry=2, strikes=2) if chain.atm)
        self.assertEqual((chain.expiry, len(chain.rows)), (expiry, 5))
        self.assertEqual([row.call.symbol for row in chain.rows], [calls[row.strike] for row in chain.rows])
        future = client.instruments(NIFTY, kind="future")[0]
        self.assertEqual(next(client.bars("NSE.NIFTY-FUT1")).contract, future.symbol)
        with self.assertRaises(tickmux.RejectedError):
            next(client.chain(NIFTY, expiry="2001-01-01"))
        if HAS_PANDAS:
            frame = tickmux.dataframe(chain)
            self.assertEqual(frame.call_symbol[chain.atm], calls[chain.atm])
            self.assertEqual((str(frame.put_iv.dtype), frame.attrs["expiry"]), ("float64", expiry))

    def test_the_straddle_makes_the_same_trades_live_and_in_a_replay(self):
        def trades():
            command = [sys.executable, "-B", ROOT / "examples/straddle/main.py", "--seconds", "2"]
            return subprocess.check_output(command, env={**os.environ, "TICKMUX_SOCKET": own.socket}, text=True)

        own = Gateway()
        self.addCleanup(own.close)
        began = datetime.now(timezone.utc)
        own.start("serve", "--demo", TICKMUX_STORE_QUOTES="true")
        live = trades()
        self.assertRegex(live, r"^.* sell (\d+) at .*\n.* buy \1 at .* profit .*\n$")
        own.stop()
        own.start("replay", "--from", began.isoformat())
        self.assertEqual(trades(), live)

    def test_the_gateways_bars_and_quotes_fit_the_patterns(self):
        with mock.patch.object(Decoder, "_decode", autospec=True, side_effect=Decoder._decode) as library:
            events = self.client(number=Decimal).stream(SBIN, ["bar", "quote", "tick"], tf=["1s", "1m"], history=5)
            first(tickmux.Live, events)
            for kind in tickmux.Bar, tickmux.Tick, tickmux.Quote:
                event = next(event for event in events if type(event) is kind)
        self.assertLess(event.age, timedelta(minutes=1))
        self.assertFalse({call.args[1]["t"] for call in library.call_args_list} & {"bar", "quote", "tick"})

    def test_slices_follow_a_stream_that_changes(self):
        slices = self.client().slices(SBIN, history=2)
        live = (each for each in slices if not each.past)
        before = next(live)
        slices.add(BTC)
        ends = [before.end]
        for each in live:
            ends.append(each.end)
            if BTC in each.bars:
                break
        self.assertEqual({later - earlier for earlier, later in pairwise(ends)}, {timedelta(seconds=1)})
        slices.remove(SBIN)
        self.assertEqual(list(next(each.bars for each in live if each.bars)), [BTC])

    def test_a_sleeping_loop_shows_in_the_gateways_stats(self):
        with mock.patch("tickmux._link.PING_EVERY", 0.1), mock.patch("tickmux._session.PING_EVERY", 0.1):
            client = self.client(name="sleeper")
            ticks = client.stream(BTC, "tick")
            next(ticks)
            wait_for(lambda: any(c["name"] == "sleeper" and c.get("unread") for c in client.stats()["clients"]))

    def test_the_manuals_examples_run_and_ctrl_c_stops_them(self):
        manual = ROOT / "docs/reference/python-client.md"
        examples = re.findall(r"```python\n(.*?)```", manual.read_text(), re.DOTALL)
        # What each prints, and how many lines that takes.
        outputs = [("(.*\n)*spread", 30), ("'NSE.NOPE-EQ' is rejected.*\nNSE.SBIN-EQ", 2)]
        with ExitStack() as stack:
            runs = [(code, self.run_example(stack, code), *out) for code, out in zip(examples, outputs, strict=True)]
            for code, process, pattern, lines in runs:
                with self.subTest(code):
                    self.assertRegex("".join(islice(process.stdout, lines)), "^" + pattern)
                    process.send_signal(signal.SIGINT)
                    self.assertIn("KeyboardInterrupt", process.communicate(timeout=120)[1])

    def run_example(self, stack, code):
        # A test run in the background may have inherited an ignored SIGINT.
        listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        process = subprocess.Popen(
            [sys.executable, "-B", "-u", "-c", listen + code],
            cwd=stack.enter_context(tempfile.TemporaryDirectory()),
            env={**os.environ, "TICKMUX_SOCKET": gateway.socket},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        return process
