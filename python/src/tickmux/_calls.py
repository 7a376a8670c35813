"""Requests that have one answer, such as stats."""

from __future__ import annotations

from concurrent.futures import Future
from math import inf
from typing import NamedTuple

from ._events import Error, Timeout
from ._wire import Message, frame

NO_ANSWER = "the gateway did not answer in time"


class Call(NamedTuple):
    kind: str
    members: Message
    answer: Future[Message]
    deadline: float


class Calls:
    def __init__(self) -> None:
        self.open: dict[int, Call] = {}  # by id
        self._unsent = b""

    def add(self, id_: int, call: Call) -> None:
        if call.answer.set_running_or_notify_cancel():
            self.open[id_] = call
            self._unsent += frame(call.kind, id=id_, **call.members)

    def take_unsent(self) -> bytes:
        frames = self._unsent
        self._unsent = b""
        return frames

    def answer(self, m: Message) -> None:
        """Take the reply to an open call, which may be an error."""
        if m["t"] == "error":
            self.open[m["id"]].answer.set_exception(Error(m["reason"], code=m["code"]))
        else:
            self.open[m["id"]].answer.set_result(m)
        del self.open[m["id"]]

    def expire(self, now: float) -> float:
        """Fail those that have had their time, and return the next deadline."""
        deadline = inf
        for id_, call in list(self.open.items()):
            if now < call.deadline:
                deadline = min(deadline, call.deadline)
            else:
                self.open.pop(id_).answer.set_exception(Timeout(NO_ANSWER))
        return deadline

    def fail(self, why: str, code: str) -> None:
        self._unsent = b""
        while self.open:
            self.open.popitem()[1].answer.set_exception(Error(why, code=code))
