"""A year of one symbol's minutes into a DataFrame: from the real gateway, from one Parquet file, and from the
store's own files, which are one a day.

The minutes are imported and served by `tickmux replay`, which answers as `serve` does and dials no venue. Each round
starts a new one, and times its first request and then a second. The gateway keeps no result, only the files' footers.
Usage, as the measured process: year.py FOLDER LAST_DAY ROUNDS
"""

from __future__ import annotations

import json
import logging
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy
import pandas

SYMBOL = "NSE.SBIN-EQ"
FIRST_DAY = "2026-01-01"
SESSION_MINUTES = 375
FIRST = "tickmux, first request"
AGAIN = "tickmux, asked again"
ONE_FILE = "read_parquet, one file"
STORE = "read_parquet, the store"


def candles(days: int) -> pandas.DataFrame:
    opens = pandas.bdate_range(FIRST_DAY, periods=days) + pandas.Timedelta(hours=9, minutes=15)
    times = (opens.to_numpy()[:, None] + numpy.arange(SESSION_MINUTES) * numpy.timedelta64(1, "m")).ravel()
    dice = numpy.random.default_rng(1)
    close = 16_000 + dice.integers(-5, 6, len(times)).cumsum()
    open_ = close + dice.integers(-5, 6, len(times))
    ticks = {
        "open": open_,
        "high": numpy.maximum(open_, close) + 1,
        "low": numpy.minimum(open_, close) - 1,
        "close": close,
    }
    prices = {name: values / 20 for name, values in ticks.items()}
    return pandas.DataFrame({"time": times, **prices, "volume": dice.integers(1, 90_000, len(times))})


def home(folder: Path | str) -> dict[str, str]:
    return {"HOME": str(folder), "TICKMUX_DATA_DIR": f"{folder}/data"}


def measure(root: Path, scratch: Path, days: int, rounds: int) -> dict[str, float]:
    """Return the rows a second of each way, by the clock, since two processes share the work."""
    binary = str(scratch / "tickmux")
    subprocess.run(["go", "build", "-o", binary, "./cmd/tickmux"], cwd=root, check=True)
    rows = candles(days + 1)  # the replay waits at the start of the last day
    rows.to_csv(scratch / "year.csv", index=False)
    imported = [binary, "import", f"{scratch}/year.csv", "--symbol", SYMBOL, "--tf", "1m"]
    subprocess.run(imported, env=home(scratch), check=True, capture_output=True)
    reader = [sys.executable, "-B", __file__, str(scratch), str(rows.time.iloc[-1].date()), str(rounds)]
    seconds = json.loads(subprocess.check_output(reader, env=os.environ | {"PYTHONPATH": str(root / "python/src")}))
    count = days * SESSION_MINUTES
    assert seconds.pop("rows") == count
    return {name: count / took for name, took in seconds.items()}


def timed(read: Callable[[], pandas.DataFrame]) -> float:
    began = time.perf_counter()
    read()
    return time.perf_counter() - began


@contextmanager
def new_gateway(folder: str, last_day: str) -> Iterator[Callable[[], pandas.DataFrame]]:
    """Yield a function that asks it for the year."""
    import tickmux

    path = folder + "/replay.sock"
    command = [folder + "/tickmux", "replay", "--from", last_day, "--socket", path]
    with subprocess.Popen(command, env=home(folder), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as gateway:
        try:
            assert gateway.stdout
            gateway.stdout.readline()  # it is listening
            with tickmux.Client(path) as client:
                yield lambda: tickmux.dataframe(client.history(SYMBOL, start=FIRST_DAY, tf="1m"))
        finally:
            gateway.terminate()


def main(folder: str, last_day: str, rounds: str) -> None:
    logging.disable()  # of the gaps on weekends that had a session
    file = folder + "/year.parquet"
    stored = folder + "/data/timeframes/provider=fyers_import"
    with new_gateway(folder, last_day) as ask:
        frame = ask()
    frame.to_parquet(file)
    pandas.testing.assert_frame_equal(pandas.read_parquet(file), frame)
    times: dict[str, list[float]] = {FIRST: [], AGAIN: [], ONE_FILE: [], STORE: []}
    for _ in range(int(rounds)):
        with new_gateway(folder, last_day) as ask:
            times[FIRST].append(timed(ask))
            times[AGAIN].append(timed(ask))
        times[ONE_FILE].append(timed(lambda: pandas.read_parquet(file)))
        times[STORE].append(timed(lambda: pandas.read_parquet(stored, filters=[("timeframe", "=", "1m")])))
    seconds = {name: statistics.median(taken) for name, taken in times.items()}
    print(json.dumps(seconds | {"rows": len(frame)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
