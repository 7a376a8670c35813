"""Client of the tickmux market-data gateway.

import tickmux

with tickmux.Client() as client:
    for bar in client.bars("NSE.SBIN-EQ", tf="1m", history=200):
        print(bar.end, bar.close, bar.past)
"""

from ._client import AsyncClient, Client, Matches
from ._events import (
    Bar,
    Book,
    Chain,
    Closed,
    Error,
    Event,
    Gap,
    Lagged,
    Leg,
    Live,
    Quote,
    RejectedError,
    Roll,
    Row,
    Slice,
    Starved,
    Status,
    Tick,
    Timeout,
    Trade,
    Unrecorded,
)
from ._history import BarRange, History
from ._options import Instrument
from ._pandas import dataframe
from ._stream import AsyncStream, Stream

__all__ = [
    "AsyncClient",
    "AsyncStream",
    "Bar",
    "BarRange",
    "Book",
    "Chain",
    "Client",
    "Closed",
    "Error",
    "Event",
    "Gap",
    "History",
    "Instrument",
    "Lagged",
    "Leg",
    "Live",
    "Matches",
    "Quote",
    "RejectedError",
    "Roll",
    "Row",
    "Slice",
    "Starved",
    "Status",
    "Stream",
    "Tick",
    "Timeout",
    "Trade",
    "Unrecorded",
    "dataframe",
]
