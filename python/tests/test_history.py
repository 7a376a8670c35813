"""client.history against a scripted gateway on a real socket."""

import copy
import json
import pickle
import socket
import struct
import tempfile
import tracemalloc
import unittest
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, datetime, timezone
from decimal import Decimal
from importlib.util import find_spec
from math import nan
from unittest import mock

import tickmux
from tickmux._dates import INDIA, span_of
from tickmux._wire import frame, from_millis

A, B, BTC = "NSE.A-EQ", "NSE.B-EQ", "GEMINI.BTCUSD"
PATIENCE = 120
HOUR = 3_600_000
MIDNIGHT = 1_797_984_000_000  # 23 December 2026 in UTC
INDIAN_MIDNIGHT = MIDNIGHT - 5 * HOUR - HOUR // 2


def columns(request, symbol, minutes, tf="1m", oi=nan, flags=0, **extra):
    """A bar's volume is the minute at which it ends."""
    n = len(minutes)

    def packed(code, values, **members):
        return {"data": b64encode(struct.pack(f"<{n}{code}", *values)).decode(), **members}

    fields = {
        "start": packed("I", [60_000 * m for m in minutes], base=-60_000),
        "length": packed("d", [60_000] * n),
        "o": packed("B", [50] * n, base=100, places=2),
        "h": packed("d", [3] * n),
        "l": packed("d", [1] * n),
        "c": {"data": "", "base": 200, "places": 2},
        "v": packed("H", minutes),
        "oi": packed("d", [oi] * n),
        "f": packed("B", [flags] * n),
    }
    return frame("columns", id=request["id"], s=symbol, tf=tf, n=n, **fields, **extra)


def end(request, **members):
    return frame("history", id=request["id"], **members)


class DatesTest(unittest.TestCase):
    def test_a_date_is_the_whole_day_in_the_exchanges_zone(self):
        for day in "2026-12-23", " 2026/12/23", "20261223", "23-Dec-2026", "december 23, 2026", date(2026, 12, 23):
            with self.subTest(day):
                self.assertEqual(span_of(day, day, INDIA), {"from": INDIAN_MIDNIGHT, "to": INDIAN_MIDNIGHT + 24 * HOUR})

    def test_a_time_is_in_the_exchanges_zone_unless_it_has_one(self):
        for time in (
            "2026-12-23 9:00",
            "2026-12-23T09:00:00.000",
            "23 Dec 2026 09:00 IST",
            "2026-12-23T03:30:00Z",
            "2026-12-23 04:30+01:00",
            datetime(2026, 12, 23, 9),
            datetime(2026, 12, 23, 3, 30, tzinfo=timezone.utc),
        ):
            with self.subTest(time):
                self.assertEqual(span_of(time, None, INDIA), {"from": INDIAN_MIDNIGHT + 9 * HOUR})

    def test_bad_arguments_are_refused_without_a_gateway(self):
        with tickmux.Client("unused.sock") as client:
            for arguments in (
                {},
                {"end": "2026-12-23"},
                {"count": 5, "start": "2026-12-23"},
                {"count": 10_001},
                {"start": "2026-12-23", "end": "2026-12-22"},
                *({"start": text} for text in ("", "01/02/2026", "2026-02-30", "2026-12-23 9:00 PM")),
                {"start": 1_797_984_000},
            ):
                with self.subTest(arguments), self.assertRaises(ValueError):
                    client.history(A, **arguments)


class HistoryTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = folder.name + "/md.sock"
        self.listener = socket.create_server(self.path, family=socket.AF_UNIX)
        self.listener.settimeout(PATIENCE)
        self.addCleanup(self.listener.close)
        self.requests = []

    def serve(self, *connections):
        """Each connection is a list of answers, which are functions of the requests in turn."""

        def run():
            for answers in connections:
                with self.listener.accept()[0] as conn, conn.makefile("rb") as frames:
                    conn.settimeout(PATIENCE)
                    conn.sendall(frame("welcome", v=1))
                    for answer in answers:
                        request = {"t": "ping"}
                        while request["t"] in ("hello", "ping"):
                            request = json.loads(frames.read(int.from_bytes(frames.read(4), "big")))
                        self.requests.append(request)
                        conn.sendall(answer(request))

        pool = ThreadPoolExecutor()
        self.addCleanup(pool.shutdown)
        return pool.submit(run)

    def history(self, *arguments, number=float, **options):
        with tickmux.Client(self.path, number=number) as client:
            return client.history(*arguments, **options)

    def test_it_works_as_a_list_after_the_client_has_closed(self):
        self.serve([lambda r: columns(r, A, [1], oi=7, flags=17, contract=B) + columns(r, A, [2]) + end(r)])
        bars = self.history(A.lower(), 2, tf="1m", session=True)
        asked = {"symbols": [A], "tf": ["1m"], "last": 2, "session": True, "columns": True}
        self.assertEqual(self.requests, [{"t": "history", "id": 1, **asked}])
        times = list(map(from_millis, (0, 60_000, 120_000)))
        first = tickmux.Bar(A, "1m", *times[:2], 1.5, 3, 1, 2, 1, 7, ("flat", "backfill"), True, B)
        second = replace(first, start=times[1], end=times[2], volume=2, oi=None, flags=(), contract=None)
        self.assertEqual((len(bars), list(bars), copy.copy(bars)), (2, [first, second], [first, second]))
        self.assertEqual((bars[-1], bars[:1] + [first]), (second, [first, first]))  # noqa: RUF005
        bars.reverse()
        self.assertEqual((list(bars), pickle.loads(pickle.dumps(bars))), ([second, first], [second, first]))

    def test_a_count_gives_a_real_list(self):
        self.serve([lambda r: columns(r, A, [1, 2]) + end(r)])
        bars = self.history(A, 2, tf="1m")
        self.assertIsInstance(bars, list)
        self.assertEqual(json.loads(json.dumps(bars, default=lambda bar: bar.volume)), [1, 2])
        shared = warm_up = []
        warm_up += bars
        self.assertEqual(shared, bars)

    def test_a_range_can_be_indexed_added_to_a_list_and_pickled(self):
        self.serve([lambda r: columns(r, A, [1, 2]) + columns(r, A, [3]) + end(r)])
        bars = self.history(A, start="2026-12-23", tf="1m")
        self.assertEqual([bar.volume for bar in (bars[-1], *bars[:2])], [3, 1, 2])
        shared = warm_up = []
        warm_up += bars
        self.assertEqual((bars, pickle.loads(pickle.dumps(bars))), (shared, shared))

    def test_each_zone_has_its_own_days_and_the_symbols_keep_their_order(self):
        def answer(r):
            return b"".join(columns(r, symbol, [1], tf=r["tf"]) for symbol in r["symbols"]) + end(r)

        self.serve([answer] * 4)
        bars = self.history([A, BTC, B], start="2026-12-23", tf=["5m", "1m"])
        self.assertEqual([(b.symbol, b.tf) for b in bars], [(s, tf) for s in (A, BTC, B) for tf in ("1m", "5m")])
        starts = {symbol: r["from"] for r in self.requests for symbol in r["symbols"]}
        self.assertEqual(starts, {A: INDIAN_MIDNIGHT, B: INDIAN_MIDNIGHT, BTC: MIDNIGHT})

    def test_an_answer_that_is_cut_is_asked_for_again(self):
        def begin(r):
            gap = frame("gap", s=A, tf="1m", start=60_000, end=120_000, reason="upstream", id=r["id"])
            return columns(r, A, [1]) + gap

        self.serve([begin], [lambda r: begin(r) + columns(r, A, [3]) + end(r)])
        with self.assertLogs("tickmux") as logs:
            bars = self.history(A, start="2026-12-23", tf="1m")
        self.assertEqual(([bar.volume for bar in bars], [gap.reason for gap in bars.gaps]), ([1, 3], ["upstream"]))
        self.assertIn((A, 1), [record.args for record in logs.records])

    def test_a_range_with_a_part_that_could_not_be_fetched_raises_unless_that_is_allowed(self):
        def answer(r):
            return columns(r, A, [1]) + end(r, incomplete=[{"symbol": A, "code": "unavailable", "reason": "no login"}])

        self.serve([answer], [answer])
        with self.assertRaises(tickmux.RejectedError) as caught:
            self.history(A, start="2026-12-23")
        self.assertEqual((caught.exception.symbol, caught.exception.code), (A, "unavailable"))
        with self.assertLogs("tickmux"):
            bars = self.history(A, start="2026-12-23", tf="1m", partial=True)
        self.assertEqual((len(bars), bars.failed), (1, {A: "no login"}))

    def test_a_full_disk_cancels_only_that_request(self):
        self.serve([lambda r: columns(r, A, [1]), lambda r: columns(r, A, [2]), lambda r: columns(r, A, [3]) + end(r)])
        with tickmux.Client(self.path) as client:
            with mock.patch("pickle.dump", side_effect=OSError("full")), self.assertRaises(tickmux.Error):
                client.history(A, 1)
            self.assertEqual([bar.volume for bar in client.history(A, 1, tf="1m")], [3])
        self.assertEqual(self.requests[1], {"t": "cancel", "id": 1})

    def test_decimals_do_not_pass_through_floats(self):
        exact = "123456789012.12345678"
        body = f'{{"t":"bar","s":"{A}","start":0,"end":1000,"o":1,"h":1,"l":1,"c":1,"v":{exact},"id":1}}'.encode()
        self.serve([lambda r: len(body).to_bytes(4, "big") + body + end(r)])
        self.assertEqual([bar.volume for bar in self.history(A, 1, number=Decimal)], [Decimal(exact)])
        self.assertNotIn("columns", self.requests[0])

    def test_a_loop_over_a_long_range_holds_little_of_it(self):
        runs = 100
        answer = columns({"id": 1}, A, range(1000)) * runs + end({"id": 1})
        self.serve([lambda _: answer])
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        bars = self.history(A, start="2026-12-23", tf="1m")
        self.assertEqual((len(bars), next(iter(bars)).volume), (1000 * runs, 0))
        self.assertLess(tracemalloc.get_traced_memory()[1], len(answer) // 3)

    @unittest.skipUnless(find_spec("pandas"), "pandas is not installed")
    def test_columns_make_the_same_dataframe_as_their_bars(self):
        from pandas.testing import assert_frame_equal

        def mixed(r):
            return columns(r, A, [1, 2], oi=7, flags=17, contract=B) + columns(r, BTC, [5], tf="5m") + end(r)

        self.serve([mixed], [lambda r: columns(r, BTC, [1]) + end(r)])
        for want in ["tf", "contract"], ["oi", "flags"]:
            bars = self.history([A, BTC], 2, tf=["1m", "5m"])
            with mock.patch("tickmux._spool.Columns.bars", side_effect=AssertionError):
                packed = tickmux.dataframe(bars)
            assert_frame_equal(packed, tickmux.dataframe(list(bars)))
            self.assertEqual(list(packed.columns[-2:]), want)
            packed.loc[packed.index[0], "close"] = 9  # it is not a view of read-only bytes
            bars.append(bars[0])
            self.assertEqual(len(tickmux.dataframe(bars)), len(packed) + 1)
