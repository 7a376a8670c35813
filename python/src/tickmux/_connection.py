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
from ._feed import FLOWING, Feed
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
        self._process = os.getpid()
        self._session = session
        self._socket: socket.socket | None = None
        self._unsent = bytearray()
        self._dial_at = 0.0
        self._jobs: deque[Job] = deque()
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._stopping = False
        self._lock = threading.Lock()  # guards the session against take_step
        self._stepping: set[int] = set()  # the threads that are in take_step
        self._thread = threading.Thread(target=self._run, name="tickmux", daemon=True)
        self._thread.start()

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
        if first or feed.buffer or feed.state is not FLOWING or self._session.paused or self._session.replaying:
            self._wake()
        self.check_open()

    def take_step(self, feed: Feed) -> bool:
        """Move a replay on in the loop's own thread if that is all there is to do, and report whether it did.

        Handing each step over to the connection's thread and back would cost several times as much.
        """
        if not self._session.replaying:
            return False
        try:
            self._stepping.add(threading.get_ident())
            with self._lock:
                return not self._jobs and not self._stopping and self._session.step_alone(feed, time.monotonic())
        finally:
            self._stepping.discard(threading.get_ident())

    def check_open(self) -> None:
        """Raise Error if it may be too late for the jobs that have been posted."""
        if self._stopping:
            raise Error(CLOSED, code="closed")
        if os.getpid() != self._process:  # fork does not copy the thread
            raise Error("this client belongs to the parent process: make a new one after fork", code="closed")

    def stop(self) -> None:
        self._stopping = True
        self._wake()

    def close(self) -> None:
        self.stop()
        if threading.get_ident() not in self._stepping:  # else this is a signal handler, and the thread waits for us
            self._thread.join()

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
            with self._lock:
                self._run_jobs()
                self._session.close(str(why), why.code)
            self._hang_up()

    def _turn(self) -> None:
        try:
            with self._lock:
                until = self._do_what_is_due()
            readable = self._wait(until)
            if readable:
                with self._lock:
                    self._session.receive(_read(readable), time.monotonic())
        except Disconnect as why:
            self._hang_up()
            now = time.monotonic()
            with self._lock:
                self._dial_at = now + self._session.disconnected(str(why), why.code, now)

    def _do_what_is_due(self) -> float:
        """Return when there will be more to do."""
        session = self._session
        if self._socket is None and time.monotonic() >= self._dial_at:
            self._dial()
        self._run_jobs()
        look_at = session.publish(time.monotonic())
        while self._jobs:  # a loop may have found its buffer empty just before that filled it
            self._run_jobs()
            look_at = session.publish(time.monotonic())
        send_at = self._send()
        session.wake_loops()
        return min(look_at, send_at)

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

    def _wait(self, until: float) -> socket.socket | None:
        """Return the socket if it is to be read."""
        reading = 0 if self._session.paused else select.POLLIN
        wanted = reading | (select.POLLOUT if self._unsent else 0)
        poller = select.poll()
        poller.register(self._woken, select.POLLIN)
        if self._socket is not None and wanted:
            poller.register(self._socket, wanted)
        seconds = min(max(until - time.monotonic(), 0), LONGEST_WAIT)
        ready = dict(poller.poll(1000 * seconds))
        if ready.pop(self._woken.fileno(), None):
            self._woken.recv(WAKE_BYTES)
        return self._socket if reading and any(events != select.POLLOUT for events in ready.values()) else None


def _read(sock: socket.socket) -> bytes:
    try:
        data = sock.recv(READ_BYTES)
    except OSError as error:
        raise Disconnect(f"reading from the gateway: {error}", code="disconnected") from error
    if not data:
        raise Disconnect("the gateway closed the connection", code="disconnected")
    return data
