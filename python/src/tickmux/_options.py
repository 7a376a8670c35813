"""Instruments and option chains. docs/reference/options.md gives the meaning of each figure."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Generic

from ._dates import indian_date
from ._events import Chain, Leg, N, Row
from ._wire import Message, from_millis

KINDS = ("equity", "index", "fund", "bond", "future", "call", "put", "option", "other")


@dataclass(frozen=True, slots=True)
class Instrument(Generic[N]):
    """A symbol as its exchange specifies it. expiry is when a contract stops trading."""

    symbol: str
    kind: str
    root: str | None
    underlying: str | None
    expiry: datetime | None
    strike: N | None
    lot: int | None
    tick: N | None


def instruments_of(answer: Message, number: type[N]) -> list[Instrument[N]]:
    return [
        Instrument(
            symbol=m["symbol"],
            kind=m["kind"],
            root=m.get("root"),
            underlying=m.get("underlying"),
            expiry=from_millis(m["expiry"]) if "expiry" in m else None,
            strike=number(m["strike"]) if "strike" in m else None,
            lot=m.get("lot"),
            tick=number(m["tick"]) if "tick" in m else None,
        )
        for m in answer["instruments"]
    ]


def expiries_of(answer: Message) -> list[datetime]:
    """Give one for each date, the latest, since a day's contracts need not all end at the same time."""
    moments = map(from_millis, sorted({m["expiry"] for m in answer["instruments"] if "expiry" in m}))
    return list({indian_date("expiry", moment): moment for moment in moments}.values())


def chain_of(m: Message, number: type[N]) -> Chain[N]:
    return Chain(
        symbol=m["s"],
        time=from_millis(m["ts"]) if m.get("ts") else None,
        expiry=from_millis(m["expiry"]),
        rows=tuple(
            Row(number(row["strike"]), _leg(row.get("call"), number), _leg(row.get("put"), number)) for row in m["rows"]
        ),
        stale=m.get("stale", False),
        **{key: number(m[key]) if key in m else None for key in ("spot", "forward", "atm")},
    )


def _leg(m: Message | None, number: type[N]) -> Leg[N] | None:
    if m is None:
        return None
    prices: Message = {key: number(m[key]) if key in m else None for key in ("bid", "ask", "last", "volume", "oi")}
    figures: Message = {key: float(m[key]) if key in m else None for key in ("iv", "delta", "gamma", "theta", "vega")}
    return Leg(symbol=m["s"], iv_from=m.get("iv_from"), **prices, **figures)
