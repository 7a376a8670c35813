"""The clients and their thread against a scripted gateway on a real socket."""

import asyncio
import gc
import json
import os
import socket
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from unittest import mock

import tickmux
from tickmux._connection import default_socket
from tickmux._flow import BUFFER_EVENTS
from tickmux._wire import frame

A = "NSE.A-EQ"
PATIENCE = 120


def bar(n):
    return frame("bar", s=A, start=n * 1000 - 1000, end=n * 1000, o=1, h=1, l=1, c=1, v=n)


class DefaultSocketTest(unittest.TestCase):
    def test_cron_finds_the_socket_that_a_terminal_does(self):
        with (
            tempfile.TemporaryDirectory() as folders,
            mock.patch("tickmux._connection.RUNTIME_FOLDERS", folders),
            mock.patch.dict(os.environ, clear=True),
        ):
            self.assertEqual(default_socket(), f"/tmp/tickmux-{os.getuid()}/md.sock")
            os.mkdir(f"{folders}/{os.getuid()}")
            self.assertEqual(default_socket(), f"{folders}/{os.getuid()}/tickmux/md.sock")
            os.environ["XDG_RUNTIME_DIR"] = "/elsewhere"
            self.assertEqual(default_socket(), "/elsewhere/tickmux/md.sock")


class ForkTest(unittest.TestCase):
    def test_the_parents_client_fails_rather_than_hangs(self):
        with (
            tempfile.TemporaryDirectory() as folder,
            tickmux.Client(folder + "/md.sock") as client,
            mock.patch("os.getpid", return_value=os.getpid() + 1),
        ):
            for use in client.stats, client.bars(A).__next__:
                with self.assertRaises(tickmux.Error) as caught:
                    use()
                self.assertEqual(caught.exception.code, "closed")


class SocketTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = folder.name + "/md.sock"
        self.listener = socket.create_server(self.path, family=socket.AF_UNIX)
        self.listener.settimeout(PATIENCE)
        self.addCleanup(self.listener.close)

    def serve(self, script, rejected=(), **welcome):
        """Accept a client and its first sub, then run script(connection, messages) on another thread."""

        def read(conn):
            with conn.makefile("rb") as frames:
                while header := frames.read(4):
                    yield json.loads(frames.read(int.from_bytes(header, "big")))

        def run():
            conn, _ = self.listener.accept()
            with conn, closing(read(conn)) as messages:
                conn.settimeout(PATIENCE)
                conn.sendall(frame("welcome", v=1, **welcome))
                sub = next(m for m in messages if m["t"] == "sub")
                conn.sendall(frame("ack", id=sub["id"], at=0, symbols=sub["symbols"], rejected=rejected))
                return script(conn, messages)

        pool = ThreadPoolExecutor()
        self.addCleanup(pool.shutdown)
        return pool.submit(run)

    def test_heartbeats_go_on_while_the_event_loop_is_blocked_computing(self):
        def script(conn, messages):
            conn.sendall(bar(1))
            pings = (m for m in messages if m["t"] == "ping")
            computing.wait(PATIENCE)
            return [next(pings) for _ in range(20)]

        async def strategy():
            async with tickmux.AsyncClient(self.path) as client:
                async for _ in client.bars(A):
                    computing.set()
                    while not served.done():
                        pass
                    break

        computing, served = threading.Event(), self.serve(script)
        with mock.patch("tickmux._session.PING_EVERY", 0.01), mock.patch("tickmux._link.PING_EVERY", 0.01):
            asyncio.run(strategy())
        self.assertEqual(len(served.result()), 20)

    def test_step_longer_than_the_buffer_arrives_whole(self):
        def script(conn, messages):
            conn.sendall(frame("live", id=1))
            for answer in step, frame("bye", code="end", reason="done"):
                next(m for m in messages if m["t"] == "next")
                conn.sendall(answer)

        count = 2 * BUFFER_EVENTS
        step = b"".join(map(bar, range(1, count + 1))) + frame("step", at=1000 * count)
        self.serve(script, replay=True)
        with tickmux.Client(self.path) as client:
            self.assertEqual([b.volume for b in client.bars(A)], list(range(1, count + 1)))

    def test_a_request_in_a_replay_goes_back_to_the_step_that_the_loop_has_reached(self):
        def script(conn, messages):
            conn.sendall(frame("live", id=1))
            next(m for m in messages if m["t"] == "next")
            conn.sendall(b"".join(bar(n) + frame("step", at=1000 * n, more=n < 9) for n in range(1, 10)))
            rewind, request = islice((m for m in messages if m["t"] != "ping"), 2)
            conn.sendall(frame("stats", id=request["id"], rewound=rewind["at"]))
            next(m for m in messages if m["t"] == "next")
            conn.sendall(frame("bye", code="end", reason="done"))

        self.serve(script, replay=True)
        with tickmux.Client(self.path) as client:
            seen = [client.stats()["rewound"] if b.volume == 4 else b.volume for b in client.bars(A)]
        self.assertEqual(seen, [1, 2, 3, 4000])

    def test_a_gateway_that_never_answers_times_out_every_call(self):
        async def ask():
            async with tickmux.AsyncClient(self.path) as client:
                await client.history(A, 1, timeout=0.01)

        with tickmux.Client(self.path) as client:
            for call in (
                lambda: client.stats(timeout=0.01),
                lambda: client.search("a", timeout=0.01),
                lambda: client.history(A, 1, timeout=0.01),
                lambda: next(client.bars(A, timeout=0.01)),
                lambda: next(client.slices(A, timeout=0.01)),
                lambda: asyncio.run(ask()),
            ):
                with self.assertRaises(TimeoutError) as caught:
                    call()
                self.assertEqual(caught.exception.code, "timeout")
            self.assertEqual(next(client.stream(A, timeout=0.01)), tickmux.Starved())

    def test_a_cancelled_wait_loses_nothing(self):
        async def strategy():
            async with tickmux.AsyncClient(self.path) as client, client.bars(A) as bars:
                with self.assertRaises(asyncio.TimeoutError):
                    await asyncio.wait_for(anext(bars), 0.01)
                cancelled.set()
                return await anext(bars)

        cancelled = threading.Event()
        self.serve(lambda conn, messages: (cancelled.wait(PATIENCE), conn.sendall(bar(1)), list(messages)))
        self.assertEqual(asyncio.run(strategy()).volume, 1)

    def test_another_thread_can_close_a_stream_whose_loop_waits(self):
        with tickmux.Client(self.path) as client:
            bars = client.bars(A)
            served = self.serve(lambda _, messages: (bars.close(), next(m for m in messages if m["t"] == "unsub")))
            self.assertEqual(list(bars), [])
            self.assertEqual(served.result(PATIENCE)[1]["symbols"], [A])

    def test_only_quotes_that_were_named_fail_a_stream(self):
        unrecorded = [{"symbol": A, "ch": "quote", "code": "unsupported", "reason": "not recorded"}]
        with tickmux.Client(self.path) as client, self.assertLogs("tickmux"):
            self.serve(lambda conn, messages: (conn.sendall(bar(1)), list(messages)), rejected=unrecorded)
            next(event for event in client.stream(A) if isinstance(event, tickmux.Bar))
        with tickmux.Client(self.path) as client, self.assertRaises(tickmux.RejectedError):
            self.serve(lambda _, messages: list(messages), rejected=unrecorded)
            list(client.stream(A, ["bar", "quote"]))

    def test_retried_symbols_and_gaps_are_logged_for_a_loop_over_bars(self):
        frames = frame("gap", s=A, start=0, end=1000, reason="upstream") + frame("bye", code="end", reason="done")
        full = {"symbol": "NSE.B-EQ", "code": "capacity", "reason": "full"}
        self.serve(lambda conn, _: conn.sendall(frames), rejected=[full])
        with self.assertLogs("tickmux") as logs, tickmux.Client(self.path) as client:
            self.assertEqual(list(client.bars([A, "NSE.B-EQ"])), [])
        rejection, gap = (record.args for record in logs.records)
        self.assertEqual((rejection[0].code, gap[0]), ("capacity", A))

    def test_a_loop_over_bars_can_ask_for_the_session_only(self):
        def script(conn, _):
            flagged = frame("bar", s=A, start=0, end=1000, o=1, h=1, l=1, c=1, v=1, f=["off_session"], id=1)
            plain = frame("bar", s=A, start=1000, end=2000, o=1, h=1, l=1, c=1, v=2, id=1)
            conn.sendall(flagged + plain + frame("bye", code="end", reason="done"))

        async def bars():
            async with tickmux.AsyncClient(self.path) as client:
                return [bar async for bar in client.bars(A, history=2, session=True)]

        for call in (
            lambda: list(tickmux.Client(self.path).bars(A, history=2, session=True)),
            lambda: asyncio.run(bars()),
        ):
            self.serve(script)
            self.assertEqual([bar.volume for bar in call()], [2])

    def test_close_ends_a_waiting_loop_and_later_calls(self):
        client = tickmux.Client(self.path)
        self.serve(lambda *_: client.close())
        for call in lambda: list(client.bars(A)), lambda: list(client.bars(A)), client.stats:
            with self.assertRaises(tickmux.Error) as caught:
                call()
            self.assertEqual(caught.exception.code, "closed")

    def test_a_forgotten_client_hangs_up(self):
        served = self.serve(lambda conn, messages: (conn.sendall(bar(1)), list(messages)))
        self.assertEqual(next(tickmux.Client(self.path).bars(A)).volume, 1)
        gc.collect()
        served.result(PATIENCE)  # the script has read to the end
