"""The WebSocket relay that one would write in Python: it broadcasts each of the publisher's bars.

It has no subscriptions and encodes nothing. `go run .` starts it with a folder for its socket.
"""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from websockets.asyncio.server import ServerConnection, broadcast, serve

readers: set[ServerConnection] = set()


async def welcome(reader: ServerConnection) -> None:
    await reader.recv()  # hello
    await reader.recv()  # sub
    readers.add(reader)
    await reader.send('{"t":"ack"}')
    await reader.wait_closed()
    readers.remove(reader)


async def relay(publisher: asyncio.StreamReader, _: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError):  # the publisher has left
        while True:
            length = int.from_bytes(await publisher.readexactly(4), "big")
            bar = await publisher.readexactly(length)
            broadcast(readers, bar.decode())


async def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # an orderly exit can wait for ever on a reader
    path = Path(sys.argv[1], "publisher")
    await asyncio.start_unix_server(relay, path)
    server = await serve(welcome, "127.0.0.1", 0, compression=None, ping_interval=None)
    port = next(iter(server.sockets)).getsockname()[1]
    print(f'"127.0.0.1:{port}" "{path}"', flush=True)
    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main())
