"""Client of the tickmux market-data gateway.

import tickmux

with tickmux.Client() as client:
    for bar in client.bars("NSE.SBIN-EQ", tf="1m", history=200):
        print(bar.end, bar.close, bar.past)
"""

from ._client import AsyncClient, Client
from ._events import (
    Bar,
    Book,
    Closed,
    Error,
    Event,
    Gap,
    Lagged,
    Live,
    Quote,
    RejectedError,
    Slice,
    Starved,
    Status,
    Tick,
    Timeout,
    Trade,
    Unrecorded,
)
from ._pandas import dataframe
from ._stream import AsyncStream, Stream

__all__ = [
    "AsyncClient",
    "AsyncStream",
    "Bar",
    "Book",
    "Client",
    "Closed",
    "Error",
    "Event",
    "Gap",
    "Lagged",
    "Live",
    "Quote",
    "RejectedError",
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
