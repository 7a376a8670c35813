"""Protocol version 1: frames, and the values inside them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from typing import Any, Generic

from ._events import Bar, Book, Gap, N, Quote, Tick, Trade

Message = dict[str, Any]

CHANNELS = frozenset(("bar", "quote", "tick", "trade", "book"))
TIMEFRAMES = {
    f"{count}{unit}": count * seconds
    for unit, seconds, counts in (
        ("s", 1, (1, 5, 15, 30)),
        ("m", 60, (1, 3, 5, 10, 15, 30)),
        ("h", 3600, (1,)),
        ("d", 86400, (1,)),
    )
    for count in counts
}
MAX_HISTORY = 10_000
MAX_DEPTH = 50
MAX_FRAME = (16 << 20) - 1

_HEADER = 4
_SENDABLE = re.compile(r"[^\ud800-\udfff]{0,100}")  # UTF-8 has no lone surrogates
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MILLISECOND = timedelta(milliseconds=1)
_QUOTE_KEYS = ("last", "bid", "bid_size", "ask", "ask_size", "volume", "oi", "open", "high", "low", "prev_close")


def frame(kind: str, **members: Any) -> bytes:
    body = json.dumps({"t": kind, **members}, separators=(",", ":"), ensure_ascii=False).encode(errors="replace")
    return len(body).to_bytes(_HEADER, "big") + body


def canonical(symbol: str) -> str:
    """Spell a symbol as the gateway answers. It is left to reject any that is fit to be sent."""
    if not isinstance(symbol, str) or not _SENDABLE.fullmatch(symbol.strip()):
        raise ValueError(f"{symbol!r:.60} is not a symbol: write up to 100 ASCII characters, such as 'NSE.SBIN-EQ'")
    return re.sub("[.:]", ".", symbol.strip().upper(), count=1)


def to_millis(time: datetime) -> int:
    if not isinstance(time, datetime):
        raise ValueError(f"{time!r} is not a datetime: pass the end of a bar")
    if time.utcoffset() is None:
        raise ValueError(f"{time} has no time zone: pass the end of a bar, or set tzinfo")
    return (time - _EPOCH) // _MILLISECOND


def from_millis(millis: int) -> datetime:
    return _EPOCH + millis * _MILLISECOND


def _stamp(m: Message) -> datetime | None:
    return from_millis(m["ts"]) if "ts" in m else None


def _is_past(m: Message) -> bool:
    return "id" in m or bool(m.get("past"))


class Decoder(Generic[N]):
    """Turns bytes into messages, and messages into events whose prices and sizes have one type."""

    def __init__(self, number: type[N]) -> None:
        self._number: type[N] = number
        self._parse = json.JSONDecoder(parse_float=number).decode
        self._pending = bytearray()

    def reset(self) -> None:
        self._pending.clear()

    def messages(self, data: bytes) -> Iterator[Message]:
        """Yield each message that data completes. Raise ValueError at a malformed frame."""
        pending = self._pending
        pending += data
        while len(pending) >= _HEADER:
            size = int.from_bytes(pending[:_HEADER], "big")
            if size > MAX_FRAME:
                raise ValueError(f"a frame of {size} bytes is over the limit")
            if len(pending) < _HEADER + size:
                return
            text = pending[_HEADER : _HEADER + size].decode()
            del pending[: _HEADER + size]
            yield self._parse(text)

    def _optional(self, m: Message, key: str) -> N | None:
        return self._number(m[key]) if key in m else None

    def bar(self, m: Message) -> Bar[N]:
        n = self._number
        return Bar(
            m["s"],
            m.get("tf", "1s"),
            from_millis(m["start"]),
            from_millis(m["end"]),
            n(m["o"]),
            n(m["h"]),
            n(m["l"]),
            n(m["c"]),
            n(m["v"]),
            self._optional(m, "oi"),
            tuple(m.get("f", ())),
            _is_past(m),
        )

    def gap(self, m: Message) -> Gap[N]:
        start, end = from_millis(m["start"]), from_millis(m["end"])
        return Gap(m["s"], m.get("tf", "1s"), start, end, self._optional(m, "v"), m["reason"], _is_past(m))

    def quote(self, m: Message, past: bool = False) -> Quote[N]:
        kind = Tick if m.get("t") == "tick" else Quote
        return kind(symbol=m["s"], time=_stamp(m), past=past, **{key: self._optional(m, key) for key in _QUOTE_KEYS})

    def trade(self, m: Message) -> Trade[N]:
        return Trade(m["s"], _stamp(m), m["id"], self._number(m["p"]), self._number(m["q"]), m.get("side"))

    def book(self, m: Message, depth: int) -> Book[N]:
        n = self._number
        bids, asks = (tuple((n(price), n(size)) for price, size in m[side][:depth]) for side in ("bids", "asks"))
        return Book(m["s"], _stamp(m), bids, asks, m.get("stale", False))
