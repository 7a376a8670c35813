"""The blocking and asyncio clients, which differ only in how they wait."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
import time
import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import aclosing, closing, contextmanager, suppress
from datetime import datetime
from decimal import Decimal
from typing import Any, Generic, TypeVar, overload

from ._connection import Connection, default_socket
from ._events import Bar, Error, Event, Gap, Live, N, RejectedError
from ._session import Session, log
from ._stream import End, Stream
from ._wire import Decoder, Message

EVENTS_PER_TURN = 64  # that a stream with a backlog yields before other tasks get to run

Symbols = str | Iterable[str]
After = datetime | Mapping[str, datetime] | None
OnReject = Callable[[RejectedError], object]
Path = str | os.PathLike[str] | None
C = TypeVar("C", bound="_Base")


def _raise(error: RejectedError) -> None:
    raise error


def _raise_unless_retrying(error: RejectedError) -> None:
    if not error.retrying:
        raise error
    log.warning("%s; trying again every minute", error)


def _warn_of_holes(event: Event[Any]) -> None:
    """Log what a caller who is given only bars would otherwise miss."""
    if isinstance(event, Gap):
        log.warning("%s has no bars from %s to %s (%s)", event.symbol, event.start, event.end, event.reason)
    elif isinstance(event, Live) and event.short:
        log.warning("there is less history than asked for: %s", ", ".join(event.short))


class _Base:
    def __init__(self, socket: Path, name: str | None, number: type[Any]) -> None:
        if number not in (float, Decimal):
            raise ValueError(f"number is {number!r}: use float or decimal.Decimal")
        session = Session(str(name or os.path.basename(sys.argv[0]) or "python"), Decoder(number))
        self._connection = Connection(os.fspath(socket or default_socket()), session)
        weakref.finalize(self, self._connection.stop)

    def close(self) -> None:
        """End the connection, and every stream and request with Error.

        The gateway goes on recording the client's symbols, for a day by default, so a program that
        restarts can resume with nothing lost.
        """
        self._connection.stop()
        self._connection.thread.join()

    def __enter__(self: C) -> C:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, kind: str, **members: str) -> Future[Message]:
        answer: Future[Message] = Future()
        self._connection.post(lambda session: session.call(answer, kind, **members))
        return answer

    @contextmanager
    def _subscribed(self, stream: Stream, notify: Callable[[], object]) -> Iterator[None]:
        stream.notify = notify
        self._connection.post(lambda session: session.open(stream))
        try:
            yield
        finally:
            with suppress(Error):  # closing the client has released everything
                self._connection.post(lambda session: session.release(stream, time.monotonic()))


def _matches(answer: Message) -> dict[str, str]:
    for warning in answer.get("warnings", ()):
        log.warning("not searched: %s", warning)
    return {match["symbol"]: match.get("description", "") for match in answer["results"]}


class Client(_Base, Generic[N]):
    """A connection to a gateway, made in the background and kept up for as long as it is open.

    socket defaults to TICKMUX_SOCKET, else the gateway's own default, and name, which `tickmux status`
    shows, to the program's. Prices and sizes are floats unless number is Decimal. Any thread may use it.
    """

    @overload
    def __init__(self: Client[float], socket: Path = None, *, name: str | None = None) -> None: ...
    @overload
    def __init__(self, socket: Path = None, *, name: str | None = None, number: type[N]) -> None: ...
    def __init__(self, socket: Path = None, *, name: str | None = None, number: type[Any] = float) -> None:
        super().__init__(socket, name, number)

    def stream(
        self,
        symbols: Symbols,
        channels: str | Iterable[str] = ("bar", "quote"),
        *,
        tf: str = "1s",
        history: int = 0,
        after: After = None,
        session: bool = False,
        depth: int = 10,
        on_reject: OnReject = _raise_unless_retrying,
    ) -> Generator[Event[N], None, None]:
        """Yield every event of the symbols, which are subscribed for as long as the loop lasts.

        history is how many closed bars of each symbol come first. after is the end of the last bar that
        an earlier run handled, for all symbols or for each; those get all that came since instead.
        session leaves out the bars that are flagged off_session, and history counts only the others.

        A rejected symbol raises RejectedError, unless it is being retried, which logs a warning. Pass
        on_reject to be called with either kind instead, while the other symbols flow on.
        """
        return self._events(Stream(symbols, channels, tf, history, after, depth, session), on_reject)

    def _events(self, stream: Stream, on_reject: OnReject) -> Generator[Event[N], None, None]:
        filled = threading.Event()
        with self._subscribed(stream, filled.set):
            while True:
                while not stream.buffer:
                    filled.wait()
                    filled.clear()
                item = stream.buffer.popleft()
                if isinstance(item, End):
                    item.raise_error()
                    return
                if isinstance(item, RejectedError):
                    on_reject(item)
                else:
                    yield item

    def bars(
        self,
        symbols: Symbols,
        *,
        tf: str = "1s",
        history: int = 0,
        after: After = None,
        session: bool = False,
        on_reject: OnReject = _raise_unless_retrying,
    ) -> Generator[Bar[N], None, None]:
        """Yield only the bars of a stream. Gaps and a short history are logged as warnings."""
        events = self.stream(symbols, "bar", tf=tf, history=history, after=after, session=session, on_reject=on_reject)
        return self._bars(events)

    def history(self, symbols: Symbols, count: int, *, tf: str = "1s", session: bool = False) -> list[Bar[N]]:
        """Return the last count closed bars of each symbol, oldest first. Any rejection raises."""
        events = self.stream(symbols, "bar", tf=tf, history=count, session=session, on_reject=_raise)
        return _latest(self._bars(events, until_live=True), count)

    def _bars(self, events: Generator[Event[N], None, None], until_live: bool = False) -> Generator[Bar[N], None, None]:
        with closing(events):
            for event in events:
                if isinstance(event, Bar):
                    yield event
                    continue
                _warn_of_holes(event)
                if until_live and isinstance(event, Live):
                    return

    def stats(self) -> dict[str, Any]:
        """Return what `tickmux status --json` prints. Raise Error if the next attempt to connect fails."""
        return self._call("stats").result()

    def search(self, query: str) -> dict[str, str]:
        """Return the description of each matching symbol, best first. It fails as stats does."""
        return _matches(self._call("search", query=str(query)).result())


def _latest(bars: Iterable[Bar[N]], count: int) -> list[Bar[N]]:
    """Keep count bars of each symbol: more may have closed while they were being sent."""
    series: dict[str, list[Bar[N]]] = {}
    for bar in bars:
        series.setdefault(bar.symbol, []).append(bar)
    return [bar for each in series.values() for bar in each[-count:]]


class AsyncClient(_Base, Generic[N]):
    """Client for asyncio. Heartbeats go on even while the event loop is blocked."""

    @overload
    def __init__(self: AsyncClient[float], socket: Path = None, *, name: str | None = None) -> None: ...
    @overload
    def __init__(self, socket: Path = None, *, name: str | None = None, number: type[N]) -> None: ...
    def __init__(self, socket: Path = None, *, name: str | None = None, number: type[Any] = float) -> None:
        super().__init__(socket, name, number)

    async def __aenter__(self) -> AsyncClient[N]:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def stream(
        self,
        symbols: Symbols,
        channels: str | Iterable[str] = ("bar", "quote"),
        *,
        tf: str = "1s",
        history: int = 0,
        after: After = None,
        session: bool = False,
        depth: int = 10,
        on_reject: OnReject = _raise_unless_retrying,
    ) -> AsyncGenerator[Event[N], None]:
        """See Client.stream."""
        return self._events(Stream(symbols, channels, tf, history, after, depth, session), on_reject)

    async def _events(self, stream: Stream, on_reject: OnReject) -> AsyncGenerator[Event[N], None]:
        loop, filled = asyncio.get_running_loop(), asyncio.Event()

        def notify() -> None:
            with suppress(RuntimeError):  # the event loop has closed
                if not filled.is_set():
                    loop.call_soon_threadsafe(filled.set)

        with self._subscribed(stream, notify):
            while True:
                for _ in range(EVENTS_PER_TURN):
                    while not stream.buffer:
                        await filled.wait()
                        filled.clear()
                    item = stream.buffer.popleft()
                    if isinstance(item, End):
                        item.raise_error()
                        return
                    if isinstance(item, RejectedError):
                        on_reject(item)
                    else:
                        yield item
                await asyncio.sleep(0)

    def bars(
        self,
        symbols: Symbols,
        *,
        tf: str = "1s",
        history: int = 0,
        after: After = None,
        session: bool = False,
        on_reject: OnReject = _raise_unless_retrying,
    ) -> AsyncGenerator[Bar[N], None]:
        """See Client.bars."""
        events = self.stream(symbols, "bar", tf=tf, history=history, after=after, session=session, on_reject=on_reject)
        return self._bars(events)

    async def history(self, symbols: Symbols, count: int, *, tf: str = "1s", session: bool = False) -> list[Bar[N]]:
        """See Client.history."""
        events = self.stream(symbols, "bar", tf=tf, history=count, session=session, on_reject=_raise)
        return _latest([bar async for bar in self._bars(events, until_live=True)], count)

    async def _bars(
        self, events: AsyncGenerator[Event[N], None], until_live: bool = False
    ) -> AsyncGenerator[Bar[N], None]:
        async with aclosing(events):
            async for event in events:
                if isinstance(event, Bar):
                    yield event
                    continue
                _warn_of_holes(event)
                if until_live and isinstance(event, Live):
                    return

    async def stats(self) -> dict[str, Any]:
        """See Client.stats."""
        return await asyncio.wrap_future(self._call("stats"))

    async def search(self, query: str) -> dict[str, str]:
        """See Client.search."""
        return _matches(await asyncio.wrap_future(self._call("search", query=str(query))))
