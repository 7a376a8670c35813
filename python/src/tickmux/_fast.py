"""The decoder of the extra `fast`. msgspec parses a whole run of bars or quotes in one call."""

from __future__ import annotations

import re
from typing import Any

import msgspec

from ._decoder import BarDraft, Decoder, Entries, QuoteDraft, Updates, cached_time
from ._events import Bar, Quote, Tick
from ._wire import EPOCH, HEADER, from_millis


class _BarMessage(msgspec.Struct, gc=False):
    s: str
    start: int
    end: int
    o: float
    h: float
    l: float  # noqa: E741
    c: float
    v: float
    tf: str = "1s"
    oi: float | None = None
    f: tuple[str, ...] = ()
    id: int = 0
    past: bool = False
    contract: str | None = None


class _QuoteMessage(msgspec.Struct, gc=False):
    s: str
    ts: int | None = None
    last: float | None = None
    bid: float | None = None
    bid_size: float | None = None
    ask: float | None = None
    ask_size: float | None = None
    volume: float | None = None
    oi: float | None = None
    avg_price: float | None = None
    open: float | None = None
    high: float | None = None
    low: float | None = None
    prev_close: float | None = None
    lower_circuit: float | None = None
    upper_circuit: float | None = None


# Each finds the bodies of one kind in a row, and then an empty one if anything else follows.
_BODIES = {t: re.compile(rf'....(\{{"t":"{t}"[^}}]*\}})|.+', re.DOTALL).findall for t in ("bar", "quote", "tick")}
_PARSERS = {
    t: msgspec.json.Decoder(_BarMessage if t == "bar" else _QuoteMessage).decode_lines for t in ("bar", "quote", "tick")
}


def _parse_run(text: str, at: int, kind: str) -> tuple[list[Any], int]:
    """Return the messages of one kind that begin at an offset, and their end. There are none if any is unusual."""
    bodies = _BODIES[kind](text, at)
    if not bodies[-1]:
        bodies.pop()
    end = at + sum(map(len, bodies)) + HEADER * len(bodies)
    try:
        return _PARSERS[kind]("\n".join(bodies)), end
    except msgspec.DecodeError:
        return [], at


class FastDecoder(Decoder[float]):
    def _scan_bars(self, text: str, at: int) -> tuple[Entries, int]:
        messages, run_end = _parse_run(text, at, "bar")
        request = messages[0].id if messages else 0
        bars = []
        start = end = None  # of the bar before, which most bars share
        start_time = end_time = EPOCH
        for m in messages:
            if m.id != request:
                return super()._scan_bars(text, at)  # which can stop where the past meets the live bars
            if m.start != start:
                start_time = end_time if m.start == end else from_millis(m.start)
                start = m.start
            if m.end != end:
                end_time = from_millis(m.end)
                end = m.end
            bar = BarDraft()
            bar.symbol = m.s
            bar.tf = m.tf
            bar.start = start_time
            bar.end = end_time
            bar.open = m.o
            bar.high = m.h
            bar.low = m.l
            bar.close = m.c
            bar.volume = m.v
            bar.oi = m.oi
            bar.flags = m.f
            bar.past = m.past or request != 0
            bar.contract = m.contract
            bar.__class__ = Bar
            bars.append(bar)
        return Entries(request, bars), run_end

    def _scan_quotes(self, text: str, at: int, channel: str) -> tuple[Updates, int]:
        messages, run_end = _parse_run(text, at, channel)
        kind = Tick if channel == "tick" else Quote
        quotes = []
        for m in messages:
            q = QuoteDraft()
            q.symbol = m.s
            q.time = None if m.ts is None else cached_time(m.ts)
            q.last = m.last
            q.bid = m.bid
            q.bid_size = m.bid_size
            q.ask = m.ask
            q.ask_size = m.ask_size
            q.volume = m.volume
            q.oi = m.oi
            q.avg_price = m.avg_price
            q.open = m.open
            q.high = m.high
            q.low = m.low
            q.prev_close = m.prev_close
            q.lower_circuit = m.lower_circuit
            q.upper_circuit = m.upper_circuit
            q.past = False
            q._clock = self._clock
            q.__class__ = kind
            quotes.append(q)
        return Updates(channel, quotes), run_end
