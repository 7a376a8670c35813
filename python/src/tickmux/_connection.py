"""The thread that owns the socket and the Session, so that heartbeats go on whatever the program does."""

from __future__ import annotations

import os
import selectors
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from math import inf

from ._events import Error
from ._session import Disconnect, Session

READ_BYTES = 64 << 10
RUNTIME_FOLDERS = "/run/user"
CLOSED = "the client is closed"


def default_socket() -> str:
    if path := os.environ.get("TICKMUX_SOCKET"):
        return path
    if folder := os.environ.get("XDG_RUNTIME_DIR"):
        return os.path.join(folder, "tickmux", "md.sock")
    folder = os.path.join(RUNTIME_FOLDERS, str(os.getuid()))  # under cron, which does not set that variable
    if os.path.isdir(folder):
        return os.path.join(folder, "tickmux", "md.sock")
    return os.path.join(os.environ.get("TMPDIR") or "/tmp", f"tickmux-{os.getuid()}", "md.sock")


class Connection:
    def __init__(self, path: str, session: Session) -> None:
        self._path, self._session = path, session
        self._socket: socket.socket | None = None
        self._unsent = bytearray()
        self._dial_at = 0.0
        self._jobs: deque[Callable[[Session], None]] = deque()
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._stopping = False
        self.thread = threading.Thread(target=self._run, name="tickmux", daemon=True)
        self.thread.start()

    def __del__(self) -> None:
        self._woken.close()  # not before, since any thread may be waking it
        self._waker.close()

    def post(self, job: Callable[[Session], None]) -> None:
        """Have the thread run job, or raise Error if it may be too late.

        It takes no lock, since a signal handler or the garbage collector may call it at any point.
        """
        self._jobs.append(job)
        self._wake()
        if self._stopping:
            raise Error(CLOSED, code="closed")

    def stop(self) -> None:
        self._stopping = True
        self._wake()

    def _wake(self) -> None:
        with suppress(BlockingIOError):  # it has wake-ups enough
            self._waker.send(b"!")

    def _run(self) -> None:
        why = Error(CLOSED, code="closed")
        try:
            while not self._stopping:
                self._step()
        except BaseException as error:
            why = Error(f"the client's thread failed: {error!r}", code="failed")
            raise
        finally:
            self.stop()
            self._run_jobs()
            self._session.close(str(why), why.code)
            self._notify()
            self._hang_up()

    def _step(self) -> None:
        session = self._session
        self._run_jobs()
        try:
            if self._socket is None and time.monotonic() >= self._dial_at:
                self._dial()
            wake_at = min(session.pace(time.monotonic()), self._send())
            self._notify()
            self._wait_and_read(wake_at)
        except Disconnect as why:
            self._hang_up()
            self._dial_at = time.monotonic() + session.disconnected(str(why), why.code)

    def _run_jobs(self) -> None:
        while self._jobs:
            self._jobs.popleft()(self._session)

    def _notify(self) -> None:
        for stream in self._session.streams:
            if stream.buffer:
                stream.notify()

    def _dial(self) -> None:
        try:
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.setblocking(False)
            self._socket.connect(self._path)
        except OSError as error:
            why = f"no gateway answers at {self._path}; is `tickmux serve` running? ({error})"
            raise Disconnect(why, code="unreachable") from error
        self._unsent = bytearray(self._session.connected(time.monotonic()))

    def _hang_up(self) -> None:
        if self._socket is not None:
            self._socket.close()
            self._socket = None

    def _send(self) -> float:
        """Send what is due, and return when there will be more to do."""
        if self._socket is None:
            return self._dial_at
        frames, next_at = self._session.outgoing(time.monotonic())
        self._unsent += frames
        try:
            if self._unsent:
                del self._unsent[: self._socket.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # there may be data and a bye still to read
        return next_at

    def _wait_and_read(self, until: float) -> None:
        reading = 0 if self._session.paused else selectors.EVENT_READ
        wanted = reading | (selectors.EVENT_WRITE if self._unsent else 0)
        with selectors.PollSelector() as selector:
            selector.register(self._woken, selectors.EVENT_READ)
            if self._socket is not None and wanted:
                selector.register(self._socket, wanted)
            ready = selector.select(None if until == inf else until - time.monotonic())
        for key, events in ready:
            if key.fileobj is self._woken:
                self._woken.recv(READ_BYTES)
            elif self._socket is not None and events & reading:
                self._session.receive(_read(self._socket), time.monotonic())


def _read(sock: socket.socket) -> bytes:
    try:
        data = sock.recv(READ_BYTES)
    except OSError as error:
        raise Disconnect(f"reading from the gateway: {error}", code="disconnected") from error
    if not data:
        raise Disconnect("the gateway closed the connection", code="disconnected")
    return data
