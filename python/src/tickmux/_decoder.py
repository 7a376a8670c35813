"""Turns the gateway's bytes into events.

Bars and quotes are nearly all of a stream, so those laid out as the gateway writes them are read by
pattern, which takes half the time of the JSON library. Any other frame goes to the library.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, Generic, NamedTuple

from ._events import Bar, Book, Chain, Clock, Data, Gap, N, Quote, Tick, Trade
from ._options import chain_of
from ._wire import EPOCH, HEADER, MAX_FRAME, Message, from_millis

# The keys of a quote that change with most ticks, and then those that seldom do, in the gateway's order.
_MOVING = ("last", "bid", "bid_size", "ask", "ask_size", "volume", "oi", "avg_price")
_STEADY = ("open", "high", "low", "prev_close", "lower_circuit", "upper_circuit")

_CACHED = 1 << 14  # times, and ends of frames: a few for each symbol of the widest stream


# A frame begins with four bytes of length. (?:...|) is an optional part, which re matches faster than (?:...)?.
# The last | makes an empty match at the first frame that does not fit, so that finditer never skips one.
_BAR = re.compile(
    r'....\{"t":"bar","s":"([^"]*)"(?:,"tf":"([^"]*)"|),"start":([^,]*),"end":([^,]*)'
    r',"o":([^,]*),"h":([^,]*),"l":([^,]*),"c":([^,]*),"v":([^,}]*)(?:,"oi":([^,}]*)|)([^}]*)\}|',
    re.DOTALL,
)
_QUOTE_MEMBERS = (
    r'"s":"([^"]*)","ts":([^,]*),"age":[^,]*,"last":([^,]*)'
    r'(?:,"bid":([^,]*),"bid_size":([^,]*),"ask":([^,]*),"ask_size":([^,]*)|)'
    r'(?:,"volume":([^,]*)|)(?:,"oi":([^,]*)|)(?:,"avg_price":([^,]*)|),("open":[^}]*)\}|'
)
_QUOTES = {t: re.compile(rf'....\{{"t":"{t}",{_QUOTE_MEMBERS}', re.DOTALL) for t in ("quote", "tick")}

cached_time = lru_cache(_CACHED)(from_millis)


def _draft_of(event: type) -> Any:
    """Return a subclass whose fields can be assigned. A draft becomes the event by taking its class.

    A frozen dataclass's own __init__ makes a call for each field, which costs more than parsing them.
    """
    thawed = {name: getattr(object, name) for name in ("__init__", "__setattr__", "__delattr__")}
    return type("Draft", (event,), {"__slots__": (), **thawed})


BarDraft = _draft_of(Bar)
QuoteDraft = _draft_of(Quote)


class Entries(NamedTuple):
    """Bars and gaps in a row. request is the sub whose past they are, or 0 if they are live."""

    request: int
    entries: list[Bar[Any] | Gap[Any]]


class Updates(NamedTuple):
    """Events of one other channel in a row."""

    channel: str
    events: list[Data[Any]]


Decoded = Entries | Updates | Message


@lru_cache(_CACHED)
def _bar_labels(members: str) -> tuple[int, tuple[str, ...], bool, str | None] | None:
    """Read the request, flags, past and contract from the end of a bar. None leaves the frame to the library."""
    try:
        m = json.loads("{" + members[1:] + "}")
    except ValueError:
        return None
    if "oi" in m or "tf" in m:
        return None
    return m.get("id", 0), tuple(m.get("f", ())), _is_past(m), m.get("contract")


def _steady_prices(parse: Callable[[str], Message], members: str) -> tuple[Any, ...] | None:
    """Read the last members of a quote. None leaves the frame to the library."""
    try:
        m = parse("{" + members + "}")
    except ValueError:
        return None
    return tuple(map(m.get, _STEADY)) if m.keys().isdisjoint(_MOVING) else None


def _is_past(m: Message) -> bool:
    return "id" in m or bool(m.get("past"))


class Decoder(Generic[N]):
    """Gives events whose prices and sizes have one type."""

    def __init__(self, number: type[N], clock: Clock) -> None:
        self._number: type[N] = number
        self._clock = clock
        self._parse = json.JSONDecoder(parse_float=number).decode
        parse_prices = json.JSONDecoder(parse_int=number, parse_float=number).decode
        self._steady_prices = lru_cache(_CACHED)(partial(_steady_prices, parse_prices))
        self.reset()

    def reset(self) -> None:
        self._pending = bytearray()
        self._needed = 0  # bytes that the first pending frame is known to take

    def read(self, data: bytes) -> Iterator[Decoded]:
        """Yield what data completes. Raise ValueError at a malformed frame."""
        pending = self._pending
        pending += data
        if len(pending) < self._needed:
            return
        self._needed = 0
        text = pending.decode("latin-1")  # one character a byte, so that both have the same offsets
        at = 0
        while at + HEADER <= len(text):
            size = int.from_bytes(pending[at : at + HEADER], "big")
            if size > MAX_FRAME:
                raise ValueError(f"a frame of {size} bytes is over the limit")
            end = at + HEADER + size
            if end > len(text):
                self._needed = end - at
                break
            run, run_end = self._scan(text, at)
            if run_end > at:
                yield run
                at = run_end
            else:
                yield self._decode(self._parse(pending[at + HEADER : end].decode()))
                at = end
        del pending[:at]

    def _scan(self, text: str, at: int) -> tuple[Entries | Updates, int]:
        """Return the run of bars or quotes that begins at an offset, which may be empty, and its end."""
        if text.startswith('{"t":"tick"', at + HEADER):
            return self._scan_quotes(text, at, "tick")
        if text.startswith('{"t":"quote"', at + HEADER):
            return self._scan_quotes(text, at, "quote")
        return self._scan_bars(text, at)

    def _scan_bars(self, text: str, at: int) -> tuple[Entries, int]:
        number = self._number
        bars: list[Any] = []
        request = 0
        last_tail = last_start = last_end = "?"  # the texts of the bar before, which most bars share
        start_time = end_time = EPOCH
        for found in _BAR.finditer(text, at):
            bar = BarDraft()
            bar.symbol, tf, start, end, open_, high, low, close, volume, oi, tail = found.groups()
            if tail != last_tail:
                labels = None if tail is None else _bar_labels(tail)
                if labels is None or (bars and labels[0] != request):
                    break
                request, flags, past, contract = labels
                last_tail = tail
            if start != last_start:
                start_time = end_time if start == last_end else from_millis(start)
                last_start = start
            if end != last_end:
                end_time = from_millis(end)
                last_end = end
            bar.tf = tf or "1s"
            bar.start = start_time
            bar.end = end_time
            bar.open = number(open_)
            bar.high = number(high)
            bar.low = number(low)
            bar.close = number(close)
            bar.volume = number(volume)
            bar.oi = oi and number(oi)
            bar.flags = flags
            bar.past = past
            bar.contract = contract
            bar.__class__ = Bar
            bars.append(bar)
        return Entries(request, bars), found.start()

    def _scan_quotes(self, text: str, at: int, channel: str) -> tuple[Updates, int]:
        kind = Tick if channel == "tick" else Quote
        number = self._number
        steady_prices = self._steady_prices
        quotes = []
        for found in _QUOTES[channel].finditer(text, at):
            q = QuoteDraft()
            q.symbol, time, last, bid, bid_size, ask, ask_size, volume, oi, avg_price, tail = found.groups()
            steady = None if tail is None else steady_prices(tail)
            if steady is None:
                break
            q.time = cached_time(time)
            q.last = number(last)
            q.bid = bid and number(bid)
            q.bid_size = bid_size and number(bid_size)
            q.ask = ask and number(ask)
            q.ask_size = ask_size and number(ask_size)
            q.volume = volume and number(volume)
            q.oi = oi and number(oi)
            q.avg_price = avg_price and number(avg_price)
            q.open, q.high, q.low, q.prev_close, q.lower_circuit, q.upper_circuit = steady
            q.past = False
            q._clock = self._clock
            q.__class__ = kind
            quotes.append(q)
        return Updates(channel, quotes), found.start()

    def _decode(self, m: Message) -> Decoded:
        match m["t"]:
            case "bar":
                return Entries(m.get("id", 0), [self._bar(m)])
            case "gap":
                return Entries(m.get("id", 0), [self._gap(m)])
            case "quote" | "tick":
                return Updates(m["t"], [self.quote(m, past=False)])
            case "trade":
                return Updates("trade", [self._trade(m)])
            case "book":
                return Updates("book", [self._book(m)])
        return m

    def _known(self, m: Message, key: str) -> N | None:
        return self._number(m[key]) if key in m else None

    def _bar(self, m: Message) -> Bar[N]:
        open_, high, low, close, volume = (self._number(m[key]) for key in "ohlcv")
        return Bar(
            symbol=m["s"],
            tf=m.get("tf", "1s"),
            start=cached_time(m["start"]),
            end=cached_time(m["end"]),
            open=open_,
            high=high,
            low=low,
            close=close,
            volume=volume,
            oi=self._known(m, "oi"),
            flags=tuple(m.get("f", ())),
            past=_is_past(m),
            contract=m.get("contract"),
        )

    def _gap(self, m: Message) -> Gap[N]:
        volume = self._known(m, "v")
        return Gap(
            m["s"], m.get("tf", "1s"), cached_time(m["start"]), cached_time(m["end"]), volume, m["reason"], _is_past(m)
        )

    def quote(self, m: Message, past: bool) -> Quote[N]:
        kind = Tick if m.get("t") == "tick" else Quote
        prices = {key: self._known(m, key) for key in _MOVING + _STEADY}
        quote = kind(symbol=m["s"], time=cached_time(m["ts"]) if "ts" in m else None, past=past, **prices)
        object.__setattr__(quote, "_clock", self._clock)
        return quote

    def chain(self, m: Message) -> Chain[N]:
        chain = chain_of(m, self._number)
        object.__setattr__(chain, "_clock", self._clock)
        return chain

    def _trade(self, m: Message) -> Trade[N]:
        time = cached_time(m["ts"]) if "ts" in m else None
        return Trade(m["s"], time, m["id"], self._number(m["p"]), self._number(m["q"]), m.get("side"))

    def _book(self, m: Message) -> Book[N]:
        number = self._number
        bids, asks = (tuple([(number(price), number(size)) for price, size in m[side]]) for side in ("bids", "asks"))
        return Book(m["s"], cached_time(m["ts"]) if "ts" in m else None, bids, asks, m.get("stale", False))
