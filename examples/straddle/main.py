"""A short straddle on paper: sell the nearest expiry's call and put at the money, and buy them back.

It goes by the chain's time and never the machine's, so a replay of a recorded day makes the same trades.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal

import tickmux

STOP = Decimal("1.25")  # of the premium
TARGET = Decimal("0.5")

Chain = tickmux.Chain[Decimal]


def price(chain: Chain, strike: Decimal | None, side: str) -> Decimal | None:
    """Return the straddle's bid or ask, if both legs have one that can be traded on."""
    for row in chain.rows:
        if row.strike == strike and not chain.stale:
            call: Decimal | None = getattr(row.call, side, None)
            put: Decimal | None = getattr(row.put, side, None)
            return call + put if call and put else None
    return None


def trade(chains: Iterator[Chain], lot: int, hold: timedelta) -> None:
    for entry in chains:
        premium = price(entry, entry.atm, "bid")
        if premium and entry.time:
            break
    else:
        return  # the replay is over
    print(entry.time, "sell", entry.atm, "at", premium)
    for chain in chains:
        cost = price(chain, entry.atm, "ask")
        if cost and chain.time and (not TARGET < cost / premium < STOP or chain.time - entry.time >= hold):
            print(chain.time, "buy", entry.atm, "at", cost, "profit", (premium - cost) * lot)
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("symbol", nargs="?", default="NSE.NIFTY50-INDEX")
    parser.add_argument("--seconds", type=float, default=1800, help="the longest time to hold the position")
    options = parser.parse_args()
    with tickmux.Client(number=Decimal) as client:
        # Naming the date keeps the chain from moving on to the next expiry under the position.
        nearest = client.instruments(options.symbol, kind="call", expiry=1)[0]
        assert nearest.expiry and nearest.lot  # as every option has
        chains = client.chain(options.symbol, expiry=nearest.expiry, strikes=10)
        trade(chains, nearest.lot, timedelta(seconds=options.seconds))


if __name__ == "__main__":
    main()
