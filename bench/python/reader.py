"""One measured run, in a process of its own. It prints the CPU seconds of all its threads.

Usage: reader.py CONTENDER WORKLOAD SOCKET COUNT
"""

from __future__ import annotations

import json
import sys
import time
from datetime import datetime, timezone

from messages import SYMBOLS


def read_tickmux(workload: str, path: str, count: int) -> float:
    import tickmux

    with tickmux.Client(path) as client:
        if workload == "history":
            now = datetime.now(timezone.utc)
            tickmux.dataframe([tickmux.Bar(SYMBOLS[0], "1m", now, now, 1, 1, 1, 1, 1, None, (), True)])  # loads pandas
            began = time.process_time()
            frame = tickmux.dataframe(client.history(SYMBOLS[0], count, tf="1m"))
            assert len(frame) == count
            return time.process_time() - began
        kind = tickmux.Bar if workload == "bar" else tickmux.Tick
        field = "close" if workload == "bar" else "last"
        prices = {}
        began = time.process_time()
        for event in client.stream(SYMBOLS, workload):
            if isinstance(event, kind):
                prices[event.symbol] = getattr(event, field)
                count -= 1
                if count == 0:
                    break
            elif isinstance(event, tickmux.Lagged):
                sys.exit("the reader fell behind")
        return time.process_time() - began


def read_redis(workload: str, path: str, count: int) -> float:
    import redis

    subscriber = redis.Redis(unix_socket_path=path).pubsub(ignore_subscribe_messages=True)  # type: ignore[no-untyped-call]
    field = "c" if workload == "bar" else "last"
    prices = {}
    began = time.process_time()
    subscriber.subscribe("market")
    for message in subscriber.listen():
        event = json.loads(message["data"])
        prices[event["s"]] = event[field]
        count -= 1
        if count == 0:
            break
    return time.process_time() - began


if __name__ == "__main__":
    contender, workload, path, count = sys.argv[1:]
    if contender == "tickmux":
        sys.modules["msgspec"] = None  # type: ignore[assignment]  # as if it were not installed
    print((read_redis if contender == "redis-py" else read_tickmux)(workload, path, int(count)))
