"""Client of the tickmux market-data gateway.

import tickmux

with tickmux.Client() as client:
    for bar in client.bars("NSE.SBIN-EQ", tf="1m", history=200):
        print(bar.end, bar.close, bar.past)
"""

from ._client import AsyncClient, Client
from ._events import Bar, Book, Error, Event, Gap, Lagged, Live, Quote, RejectedError, Status, Tick, Trade
from ._pandas import dataframe

__all__ = [
    "AsyncClient",
    "Bar",
    "Book",
    "Client",
    "Error",
    "Event",
    "Gap",
    "Lagged",
    "Live",
    "Quote",
    "RejectedError",
    "Status",
    "Tick",
    "Trade",
    "dataframe",
]
