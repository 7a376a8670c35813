from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from ._events import Bar

if TYPE_CHECKING:
    import pandas

_UTC_EXCHANGES = ("GEMINI.",)  # all the others are in India


def dataframe(bars: Iterable[Bar[Any]]) -> pandas.DataFrame:
    """Return bars as a DataFrame indexed by their start in the exchange's time. It needs pandas.

    Flags are joined by "|". Bars of several timeframes get a column tf. Those of India and Gemini
    together are in India's time, in which each daily bar still has its own date.
    """
    import numpy
    import pandas

    rows = list(bars)
    symbols = [bar.symbol for bar in rows]
    zone = "UTC" if all(symbol.startswith(_UTC_EXCHANGES) for symbol in set(symbols)) else "Asia/Kolkata"

    def times(values: list[datetime]) -> pandas.DatetimeIndex:
        return pandas.DatetimeIndex(values, tz="UTC").tz_convert(zone)

    # Told the type, numpy need not look at each value twice.
    number = object if rows and isinstance(rows[0].close, Decimal) else float
    columns = {
        "symbol": symbols,
        "end": times([bar.end for bar in rows]),
        "open": numpy.array([bar.open for bar in rows], number),
        "high": numpy.array([bar.high for bar in rows], number),
        "low": numpy.array([bar.low for bar in rows], number),
        "close": numpy.array([bar.close for bar in rows], number),
        "volume": numpy.array([bar.volume for bar in rows], number),
        "oi": [bar.oi for bar in rows],
        "flags": ["|".join(bar.flags) if bar.flags else "" for bar in rows],
    }
    timeframes = [bar.tf for bar in rows]
    if len(set(timeframes)) > 1:
        columns["tf"] = timeframes
    return pandas.DataFrame(columns, index=times([bar.start for bar in rows]).rename("start"))
