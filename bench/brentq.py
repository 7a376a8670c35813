"""Times a chain of 41 strikes in tickmux, and in a plain loop over scipy's brentq.

Run it from anywhere with a Python that has scipy. It fails unless tickmux takes under
1/50 of the time of the loop as it is usually written, with scipy.stats.norm.
"""

import math
import re
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

from scipy.optimize import brentq
from scipy.stats import norm

# The chain of BenchmarkChain in internal/india/chain.
FORWARD = 24020.0
STRIKES = range(23000, 25001, 50)
YEARS = 7 / 365
VOLATILITY = 0.2

TARGET = 50
ROUNDS = 5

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
    return min(timeit.repeat(solve, timer=time.process_time, repeat=ROUNDS, number=5)) / 5


def tickmux_seconds() -> float:
    command = f"go test ./internal/india/chain -run=^$ -bench=Chain -benchtime=200ms -count={ROUNDS}".split()
    output = subprocess.check_output(command, cwd=Path(__file__).resolve().parent.parent, text=True)
    return min(float(ns) for ns in re.findall(r"([\d.]+) ns/op", output)) / 1e9


def main() -> None:
    ours = tickmux_seconds()
    usual = loop_seconds(norm.cdf)
    tuned = loop_seconds(erfc_normal)
    print("| 41 strikes | Microseconds | Times tickmux's |\n|---|---|---|")
    for name, seconds in [("tickmux", ours), ("brentq with scipy.stats.norm", usual), ("brentq with math.erfc", tuned)]:
        print(f"| {name} | {seconds * 1e6:,.0f} | {seconds / ours:,.0f} |")
    if usual / ours < TARGET:
        sys.exit(f"tickmux is not {TARGET} times as fast")


if __name__ == "__main__":
    main()
