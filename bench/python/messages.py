"""What the readers are sent: a seeded random walk, laid out as the gateway writes it."""

from __future__ import annotations

import json
import random
import struct
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

SYMBOLS = [f"NSE.STOCK{n}-EQ" for n in range(500)]
OPEN = 1_797_997_500_000  # 09:15 in India
COLUMN_ROWS = 4096


def encode(**members: Any) -> bytes:
    return json.dumps(members, separators=(",", ":")).encode()


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(4, "big") + message


def rupees(ticks: int) -> float:
    return ticks // 20 if ticks % 20 == 0 else round(ticks / 20, 2)


def bars(count: int, symbols: list[str], seconds: int, **extra: Any) -> Iterator[bytes]:
    dice = random.Random(1)
    prices = [dice.randrange(2_000, 60_000) for _ in symbols]
    tf = {"tf": "1m"} if seconds == 60 else {}
    for n in range(count):
        interval, i = divmod(n, len(symbols))
        start = OPEN + 1000 * seconds * interval
        first = prices[i]
        prices[i] += dice.randint(-5, 5)
        high = max(first, prices[i]) + dice.randrange(3)
        low = min(first, prices[i]) - dice.randrange(3)
        span = {"start": start, "end": start + 1000 * seconds}
        ohlc = dict(zip("ohlc", map(rupees, (first, high, low, prices[i])), strict=True))
        yield encode(t="bar", s=symbols[i], **tf, **span, **ohlc, v=dice.randrange(1, 9000), **extra)


def columns(sent: list[bytes]) -> Iterator[bytes]:
    """Pack one series' bars, for a client that asks for that."""
    for at in range(0, len(sent), COLUMN_ROWS):
        run = list(map(json.loads, sent[at : at + COLUMN_ROWS]))
        fields = {"start": column([bar["start"] for bar in run], 0), "length": {"data": "", "base": 60_000}}
        fields |= {key: column([round(100 * bar[key]) for bar in run], 2) for key in "ohlcv"}
        first = run[0]
        yield encode(t="columns", id=first["id"], s=first["s"], tf=first["tf"], n=len(run), **fields, f={"data": ""})


def column(numbers: list[int], places: int) -> dict[str, Any]:
    base = min(numbers)
    code = "H" if max(numbers) - base < 1 << 16 else "I"
    data = struct.pack(f"<{len(numbers)}{code}", *(number - base for number in numbers))
    return {"data": b64encode(data).decode(), "base": base, "places": places}


def ticks(count: int) -> Iterator[bytes]:
    """Each symbol ticks twice a second, with every field that a broker sends for a stock."""
    dice = random.Random(1)
    opens = [dice.randrange(2_000, 60_000) for _ in SYMBOLS]
    prices = opens.copy()
    highs = [price + dice.randrange(40) for price in opens]  # the day has a range already, which a few ticks widen
    lows = [price - dice.randrange(40) for price in opens]
    volumes = [dice.randrange(10**6) for _ in SYMBOLS]
    for n in range(count):
        turn, i = divmod(n, len(SYMBOLS))
        prices[i] += dice.randint(-2, 2)
        highs[i] = max(highs[i], prices[i])
        lows[i] = min(lows[i], prices[i])
        volumes[i] += dice.randrange(500)
        yield encode(
            t="tick",
            s=SYMBOLS[i],
            ts=OPEN + turn // 2 * 1000,
            age=dice.randrange(1000),
            last=rupees(prices[i]),
            bid=rupees(prices[i] - 1),
            bid_size=dice.randrange(1, 2000),
            ask=rupees(prices[i] + 1),
            ask_size=dice.randrange(1, 2000),
            volume=volumes[i],
            avg_price=round((opens[i] + prices[i]) / 40, 2),
            open=rupees(opens[i]),
            high=rupees(highs[i]),
            low=rupees(lows[i]),
            prev_close=rupees(opens[i] - 30),
            lower_circuit=rupees(opens[i] * 9 // 10),
            upper_circuit=rupees(opens[i] * 11 // 10),
        )
