"""What the gateway's answers to a sub do to its stream."""

from __future__ import annotations

from typing import Any

from ._decoder import Decoder
from ._events import Live, RejectedError
from ._link import Link
from ._member import LIVE, NOTHING, Channels, Member, recorded_end
from ._routes import Routes
from ._wire import Message

RETRY_EVERY = 60.0  # seconds, for symbols rejected as capacity or unavailable


def on_ack(link: Link, routes: Routes, ack: Message, now: float) -> None:
    request = link.requests[ack["id"]]
    feed = request.feed
    feed.markers.forget_future(ack)
    refused: dict[Member, Channels] = {}
    for rejection in ack.get("rejected", ()):
        if member := feed.members.get(rejection["symbol"]):
            channels = reject(link, routes, member, request.channels, rejection, now)
            refused[member] = refused.get(member, NOTHING) | channels
    for member in request.members:
        granted = (request.channels & member.want) - refused.get(member, NOTHING)
        member.held |= granted
        member.refused -= granted
        feed.owes_live |= bool(granted)
        if granted and "bar" not in member.want:
            member.catch_up_on_rolls(ack)
        if "bar" not in granted:
            continue
        member.reading = ack["id"] if request.has_past else LIVE
        member.begin(ack)
        if ack["id"] == feed.markers.sub and not request.has_past:
            feed.markers.skip_through(recorded_end(member.symbol, ack))  # some of its bars went before the ack


def reject(link: Link, routes: Routes, member: Member, channels: Channels, m: Message, now: float) -> Channels:
    """Tell the loop that channels are not served, unless it knows already. Return those that m is about."""
    feed = member.feed
    why = RejectedError(member.symbol, m.get("ch"), m["code"], m["reason"])
    if why.channel:
        channels &= {why.channel}
    member.unhold(channels)
    if (channels & member.want) - (member.refused if why.retrying else NOTHING):
        feed.push(why)
    member.suspend(channels)
    member.due -= channels
    if why.retrying:
        member.refused |= channels & member.want
        link.retry_at = min(link.retry_at, now + RETRY_EVERY)
        return channels
    member.want -= channels
    member.refused -= channels
    if not member.want:
        routes.forget(member)
    if not feed.members:
        feed.end()
    return channels


def on_snapshot(link: Link, decoder: Decoder[Any], snapshot: Message) -> None:
    """Pass on the quotes. The bars are not part of the series, and history gives them."""
    request = link.requests[snapshot["id"]]
    for quote in snapshot["quotes"]:
        member = request.feed.members.get(quote["s"])
        if member and member.held & request.channels & {"quote", "tick"}:
            request.feed.deliver(decoder.quote(quote, past=True))
    if not request.has_past:
        on_live(link, snapshot)


def on_live(link: Link, live: Message) -> None:
    request = link.requests.pop(live["id"])
    feed = request.feed
    for member in request.members:
        if member.reading == live["id"]:
            member.reading = LIVE
            member.warming = False
    feed.short.update(live.get("short", ()))
    feed.failed.update(live.get("failed", {}))
    if feed.owes_live and not link.awaits(feed):
        feed.push(Live(tuple(sorted(feed.short)), feed.failed))
        feed.owes_live = False
        feed.short = set()
        feed.failed = {}
