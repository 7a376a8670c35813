"""The loop's side of one stream: it takes from the buffer, and decides what each thing means to the program."""

from __future__ import annotations

import logging
from collections.abc import Callable, Generator, Iterator
from enum import Enum, auto
from typing import Any

from ._events import (
    Bar,
    Book,
    Chain,
    Closed,
    Gap,
    Live,
    Quote,
    RejectedError,
    Slice,
    Starved,
    Tick,
    Timeout,
    Trade,
)
from ._feed import End, Feed, Item, Removal

OnReject = Callable[[RejectedError], object]

log = logging.getLogger("tickmux")


class View(Enum):
    """What a loop is given."""

    EVENTS = auto()
    BARS = auto()
    SLICES = auto()
    CHAINS = auto()


def raise_unless_retrying(error: RejectedError) -> None:
    if not error.retrying:
        raise error
    log.warning("%s; trying again every minute", error)


class Reader:
    def __init__(self, feed: Feed, view: View, on_reject: OnReject) -> None:
        self._feed = feed
        self._view = view
        self._on_reject = on_reject
        self._unsliced: dict[str, list[Bar[Any] | Gap[Any]]] = {tf: [] for tf in feed.sub.timeframes}
        self._warned_of_quotes = False
        self.removals: list[Removal] = []  # that the loop has not reached; any thread may add one
        self.finished = False

    def events(self, wait: Callable[[], object] | None, release: Callable[[], object]) -> Generator[Any, None, None]:
        """Yield what the loop is given. When there is nothing, call wait or, if there is none, yield None."""
        buffer = self._feed.buffer
        removals = self.removals
        plain = {Quote, Tick, Trade, Book} if self._feed.sub.slices else {Bar, Quote, Tick, Trade, Book}
        held_back = {Bar} if self._view is View.SLICES else set()
        try:
            while not self.finished:
                if buffer:
                    item: Any = buffer.popleft()
                    if type(item) in plain and not removals:
                        yield item
                    elif type(item) in held_back and not removals:
                        self._unsliced[item.tf].append(item)
                    else:
                        yield from self._present(item)
                elif wait:
                    wait()
                else:
                    yield None
        finally:
            release()

    def _present(self, item: Item) -> Iterator[object]:
        sub = self._feed.sub
        if self.removals and self._is_removed(getattr(item, "symbol", None)):
            return
        match item:
            case Bar() | Gap():
                if sub.slices:
                    self._unsliced[item.tf].append(item)
                yield from self._show(item)
            case Closed():
                if sub.closed:
                    yield item
                if sub.slices:
                    yield self._cut(item)
            case Removal():
                for entries in self._unsliced.values():
                    entries[:] = [entry for entry in entries if entry.symbol not in item.symbols]
                self.removals.remove(item)
            case RejectedError():
                self._reject(item)
            case End():
                self.finished = True
                if item.error:
                    raise item.error
            case _:
                yield from self._show(item)

    def _is_removed(self, symbol: str | None) -> bool:
        return any(symbol in removal.symbols for removal in self.removals)

    def _show(self, event: Item) -> tuple[Item, ...]:
        """Return the event if the view has it. Log or raise what the loop would otherwise miss."""
        if self._view is View.EVENTS:
            return (event,)
        match event:
            case Bar():
                return () if self._view is View.SLICES else (event,)
            case Gap() if self._view is not View.SLICES:
                log.warning("%s has no bars from %s to %s (%s)", event.symbol, event.start, event.end, event.reason)
            case Chain():
                return (event,)
            case Live() if event.short:
                log.warning("there is less history than asked for: %s", ", ".join(event.short))
                for symbol, reason in event.failed.items():
                    log.warning("the history of %s is incomplete: %s", symbol, reason)
            case Starved():
                raise Timeout(f"no market data has come for {self._feed.sub.timeout:g} s")
        return ()

    def _reject(self, error: RejectedError) -> None:
        """Only warn of quotes that the program did not ask for."""
        if self._feed.sub.names_channels or error.channel != "quote" or error.retrying:
            self._on_reject(error)
        elif not self._warned_of_quotes:
            log.warning("going on without quotes: %s", error)
            self._warned_of_quotes = True

    def _cut(self, marker: Closed) -> Slice[Any]:
        """Return the slice that a marker completes."""
        bars = {}
        late = []
        gaps = []
        later = []
        for entry in self._unsliced[marker.tf]:
            if self.removals and self._is_removed(entry.symbol):
                continue
            if entry.end > marker.end:
                later.append(entry)
            elif isinstance(entry, Gap):
                gaps.append(entry)
            elif entry.end < marker.end:
                late.append(entry)
            else:
                bars[entry.symbol] = entry
        self._unsliced[marker.tf] = later
        return Slice(marker.tf, marker.end, bars, marker.past, marker.missing, tuple(late), tuple(gaps))
