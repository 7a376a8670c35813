"""Time a plain loop over scipy's brentq on a chain of 41 strikes. `go run . -run chain` compares it with ours."""

import argparse
import math
import time
import timeit
from collections.abc import Callable

from scipy.optimize import brentq
from scipy.stats import norm

# The chain of BenchmarkChain in internal/india/chain.
FORWARD = 24020.0
STRIKES = range(23000, 25001, 50)
YEARS = 7 / 365
VOLATILITY = 0.2

Distribution = Callable[[float], float]


def erfc_normal(x: float) -> float:
    return math.erfc(-x / math.sqrt(2)) / 2


def price(volatility: float, strike: float, normal: Distribution) -> float:
    """The price of the leg that is out of the money."""
    sign = 1 if strike >= FORWARD else -1
    deviation = volatility * math.sqrt(YEARS)
    d = math.log(FORWARD / strike) / deviation + deviation / 2
    return sign * (FORWARD * normal(sign * d) - strike * normal(sign * (d - deviation)))


def loop_seconds(normal: Distribution) -> float:
    """The CPU time of one IV a strike. tickmux also finds the forward and the greeks."""
    quoted = {strike: price(VOLATILITY, strike, normal) for strike in STRIKES}

    def error(volatility: float, strike: int) -> float:
        return price(volatility, strike, normal) - quoted[strike]

    def solve() -> list[float]:
        return [brentq(error, 0.001, 5, args=(strike,)) for strike in STRIKES]

    assert all(math.isclose(found, VOLATILITY) for found in solve())
    return timeit.timeit(solve, timer=time.process_time, number=5) / 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    for _ in range(parser.parse_args().rounds):
        for name, normal in [("scipy.stats.norm", norm.cdf), ("math.erfc", erfc_normal)]:
            print(f"BenchmarkBrentq/{name} 1 {loop_seconds(normal) * 1e9:.0f} ns/op")


if __name__ == "__main__":
    main()
