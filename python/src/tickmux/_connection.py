"""The thread that owns the socket and the Session, so that heartbeats go on whatever the program does."""

from __future__ import annotations

import os
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from ._events import Error
from ._feed import Feed
from ._session import Disconnect, Session

READ_BYTES = 64 << 10
WAKE_BYTES = 256
RUNTIME_FOLDERS = "/run/user"
CLOSED = "the client is closed"
LONGEST_WAIT = 3600.0  # seconds; poll takes no infinite float

Job = Callable[[Session, float], object]  # is given the time too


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
        self._path = path
        self._session = session
        self._socket: socket.socket | None = None
        self._unsent = bytearray()
        self._dial_at = 0.0
        self._jobs: deque[Job] = deque()
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._stopping = False
        self.thread = threading.Thread(target=self._run, name="tickmux", daemon=True)
        self.thread.start()

    def __del__(self) -> None:
        self._woken.close()  # not before, since any thread may be waking it
        self._waker.close()

    def post(self, job: Job) -> None:
        """Have the thread run job, unless it has stopped.

        It takes no lock, since a signal handler or the garbage collector may call it at any point.
        """
        self._jobs.append(job)
        self._wake()

    def post_wait(self, feed: Feed, reader: object, wake: Callable[[], object], first: bool) -> None:
        """Have wake called once a stream has something in its buffer.

        Data wakes the thread anyway, so it is disturbed only if it has to act before any comes.
        """
        self._jobs.append(lambda session, now: session.wait(feed, reader, wake, now))
        if first or feed.buffer or feed.ended or feed.parked or self._session.waits_for_loops:
            self._wake()
        self.check_open()

    def check_open(self) -> None:
        """Raise Error if it may be too late for the jobs that have been posted."""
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
                self._turn()
        except BaseException as error:
            why = Error(f"the client's thread failed: {error!r}", code="failed")
            raise
        finally:
            self.stop()
            self._run_jobs()
            self._session.close(str(why), why.code)
            self._hang_up()

    def _turn(self) -> None:
        session = self._session
        try:
            if self._socket is None and time.monotonic() >= self._dial_at:
                self._dial()
            self._run_jobs()
            look_at = session.publish(time.monotonic())
            while self._jobs:  # a loop may have found its buffer empty just before that filled it
                self._run_jobs()
                look_at = session.publish(time.monotonic())
            send_at = self._send()
            session.wake_loops()
            self._wait_and_read(min(look_at, send_at))
        except Disconnect as why:
            self._hang_up()
            now = time.monotonic()
            self._dial_at = now + session.disconnected(str(why), why.code, now)

    def _run_jobs(self) -> None:
        while self._jobs:
            self._jobs.popleft()(self._session, time.monotonic())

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
        reading = 0 if self._session.paused else select.POLLIN
        wanted = reading | (select.POLLOUT if self._unsent else 0)
        poller = select.poll()
        poller.register(self._woken, select.POLLIN)
        if self._socket is not None and wanted:
            poller.register(self._socket, wanted)
        seconds = min(max(until - time.monotonic(), 0), LONGEST_WAIT)
        for descriptor, events in poller.poll(1000 * seconds):
            if descriptor == self._woken.fileno():
                self._woken.recv(WAKE_BYTES)
            elif self._socket is not None and reading and events != select.POLLOUT:
                self._session.receive(_read(self._socket), time.monotonic())


def _read(sock: socket.socket) -> bytes:
    try:
        data = sock.recv(READ_BYTES)
    except OSError as error:
        raise Disconnect(f"reading from the gateway: {error}", code="disconnected") from error
    if not data:
        raise Disconnect("the gateway closed the connection", code="disconnected")
    return data
