"""What becomes of a stream whose loop falls behind."""

from __future__ import annotations

from enum import Enum, auto

from ._feed import FLOWING, Feed, Full
from ._steps import STEP_PATIENCE, is_attended, stop_waiting_for

BUFFER_EVENTS = 16_384  # that wait for one stream's loop, give or take one read of the socket
BUFFER_SYMBOLS = 2048  # a stream of more has a buffer that is larger in proportion
BURST_EVENTS = 4 * BUFFER_EVENTS  # how many more may wait for a loop that keeps taking events
PATIENCE = 0.1  # seconds that a full stream may hold up the connection before it is parked or given more room


class Verdict(Enum):
    READ_ON = auto()
    PAUSE = auto()
    PARK = auto()


def capacity(feed: Feed) -> int:
    return BUFFER_EVENTS * max(len(feed.members), BUFFER_SYMBOLS) // BUFFER_SYMBOLS + feed.extra


def has_room_for_status(feed: Feed) -> bool:
    return len(feed.buffer) < capacity(feed) + BUFFER_EVENTS


def note_backlog(feed: Feed, now: float) -> None:
    """Count a stream as full from when it reaches its capacity until half of that is free."""
    if not feed.buffer:
        feed.extra = 0
    if feed.state is not FLOWING or len(feed.buffer) <= capacity(feed) // 2:
        feed.full = None
    elif feed.full is None and len(feed.buffer) >= capacity(feed):
        feed.full = Full(since=now, handled=feed.handled)


def judge_live(feed: Feed, full: Full, now: float) -> Verdict:
    """Once patience has run out, a loop that has been taking events gets more room, and any other is parked."""
    if now < full.since + PATIENCE:
        return Verdict.PAUSE
    if feed.handled > full.handled and feed.extra < BURST_EVENTS:
        feed.extra += BUFFER_EVENTS
        feed.full = None
        return Verdict.READ_ON
    return Verdict.PARK


def judge_replayed(feed: Feed, full: Full, now: float, waiting: list[object]) -> Verdict:
    """Wait for as long as the loop takes events. One that does not may share a thread with a loop that waits."""
    if not is_attended(feed, waiting):
        return Verdict.PARK
    if feed.handled > full.handled:
        feed.full = Full(since=now, handled=feed.handled)
    elif now >= full.since + STEP_PATIENCE:
        stop_waiting_for(feed)
        return Verdict.PARK
    return Verdict.PAUSE
