"""The blocking and asyncio clients, which differ only in how they wait."""

from __future__ import annotations

import asyncio
import logging
import os
import sys
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from math import inf
from typing import Any, ClassVar, Generic, TypeVar, cast, overload

from ._calls import Call
from ._connection import Connection, default_socket
from ._dates import Moment
from ._events import Bar, Chain, Event, N, Quote, RejectedError, Slice
from ._feed import Feed
from ._history import BarRange, History, HistoryQuery
from ._options import KINDS, Instrument, expiries_of, instruments_of
from ._reader import OnReject, View, raise_unless_retrying
from ._session import Session
from ._stream import AsyncStream, Lease, Stream
from ._subscription import (
    After,
    Expiry,
    Names,
    Seconds,
    Subscription,
    canonical,
    choose,
    expiry_of,
    seconds,
    symbols_of,
)
from ._wire import MAX_ASKED, Message, chunks

Path = str | os.PathLike[str] | None
C = TypeVar("C", bound="_Base")

# What each method of _Streams returns: a Stream, or an AsyncStream.
Events = TypeVar("Events")
Bars = TypeVar("Bars")
Slices = TypeVar("Slices")
Chains = TypeVar("Chains")

log = logging.getLogger("tickmux")


class _Base:
    def __init__(self, socket: Path, name: str | None, number: type[Any]) -> None:
        if number not in (float, Decimal):
            raise ValueError(f"number is {number!r}: use float or decimal.Decimal")
        self._number: type[Any] = number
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

    @contextmanager
    def _asking(self, calls: tuple[Call, ...]) -> Iterator[None]:
        """Send calls, and give them up if the wait for their answers is interrupted."""

        def send(session: Session, _: float) -> None:
            for call in calls:
                session.call(call)

        def give_up(*_: object) -> None:
            for call in calls:
                call.deadline = -inf

        self._connection.post(send)
        try:
            self._connection.check_open()
            yield
        except BaseException:
            self._connection.post(give_up)
            raise


class _Streams(_Base, Generic[Events, Bars, Slices, Chains]):
    """The methods that open a stream. They return at once, so both clients have the same."""

    _stream_class: ClassVar[type[Stream[Any] | AsyncStream[Any]]]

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
        expiry: Expiry = 1,
        strikes: int = 10,
        closed: bool = False,
        slices: bool = False,
        timeout: Seconds = None,
        on_reject: OnReject = raise_unless_retrying,
    ) -> Events:
        """Yield every event of the symbols. The channels are bar and quote by default.

        history is how many closed bars of each symbol and timeframe come first. after is the end of the
        last bar that an earlier run handled, for all symbols or for each: the history ends there, and all
        that came since follows. closed adds a Closed event after each interval, and slices a Slice.
        timeout adds a Starved event whenever market data stops for that many seconds. expiry and strikes
        are for the chain channel.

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
            expiry=expiry,
            strikes=strikes,
            closed=closed,
            slices=slices,
            timeout=timeout,
        )
        return cast(Events, self._open(sub, View.EVENTS, on_reject))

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
    ) -> Bars:
        """Yield only the bars of a stream. Gaps and a short history are logged, and starving raises Timeout."""
        sub = Subscription(symbols, "bar", tf=tf, history=history, after=after, session=session, timeout=timeout)
        return cast(Bars, self._open(sub, View.BARS, on_reject))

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
    ) -> Slices:
        """Yield one Slice for each interval: by end, and then the shorter timeframe first. Starving raises Timeout."""
        sub = Subscription(
            symbols, "bar", tf=tf, history=history, after=after, session=session, slices=True, timeout=timeout
        )
        return cast(Slices, self._open(sub, View.SLICES, on_reject))

    def chain(
        self,
        symbols: Names,
        *,
        expiry: Expiry = 1,
        strikes: int = 10,
        timeout: Seconds = None,
        on_reject: OnReject = raise_unless_retrying,
    ) -> Chains:
        """Yield the option chain of each symbol, whole, each time that it is sent. Starving raises Timeout.

        expiry is 1 for the nearest, 2 for the next, or a date. strikes is how many on each side of the money.
        """
        sub = Subscription(symbols, "chain", expiry=expiry, strikes=strikes, timeout=timeout)
        return cast(Chains, self._open(sub, View.CHAINS, on_reject))

    def _open(self, sub: Subscription, view: View, on_reject: OnReject) -> object:
        lease = Lease(self, self._connection, Feed(sub, self._reader()))
        return self._stream_class(lease, view, on_reject)

    def _reader(self) -> object:
        """Return the thread or task that is calling."""
        return threading.get_ident()


class Matches(dict[str, str]):
    """The description of each symbol that was found, best first. more says that the list was cut short."""

    more = False


def _matches(answer: Message) -> Matches:
    for warning in answer.get("warnings", ()):
        log.warning("not searched: %s", warning)
    matches = Matches((match["symbol"], match.get("description", "")) for match in answer["results"])
    matches.more = answer.get("more", False)
    return matches


def _deadline(timeout: Seconds) -> float:
    return time.monotonic() + seconds(timeout)


def _instruments_call(symbol: str, kind: Names | None, expiry: Expiry | None, timeout: Seconds) -> Call:
    members: Message = {"symbol": canonical(symbol)}
    if kind is not None:
        members["kind"] = choose("kinds", kind, KINDS)
    if expiry is not None:
        members["expiry"] = expiry_of(expiry)
    return Call("instruments", members, _deadline(timeout), waits=True)


def _quotes_calls(symbols: Names, timeout: Seconds) -> list[Call]:
    return [Call("quotes", {"symbols": some}, _deadline(timeout)) for some in chunks(symbols_of(symbols), MAX_ASKED)]


def _quotes(symbols: Names, answers: list[Message], on_reject: OnReject | None) -> Any:
    for no in (rejection for answer in answers for rejection in answer.get("rejected", ())):
        error = RejectedError(no["symbol"], None, no["code"], no["reason"])
        if on_reject is None or isinstance(symbols, str):
            raise error
        on_reject(error)
    quotes = {quote.symbol: quote for answer in answers for quote in answer["quotes"]}
    return quotes[canonical(symbols)] if isinstance(symbols, str) else quotes


class Client(_Streams[Stream[Event[N]], Stream[Bar[N]], Stream[Slice[N]], Stream[Chain[N]]]):
    """A connection to a gateway, made in the background and kept up for as long as it is open.

    socket defaults to TICKMUX_SOCKET, else the gateway's own default, and name, which `tickmux status`
    shows, to the program's. Prices and sizes are floats unless number is Decimal. Any thread may use it.
    """

    _stream_class = Stream

    @overload
    def __init__(self: Client[float], socket: Path = None, *, name: str | None = None) -> None: ...
    @overload
    def __init__(self, socket: Path = None, *, name: str | None = None, number: type[N]) -> None: ...
    def __init__(self, socket: Path = None, *, name: str | None = None, number: type[Any] = float) -> None:
        super().__init__(socket, name, number)

    def history(
        self,
        symbols: Names,
        count: int | None = None,
        *,
        start: Moment | None = None,
        end: Moment | None = None,
        tf: Names = "1s",
        session: bool = False,
        partial: bool = False,
        timeout: Seconds = None,
    ) -> History[N] | BarRange[N]:
        """Return a list of the last count closed bars of each symbol and timeframe, or a BarRange from start to end.

        These are dates or times, in the exchange's zone unless they have one. A date as the end includes that
        day, and the default is the present. It waits for the gateway, until timeout if there is one.

        Any rejection raises. So does a range of which something could not be fetched, unless partial is set.
        """
        query = HistoryQuery(
            symbols,
            count,
            start=start,
            end=end,
            tf=tf,
            session=session,
            partial=partial,
            packed=self._number is float,
            deadline=_deadline(timeout),
        )
        return query.result(self._ask(*query.calls))

    @overload
    def quote(self, symbols: str, *, timeout: Seconds = None) -> Quote[N]: ...  # type: ignore[overload-overlap]
    @overload
    def quote(
        self, symbols: Iterable[str], *, timeout: Seconds = None, on_reject: OnReject | None = None
    ) -> dict[str, Quote[N]]: ...
    def quote(self, symbols: Names, *, timeout: Seconds = None, on_reject: OnReject | None = None) -> Any:
        """Return the present quote of one symbol, or a dict of those of a list, whether or not anyone holds them.

        A rejected symbol raises RejectedError, unless it is in a list and on_reject takes it. It fails as stats does.
        """
        return _quotes(symbols, self._ask(*_quotes_calls(symbols, timeout)), on_reject)

    def instruments(
        self, symbol: str, *, kind: Names | None = None, expiry: Expiry | None = None, timeout: Seconds = None
    ) -> list[Instrument[N]]:
        """Return a symbol's own instrument and then its contracts. It waits for the gateway, as history does."""
        [answer] = self._ask(_instruments_call(symbol, kind, expiry, timeout))
        return instruments_of(answer, self._number)

    def expiries(self, symbol: str, *, kind: Names | None = None, timeout: Seconds = None) -> list[datetime]:
        """Return when a symbol's contracts expire, nearest first. It waits for the gateway, as history does."""
        [answer] = self._ask(_instruments_call(symbol, kind, None, timeout))
        return expiries_of(answer)

    def stats(self, *, timeout: Seconds = None) -> dict[str, Any]:
        """Return what `tickmux status --json` prints. Raise Error if the next attempt to connect fails."""
        [answer] = self._ask(Call("stats", {}, _deadline(timeout)))
        return answer

    def search(self, query: str, *, timeout: Seconds = None) -> Matches:
        """Return the description of each matching symbol, best first. It fails as stats does."""
        [answer] = self._ask(Call("search", {"query": str(query)}, _deadline(timeout)))
        return _matches(answer)

    def _ask(self, *calls: Call) -> list[Message]:
        with self._asking(calls):
            return [call.answer.result() for call in calls]


class AsyncClient(_Streams[AsyncStream[Event[N]], AsyncStream[Bar[N]], AsyncStream[Slice[N]], AsyncStream[Chain[N]]]):
    """Client for asyncio. Heartbeats go on even while the event loop is blocked."""

    _stream_class = AsyncStream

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

    async def history(
        self,
        symbols: Names,
        count: int | None = None,
        *,
        start: Moment | None = None,
        end: Moment | None = None,
        tf: Names = "1s",
        session: bool = False,
        partial: bool = False,
        timeout: Seconds = None,
    ) -> History[N] | BarRange[N]:
        """See Client.history."""
        query = HistoryQuery(
            symbols,
            count,
            start=start,
            end=end,
            tf=tf,
            session=session,
            partial=partial,
            packed=self._number is float,
            deadline=_deadline(timeout),
        )
        return query.result(await self._ask(*query.calls))

    @overload
    async def quote(self, symbols: str, *, timeout: Seconds = None) -> Quote[N]: ...  # type: ignore[overload-overlap]
    @overload
    async def quote(
        self, symbols: Iterable[str], *, timeout: Seconds = None, on_reject: OnReject | None = None
    ) -> dict[str, Quote[N]]: ...
    async def quote(self, symbols: Names, *, timeout: Seconds = None, on_reject: OnReject | None = None) -> Any:
        """See Client.quote."""
        return _quotes(symbols, await self._ask(*_quotes_calls(symbols, timeout)), on_reject)

    async def instruments(
        self, symbol: str, *, kind: Names | None = None, expiry: Expiry | None = None, timeout: Seconds = None
    ) -> list[Instrument[N]]:
        """See Client.instruments."""
        [answer] = await self._ask(_instruments_call(symbol, kind, expiry, timeout))
        return instruments_of(answer, self._number)

    async def expiries(self, symbol: str, *, kind: Names | None = None, timeout: Seconds = None) -> list[datetime]:
        """See Client.expiries."""
        [answer] = await self._ask(_instruments_call(symbol, kind, None, timeout))
        return expiries_of(answer)

    async def stats(self, *, timeout: Seconds = None) -> dict[str, Any]:
        """See Client.stats."""
        [answer] = await self._ask(Call("stats", {}, _deadline(timeout)))
        return answer

    async def search(self, query: str, *, timeout: Seconds = None) -> Matches:
        """See Client.search."""
        [answer] = await self._ask(Call("search", {"query": str(query)}, _deadline(timeout)))
        return _matches(answer)

    async def _ask(self, *calls: Call) -> list[Message]:
        with self._asking(calls):
            return [await asyncio.wrap_future(call.answer) for call in calls]
