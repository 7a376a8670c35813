"""Time `tickmux import` beside pandas' read_csv and resample, on the same made-up file.

`go run . -run import` judges its figures. To choose the sizes, run it from the repository's root, on Linux.
"""

import argparse
import io
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

OPEN = 1797997500  # 09:15 on 2026-12-23, Indian time
SESSION_SECONDS = 22_500
HEADER = (
    "ltp,vol_traded_today,last_traded_time,exch_feed_time,bid_size,ask_size,bid_price,ask_price,"
    "last_traded_qty,tot_buy_qty,tot_sell_qty,avg_trade_price,low_price,high_price,lower_ckt,"
    "upper_ckt,open_price,prev_close_price,type,symbol,ch,chp\n"
)

# It runs in a process of its own, for its peak memory, and leaves out the time to start.
PANDAS = """
import sys, time
import pandas as pd
wall, cpu = time.perf_counter(), time.process_time()
ticks = pd.read_csv(sys.argv[1])
ticks.index = pd.to_datetime(ticks["exch_feed_time"], unit="s")
ticks["size"] = ticks.groupby("symbol")["vol_traded_today"].diff()
minutes = ticks.groupby("symbol").resample("1min")
bars = minutes["ltp"].ohlc().assign(volume=minutes["size"].sum())
print(time.perf_counter() - wall, time.process_time() - cpu, int(bars["volume"].loc["NSE:S0-EQ"].sum()))
"""


@dataclass
class Cost:
    """What one run took."""

    wall: float
    cpu: float
    megabytes: float


def write_ticks(path: Path, ticks: int, symbols: int, rate: float) -> None:
    """Write a recording with the FYERS SDK's columns, and `rate` ticks a second of each symbol."""
    if ticks / (symbols * rate) > SESSION_SECONDS:
        sys.exit("so many ticks do not fit a session: add symbols")
    dice = random.Random(1)
    opens = [dice.randrange(2_000, 60_000) * 5 for _ in range(symbols)]  # in paise
    prices, lows, highs = opens.copy(), opens.copy(), opens.copy()
    totals = [1_000] * symbols
    with path.open("w") as out:
        out.write(HEADER)
        for n in range(ticks):
            s = dice.randrange(symbols)
            stamp = OPEN + int(n / (symbols * rate))
            size = 1 + dice.getrandbits(8)
            prices[s] += 5 * dice.randrange(-1, 2)
            lows[s] = min(lows[s], prices[s])
            highs[s] = max(highs[s], prices[s])
            totals[s] += size
            price, first, change = prices[s], opens[s], prices[s] - opens[s]
            out.write(
                f"{price / 100},{totals[s]},{stamp},{stamp},{dice.getrandbits(9)},{dice.getrandbits(9)},"
                f"{(price - 5) / 100},{(price + 5) / 100},{size},{dice.getrandbits(18)},{dice.getrandbits(18)},"
                f"{(price + first) // 2 / 100},{lows[s] / 100},{highs[s] / 100},0,0,{first / 100},{first / 100},"
                f"sf,NSE:S{s}-EQ,{change / 100},{100 * change / first:.4f}\n"
            )


def run(*command: str | Path) -> tuple[Cost, str]:
    """Run a program with none of the user's settings, and return its cost and output."""
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env={"HOME": home})
        assert child.stdout
        output = child.stdout.read()
        _, child.returncode, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - began
        if child.returncode != 0:
            log.seek(0)
            sys.exit(log.read())
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000), output


def with_tickmux(program: Path, ticks: Path) -> tuple[Cost, int]:
    """Return the cost of an import, and the volume of one symbol's minutes."""
    with tempfile.TemporaryDirectory() as data:
        cost, _ = run(program, "import", ticks, "--data-dir", data)
        _, minutes = run(program, "history", "NSE.S0-EQ", "--tf", "1m", "--data-dir", data)
    header, *rows = (line.split(",") for line in io.StringIO(minutes))
    return cost, sum(int(row[header.index("volume")]) for row in rows)


def with_pandas(ticks: Path) -> tuple[Cost, int]:
    """Return the cost of pandas' minutes, and the volume of one symbol's."""
    cost, output = run(sys.executable, "-c", PANDAS, ticks)
    wall, cpu, volume = output.split()
    return Cost(float(wall), float(cpu), cost.megabytes), int(volume)


def report(label: str, cost: Cost) -> None:
    """Print a run as a Go benchmark would."""
    print(f"BenchmarkImport/{label} 1 {cost.wall:.3f} wall-s {cost.cpu:.3f} cpu-s {cost.megabytes:.1f} peak-MB")


def main() -> None:
    """Run the rounds, and then the larger file once."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=1_000_000)
    parser.add_argument("--symbols", type=int, default=250)
    parser.add_argument("--rate", type=float, default=2, help="ticks a second of each symbol")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=int, default=10, help="size of the larger file; 1 for none")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        program, ticks = Path(scratch, "tickmux"), Path(scratch, "ticks.csv")
        subprocess.run(["go", "build", "-o", program, "./cmd/tickmux"], check=True)
        write_ticks(ticks, args.ticks, args.symbols, args.rate)
        for _ in range(args.rounds):
            ours, our_volume = with_tickmux(program, ticks)
            theirs, their_volume = with_pandas(ticks)
            if our_volume != their_volume:
                sys.exit(f"the volumes differ: ours is {our_volume}, and pandas' is {their_volume}")
            report("tickmux", ours)
            report("pandas", theirs)
        if args.scale > 1:
            write_ticks(ticks, args.scale * args.ticks, args.symbols, args.rate)
            report("tickmux_larger", with_tickmux(program, ticks)[0])


if __name__ == "__main__":
    main()
