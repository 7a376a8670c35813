"""Protocol version 1: its limits, its times, and the frames that a client sends."""

from __future__ import annotations

import json
from datetime import datetime, timedelta, timezone
from typing import Any, TypeVar

Message = dict[str, Any]
T = TypeVar("T")

CHANNELS = ("bar", "quote", "tick", "trade", "book", "chain")
TIMEFRAMES = ("1s", "5s", "15s", "30s", "1m", "3m", "5m", "10m", "15m", "30m", "1h", "1d")
MAX_HISTORY = 10_000
MAX_DEPTH = 50
MAX_STRIKES = 250
MAX_ASKED = 1000  # symbols in a request for history or quotes
MAX_FRAME = (16 << 20) - 1
HEADER = 4
SYMBOLS_PER_REQUEST = 4000  # keeps a sub within the gateway's limit on a frame

_FLAG_BITS = ("flat", "polled", "partial", "late", "backfill", "off_session", "unconfirmed")
FLAGS = [tuple(name for i, name in enumerate(_FLAG_BITS) if bits >> i & 1) for bits in range(1 << len(_FLAG_BITS))]

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
MILLISECOND = timedelta(milliseconds=1)


def frame(kind: str, /, **members: Any) -> bytes:
    body = json.dumps({"t": kind, **members}, separators=(",", ":"), ensure_ascii=False).encode(errors="replace")
    return len(body).to_bytes(HEADER, "big") + body


def to_millis(time: datetime) -> int:
    return (time - EPOCH) // MILLISECOND


def from_millis(millis: int | str) -> datetime:
    return EPOCH + MILLISECOND * int(millis)


def chunks(items: list[T], size: int = SYMBOLS_PER_REQUEST) -> list[list[T]]:
    return [items[i : i + size] for i in range(0, len(items), size)]
