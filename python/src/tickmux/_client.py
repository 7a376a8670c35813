"""The blocking and asyncio clients, which differ only in how they wait."""

from __future__ import annotations

import asyncio
import logging
import os
import sys
import threading
import time
import weakref
from collections.abc import Iterable
from concurrent.futures import Future
from decimal import Decimal
from typing import Any, Generic, TypeVar, overload

from ._calls import Call
from ._connection import Connection, default_socket
from ._events import Bar, Event, N, RejectedError, Slice
from ._feed import Feed
from ._reader import OnReject, View, raise_unless_retrying
from ._session import Session
from ._stream import AsyncStream, Lease, Stream
from ._subscription import After, Names, Seconds, Subscription, seconds
from ._wire import Message

Path = str | os.PathLike[str] | None
C = TypeVar("C", bound="_Base")

log = logging.getLogger("tickmux")


class _Base:
    def __init__(self, socket: Path, name: str | None, number: type[Any]) -> None:
        if number not in (float, Decimal):
            raise ValueError(f"number is {number!r}: use float or decimal.Decimal")
        session = Session(str(name or os.path.basename(sys.argv[0]) or "python"), number)
        self._connection = Connection(os.fspath(socket or default_socket()), session)
        weakref.finalize(self, self._connection.stop)

    def close(self) -> None:
        """End the connection, and every stream and request with Error.

        The gateway goes on recording the client's symbols, for a day by default, so a program that
        restarts can resume with nothing lost.
        """
        self._connection.close()

    def __enter__(self: C) -> C:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, kind: str, timeout: Seconds, **members: object) -> Future[Message]:
        """Send a request that has one answer."""
        call = Call(kind, members, Future(), time.monotonic() + seconds(timeout))
        self._connection.post(lambda session, _: session.call(call))
        self._connection.check_open()
        return call.answer

    def _lease(self, sub: Subscription, timeout: Seconds = None) -> Lease:
        """Open a stream. With a timeout, all of it must be over by then."""
        feed = Feed(sub, self._reader(), time.monotonic() + seconds(timeout))
        return Lease(self, self._connection, feed)

    def _reader(self) -> object:
        return threading.get_ident()


def _latest(bars: Iterable[Bar[N]], sub: Subscription) -> list[Bar[N]]:
    """Put bars series by series, and keep the number asked for: more may have closed while they were being sent."""
    series: dict[str, dict[str, list[Bar[N]]]] = {symbol: {tf: [] for tf in sub.timeframes} for symbol in sub.symbols}
    for bar in bars:
        series[bar.symbol][bar.tf].append(bar)
    latest: list[Bar[N]] = []
    for by_timeframe in series.values():
        for each in by_timeframe.values():
            latest += each[max(len(each) - sub.history, 0) :]
    return latest


def _raise(error: RejectedError) -> None:
    raise error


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
        symbols: Names,
        channels: Names | None = None,
        *,
        tf: Names = "1s",
        history: int = 0,
        after: After = None,
        session: bool = False,
        depth: int = 10,
        closed: bool = False,
        slices: bool = False,
        timeout: Seconds = None,
        on_reject: OnReject = raise_unless_retrying,
    ) -> Stream[Event[N]]:
        """Yield every event of the symbols. The channels are bar and quote by default.

        history is how many closed bars of each symbol and timeframe come first. after is the end of the
        last bar that an earlier run handled, for all symbols or for each: the history ends there, and all
        that came since follows. closed adds a Closed event after each interval, and slices a Slice.
        timeout adds a Starved event whenever market data stops for that many seconds.

        A rejected symbol raises RejectedError, unless it is being retried, which logs a warning. Pass
        on_reject to be called with either kind instead, while the other symbols flow on.
        """
        sub = Subscription(
            symbols,
            channels,
            tf=tf,
            history=history,
            after=after,
            session=session,
            depth=depth,
            closed=closed,
            slices=slices,
            timeout=timeout,
        )
        return Stream(self._lease(sub), View.EVENTS, on_reject)

    def bars(
        self,
        symbols: Names,
        *,
        tf: Names = "1s",
        history: int = 0,
        after: After = None,
        session: bool = False,
        timeout: Seconds = None,
        on_reject: OnReject = raise_unless_retrying,
    ) -> Stream[Bar[N]]:
        """Yield only the bars of a stream. Gaps and a short history are logged, and starving raises Timeout."""
        sub = Subscription(symbols, "bar", tf=tf, history=history, after=after, session=session, timeout=timeout)
        return Stream(self._lease(sub), View.BARS, on_reject)

    def slices(
        self,
        symbols: Names,
        *,
        tf: Names = "1s",
        history: int = 0,
        after: After = None,
        session: bool = False,
        timeout: Seconds = None,
        on_reject: OnReject = raise_unless_retrying,
    ) -> Stream[Slice[N]]:
        """Yield one Slice for each interval: by end, and then the shorter timeframe first. Starving raises Timeout."""
        sub = Subscription(
            symbols, "bar", tf=tf, history=history, after=after, session=session, slices=True, timeout=timeout
        )
        return Stream(self._lease(sub), View.SLICES, on_reject)

    def history(
        self, symbols: Names, count: int, *, tf: Names = "1s", session: bool = False, timeout: Seconds = None
    ) -> list[Bar[N]]:
        """Return the last count closed bars of each symbol and timeframe, series by series and oldest first.

        It waits for the gateway, until timeout if there is one. Any rejection raises.
        """
        sub = Subscription(symbols, "bar", tf=tf, history=count, session=session)
        with Stream[Bar[N]](self._lease(sub, timeout), View.HISTORY, _raise) as bars:
            return _latest(bars, sub)

    def stats(self, *, timeout: Seconds = None) -> dict[str, Any]:
        """Return what `tickmux status --json` prints. Raise Error if the next attempt to connect fails."""
        return self._call("stats", timeout).result()

    def search(self, query: str, *, timeout: Seconds = None) -> dict[str, str]:
        """Return the description of each matching symbol, best first. It fails as stats does."""
        return _matches(self._call("search", timeout, query=str(query)).result())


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

    def _reader(self) -> object:
        try:
            return asyncio.current_task()
        except RuntimeError:  # no event loop is running yet
            return None

    def stream(
        self,
        symbols: Names,
        channels: Names | None = None,
        *,
        tf: Names = "1s",
        history: int = 0,
        after: After = None,
        session: bool = False,
        depth: int = 10,
        closed: bool = False,
        slices: bool = False,
        timeout: Seconds = None,
        on_reject: OnReject = raise_unless_retrying,
    ) -> AsyncStream[Event[N]]:
        """See Client.stream."""
        sub = Subscription(
            symbols,
            channels,
            tf=tf,
            history=history,
            after=after,
            session=session,
            depth=depth,
            closed=closed,
            slices=slices,
            timeout=timeout,
        )
        return AsyncStream(self._lease(sub), View.EVENTS, on_reject)

    def bars(
        self,
        symbols: Names,
        *,
        tf: Names = "1s",
        history: int = 0,
        after: After = None,
        session: bool = False,
        timeout: Seconds = None,
        on_reject: OnReject = raise_unless_retrying,
    ) -> AsyncStream[Bar[N]]:
        """See Client.bars."""
        sub = Subscription(symbols, "bar", tf=tf, history=history, after=after, session=session, timeout=timeout)
        return AsyncStream(self._lease(sub), View.BARS, on_reject)

    def slices(
        self,
        symbols: Names,
        *,
        tf: Names = "1s",
        history: int = 0,
        after: After = None,
        session: bool = False,
        timeout: Seconds = None,
        on_reject: OnReject = raise_unless_retrying,
    ) -> AsyncStream[Slice[N]]:
        """See Client.slices."""
        sub = Subscription(
            symbols, "bar", tf=tf, history=history, after=after, session=session, slices=True, timeout=timeout
        )
        return AsyncStream(self._lease(sub), View.SLICES, on_reject)

    async def history(
        self, symbols: Names, count: int, *, tf: Names = "1s", session: bool = False, timeout: Seconds = None
    ) -> list[Bar[N]]:
        """See Client.history."""
        sub = Subscription(symbols, "bar", tf=tf, history=count, session=session)
        with AsyncStream[Bar[N]](self._lease(sub, timeout), View.HISTORY, _raise) as bars:
            return _latest([bar async for bar in bars], sub)

    async def stats(self, *, timeout: Seconds = None) -> dict[str, Any]:
        """See Client.stats."""
        return await asyncio.wrap_future(self._call("stats", timeout))

    async def search(self, query: str, *, timeout: Seconds = None) -> dict[str, str]:
        """See Client.search."""
        return _matches(await asyncio.wrap_future(self._call("search", timeout, query=str(query))))
