"""Requests that have one answer, such as stats."""

from __future__ import annotations

from concurrent.futures import Future
from dataclasses import dataclass, field
from math import inf

from ._events import Error, RejectedError, Timeout
from ._spool import Piece, Spool
from ._wire import Message, frame

NO_ANSWER = "the gateway did not answer in time"


@dataclass(eq=False)
class Call:
    kind: str
    members: Message
    deadline: float
    waits: bool = False  # it outlasts a lost connection, and is sent again on the next
    spool: Spool | None = None  # for the bars that come ahead of the answer
    answer: Future[Message] = field(default_factory=Future)
    sent: bool = False


class Calls:
    def __init__(self) -> None:
        self.open: dict[int, Call] = {}  # by id
        self._cancels = b""

    def add(self, id_: int, call: Call) -> None:
        if call.answer.set_running_or_notify_cancel():
            self.open[id_] = call

    def take_unsent(self) -> bytes:
        frames = self._cancels
        self._cancels = b""
        for id_, call in self.open.items():
            if not call.sent:
                frames += frame(call.kind, id=id_, **call.members)
                call.sent = True
        return frames

    def gather(self, id_: int, piece: Piece) -> None:
        """Keep some of the bars and gaps of an open call."""
        spool = self.open[id_].spool
        try:
            if spool:
                spool.add(piece)
        except OSError as error:
            self._give_up(id_, Error(f"the bars cannot be kept in a temporary file: {error}", code="failed"))

    def answer(self, m: Message) -> None:
        """Take the reply to an open call, which may be an error."""
        answer = self.open[m["id"]].answer
        if m["t"] != "error":
            answer.set_result(m)
        elif "symbol" in m:
            answer.set_exception(RejectedError(m["symbol"], None, m["code"], m["reason"]))
        else:
            answer.set_exception(Error(m["reason"], code=m["code"]))
        del self.open[m["id"]]

    def expire(self, now: float) -> float:
        """Fail those that have had their time, and return the next deadline."""
        deadline = inf
        for id_, call in list(self.open.items()):
            if now < call.deadline:
                deadline = min(deadline, call.deadline)
            else:
                self._give_up(id_, Timeout(NO_ANSWER))
        return deadline

    def _give_up(self, id_: int, why: Error) -> None:
        call = self.open.pop(id_)
        call.answer.set_exception(why)
        if call.spool and call.sent:
            self._cancels += frame("cancel", id=id_)

    def interrupt(self, why: str, code: str) -> None:
        """Deal with the end of a connection."""
        self._cancels = b""
        for id_, call in list(self.open.items()):
            call.sent = False
            if call.spool:
                call.spool.clear()
            if not call.waits:
                self._give_up(id_, Error(why, code=code))

    def fail(self, why: str, code: str) -> None:
        while self.open:
            self.open.popitem()[1].answer.set_exception(Error(why, code=code))
