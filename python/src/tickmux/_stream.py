"""What a program loops over. The two kinds differ only in how they wait."""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Generic, TypeVar

from ._connection import Connection
from ._feed import Feed, Removal
from ._reader import OnReject, Reader, View
from ._subscription import Names, symbols_of

EVENTS_PER_TURN = 64  # that a stream with a backlog yields before other tasks get to run

T = TypeVar("T")
S = TypeVar("S", bound="_Base")


class Lease:
    """Keeps a stream subscribed, and its client open, for as long as anything can still read it."""

    def __init__(self, client: object, connection: Connection, feed: Feed) -> None:
        self._client = client
        self.connection = connection
        self.feed = feed
        self._begun = False
        self._woken: SimpleQueue[None] = SimpleQueue()
        connection.post(lambda session, _: session.open(feed))
        self._finalizer = weakref.finalize(self, _release, connection, feed)

    def release(self) -> None:
        self._finalizer()

    def wake_with(self, reader: object, wake: Callable[[], object]) -> None:
        self.connection.post_wait(self.feed, reader, wake, first=not self._begun)
        self._begun = True

    def block(self) -> None:
        if self.connection.take_step(self.feed):
            return
        self.wake_with(threading.get_ident(), partial(self._woken.put, None))
        self._woken.get()


def _release(connection: Connection, feed: Feed) -> None:
    connection.post(lambda session, now: session.release(feed, now))


class _Base:
    def __init__(self, lease: Lease, view: View, on_reject: OnReject) -> None:
        self._lease = lease
        self._reader = Reader(lease.feed, view, on_reject)

    def add(self, symbols: Names) -> None:
        """Subscribe to more symbols. Each gets the stream's history. One that it has already is left alone."""
        feed = self._lease.feed
        added = symbols_of(symbols)
        self._lease.connection.post(lambda session, _: session.add(feed, added, {}))

    def remove(self, symbols: Names) -> None:
        """Release symbols. The loop gets no more of their data, and goes on even if none is left."""
        feed = self._lease.feed
        removal = Removal(frozenset(symbols_of(symbols)))
        self._reader.removals.append(removal)
        self._lease.connection.post(lambda session, now: session.remove(feed, removal, now))

    def close(self) -> None:
        """End the loop, and release the symbols."""
        self._reader.finished = True
        self._lease.release()

    def __enter__(self: S) -> S:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Stream(_Base, Generic[T]):
    """An iterator whose symbols can change. They are subscribed from its first event until it is closed or dropped.

    One loop may read it, and any thread may call its other methods.
    """

    def __init__(self, lease: Lease, view: View, on_reject: OnReject) -> None:
        super().__init__(lease, view, on_reject)
        self._events: Iterator[T] = self._reader.events(lease.block, lease.release)

    def __iter__(self) -> Iterator[T]:
        return self._events

    def __next__(self) -> T:
        return next(self._events)


class AsyncStream(_Base, Generic[T]):
    """Stream for asyncio. Cancelling a wait for its next event loses nothing."""

    def __init__(self, lease: Lease, view: View, on_reject: OnReject) -> None:
        super().__init__(lease, view, on_reject)
        self._events: Iterator[T | None] = self._reader.events(None, lease.release)
        self._turn = EVENTS_PER_TURN  # how many more it may yield

    def __aiter__(self) -> AsyncStream[T]:
        return self

    async def __anext__(self) -> T:
        self._turn -= 1
        if self._turn < 0:
            self._turn = EVENTS_PER_TURN
            await asyncio.sleep(0)
        for event in self._events:
            if event is not None:
                return event
            if self._lease.connection.take_step(self._lease.feed):
                continue
            filled = asyncio.Event()
            self._lease.wake_with(asyncio.current_task(), partial(_set, asyncio.get_running_loop(), filled))
            await filled.wait()
        raise StopAsyncIteration

    async def aclose(self) -> None:
        self.close()

    async def __aenter__(self) -> AsyncStream[T]:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


def _set(loop: asyncio.AbstractEventLoop, filled: asyncio.Event) -> None:
    with suppress(RuntimeError):  # the event loop has closed
        loop.call_soon_threadsafe(filled.set)
