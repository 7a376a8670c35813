"""Measure the Python client's CPU time beside its first release's and redis-py's, and print a Markdown table.

It needs git, Go, pandas, pyarrow, msgspec, redis-py and redis-server. Each reader is a process of its own, is sent the
same messages, by Redis or by a stand-in for the gateway that has them ready, and keeps each symbol's price.
The last rows are year.py's, and go by the clock.
"""

from __future__ import annotations

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import product
from pathlib import Path

import messages
import msgspec
import redis
import year
from messages import encode, framed

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FIRST_RELEASE = "486afd2"
HISTORY = 10_000

# The workload, the contender, and how many times our CPU time it should take.
TARGETS = [
    ("bar", "baseline", 4),
    ("tick", "baseline", 4),
    ("history", "baseline", 5),
    ("bar", "redis-py", 3),
    ("tick", "redis-py", 3),
]
TITLES = {"bar": "Bars of 500 symbols", "tick": "Ticks of 500 symbols", "history": "10,000 bars to a DataFrame"}
YEAR_TITLE = "A year of minutes to a DataFrame, through the gateway, in bars a second"
YEAR_TARGET = 1 / 5


def measure(contender: str, workload: str, path: str, count: int, source: Path, serve: Callable[[], None]) -> float:
    command = [sys.executable, "-B", str(HERE / "reader.py"), contender, workload, path, str(count)]
    paths = os.pathsep.join([str(source), *sys.path])
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": paths}, stdout=subprocess.PIPE) as reader:
        serve()
        return float(reader.communicate()[0])


def from_gateway(contender: str, workload: str, sent: list[bytes], source: Path, scratch: Path) -> float:
    path = scratch / "md.sock"
    path.unlink(missing_ok=True)

    def serve() -> None:
        with listener.accept()[0] as conn, conn.makefile("rb") as requests:
            conn.sendall(framed(encode(t="welcome", v=1)))
            sub = {"t": None}
            while sub["t"] not in ("sub", "history"):
                sub = json.loads(requests.read(int.from_bytes(requests.read(4), "big")))
            if sub["t"] == "history":
                answer = [*messages.columns(sent), encode(t="history", id=sub["id"])]
            else:
                ack = encode(t="ack", id=sub["id"], at=messages.OPEN, symbols=sub["symbols"])
                snapshot = encode(t="snapshot", id=sub["id"], quotes=[], bars=[])
                answer = [ack, snapshot, *sent, encode(t="live", id=sub["id"])]
            conn.sendall(b"".join(map(framed, answer)))
            requests.read()  # until the reader hangs up

    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        listener.settimeout(120)
        return measure(contender, workload, str(path), len(sent), source, serve)


def from_redis(workload: str, sent: list[bytes], scratch: Path) -> float:
    path = scratch / "redis.sock"
    path.unlink(missing_ok=True)
    options = ["--port", "0", "--unixsocket", str(path), "--save", "", "--client-output-buffer-limit", "pubsub 0 0 0"]

    def serve() -> None:
        publisher = redis.Redis(unix_socket_path=str(path))
        wait_for(lambda: publisher.pubsub_channels())
        pipeline = publisher.pipeline(transaction=False)
        for message in sent:
            pipeline.publish("market", message)
        pipeline.execute()

    with subprocess.Popen(["redis-server", *options], cwd=scratch, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(path.exists)
            return measure("redis-py", workload, str(path), len(sent), scratch, serve)
        finally:
            server.terminate()


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("Redis or its reader did not start")
        time.sleep(0.01)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200_000, help="in each run of bars or ticks")
    parser.add_argument("--days", type=int, default=250, help="that a year has")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--baseline", default=FIRST_RELEASE, help="the commit to compare with")
    options = parser.parse_args()
    workloads = {
        "bar": list(messages.bars(options.events, messages.SYMBOLS, 1)),
        "tick": list(messages.ticks(options.events)),
        "history": list(messages.bars(HISTORY, messages.SYMBOLS[:1], 60, id=1)),
    }
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        archive = subprocess.check_output(["git", "archive", options.baseline, "python/src"], cwd=ROOT)
        subprocess.run(["tar", "-x"], cwd=scratch, input=archive, check=True)
        for _ in range(options.rounds):
            for workload, sent in workloads.items():
                for contender, root in ("tickmux", ROOT), ("tickmux[fast]", ROOT), ("baseline", scratch):
                    took = from_gateway(contender, workload, sent, root / "python/src", scratch)
                    seconds[workload, contender].append(took)
                if workload != "history":
                    seconds[workload, "redis-py"].append(from_redis(workload, sent, scratch))
        yearly = year.measure(ROOT, scratch, options.days, options.rounds)

    parser_name = "hiredis" if redis.utils.HIREDIS_AVAILABLE else "its own parser"
    versions = f"Python {sys.version.split()[0]}, msgspec {msgspec.__version__}, redis-py {redis.__version__}"
    print(f"{versions} with {parser_name}. Events a CPU second, as medians of the rounds.\n")
    print("| Workload | Ours | | Theirs | | Ratio | Target | |\n|---|---|---|---|---|---|---|---|")
    for (workload, other, target), one in product(TARGETS, ("tickmux", "tickmux[fast]")):
        ours, theirs = (len(workloads[workload]) / statistics.median(seconds[workload, name]) for name in (one, other))
        print_row(TITLES[workload], one, ours, options.baseline if other == "baseline" else other, theirs, target)
    for one, other in (year.FIRST, year.ONE_FILE), (year.AGAIN, year.ONE_FILE), (year.FIRST, year.STORE):
        print_row(YEAR_TITLE, one, yearly[one], other, yearly[other], YEAR_TARGET)


def print_row(title: str, one: str, ours: float, other: str, theirs: float, target: float) -> None:
    verdict = "met" if ours >= target * theirs else "**missed**"
    print(f"| {title} | {one} | {ours:,.0f} | {other} | {theirs:,.0f} | {ours / theirs:.2f} | {target} | {verdict} |")


if __name__ == "__main__":
    main()
