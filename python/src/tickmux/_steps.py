"""A replay moves one step at a time, once every loop has used up the last.

To save a round trip for each, the gateway sends steps ahead. They are kept here until their turn, and
thrown away if the program makes a request, which must be answered as of the step that it has reached.
"""

from __future__ import annotations

import logging
from collections import deque
from math import inf
from typing import NamedTuple

from ._decoder import Decoded
from ._feed import ENDED, Feed
from ._wire import Message, frame

# Times are in seconds.
START_DELAY = 0.25  # lets streams that are opened together all see the first step

# How long a replay waits for a loop that takes no event while another waits.
# It may have been abandoned, or wait for the other's result.
STEP_PATIENCE = 5.0

log = logging.getLogger("tickmux")


NEXT = frame("next", ahead=True)

# What the gateway says that is no part of the replayed time.
_ASIDES = ("ping", "pong", "error", "bye")


class Step(NamedTuple):
    at: int
    items: list[Decoded]
    last: bool


class Steps:
    def __init__(self) -> None:
        self.begun = False
        self.asking = False  # next has been sent and not answered in full
        self.ahead: deque[Step] = deque()
        self._coming: list[Decoded] = []  # of the step that is being read
        self._at = 0  # of the last step taken
        self._start_at = inf  # until a step is wanted
        self._give_up_at = inf  # on the busy loops
        self._handled = 0  # how many events they had taken when that was set

    def due_at(self, feeds: list[Feed], now: float) -> float:
        """Return when to take the next step, unless a loop does something meanwhile."""
        waiting = [feed.reader for feed in feeds if feed.wants_more]
        if not waiting:
            self._give_up_at = inf
            return inf
        self._start_at = min(self._start_at, now + START_DELAY)
        busy = [feed for feed in feeds if is_attended(feed, waiting) and not feed.wants_more]
        if now < self._start_at or not busy:
            self._give_up_at = inf
            return self._start_at
        handled = sum(feed.handled for feed in busy)
        if self._give_up_at == inf or handled != self._handled:
            self._give_up_at = now + STEP_PATIENCE
            self._handled = handled
        if now >= self._give_up_at:
            for feed in busy:
                stop_waiting_for(feed)
        return self._give_up_at

    def ask(self) -> bytes:
        self.begun = True
        self.asking = True
        return NEXT

    def keep(self, item: Decoded) -> Message | None:
        """Take in a piece of the answer. Return it if it is to be acted on at once."""
        if not isinstance(item, dict) or item["t"] not in ("step", *_ASIDES):
            self._coming.append(item)
            return None
        if item["t"] != "step":
            return item
        self.ahead.append(Step(item["at"], self._coming, item.get("last", False)))
        self._coming = []
        self.asking = item.get("more", False)
        return None

    def take(self) -> Step:
        step = self.ahead.popleft()
        self._at = step.at
        self._give_up_at = inf
        return step

    def rewind(self) -> bytes:
        """Return what must go before a request."""
        if not self.ahead:
            return b""
        self.ahead.clear()
        return frame("rewind", at=self._at)


def is_attended(feed: Feed, waiting: list[object]) -> bool:
    """Whether a loop can go on by itself. It cannot while its thread or task waits for another stream."""
    return feed.state is not ENDED and not feed.unattended and feed.reader not in waiting


def stop_waiting_for(feed: Feed) -> None:
    feed.unattended = True
    log.warning(
        "the replay goes on without the loop over %s, which has taken nothing for %g s;"
        " one stream for all of a strategy keeps it in step",
        feed.sub.symbols[0],
        STEP_PATIENCE,
    )
