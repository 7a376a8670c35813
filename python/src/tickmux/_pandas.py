from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ._events import Bar

if TYPE_CHECKING:
    import pandas


def dataframe(bars: Iterable[Bar[Any]]) -> pandas.DataFrame:
    """Return bars as a DataFrame indexed by their start in UTC, with flags joined by "|". It needs pandas."""
    import pandas

    frame = pandas.DataFrame(
        [(b.start, b.symbol, b.end, b.open, b.high, b.low, b.close, b.volume, b.oi, "|".join(b.flags)) for b in bars],
        columns=["start", "symbol", "end", "open", "high", "low", "close", "volume", "oi", "flags"],
    )
    for column in ("start", "end"):  # an empty frame has no values to tell their type by
        frame[column] = pandas.to_datetime(frame[column], utc=True)
    return frame.set_index("start")
