"""Which streams each symbol's data goes to."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ._decoder import Entries, Updates
from ._events import Book, Chain, Roll
from ._member import LIVE, NOTHING, Member
from ._wire import Message, from_millis


class Routes:
    def __init__(self) -> None:
        self.members: dict[str, list[Member]] = {}  # by symbol; a list is replaced, so one in use never changes

    def add(self, member: Member) -> None:
        member.feed.members[member.symbol] = member
        member.feed.sub_due = True
        self.members[member.symbol] = [*self.members.get(member.symbol, ()), member]

    def forget(self, member: Member) -> None:
        del member.feed.members[member.symbol]
        member.want = NOTHING
        others = [other for other in self.members.pop(member.symbol) if other is not member]
        if others:
            self.members[member.symbol] = others

    def route_entries(self, run: Entries) -> None:
        request, entries = run
        routes = self.members
        for entry in entries:
            for member in routes.get(entry.symbol, ()):
                member.take_entry(entry, request)

    def route_updates(self, run: Updates) -> None:
        channel, events = run
        routes = self.members
        for event in events:
            for member in routes.get(event.symbol, ()):
                if channel in member.held:
                    member.feed.deliver(_top(event, member.feed.sub.depth) if type(event) is Book else event)

    def route_chain(self, chain: Chain[Any], sub: int) -> None:
        """Go by the subscription, since two streams may want different chains of one symbol."""
        for member in self.members.get(chain.symbol, ()):
            if "chain" in member.held & member.holds.get(sub, NOTHING):
                member.feed.deliver(chain)

    def route_roll(self, m: Message) -> None:
        roll = Roll(m["s"], from_millis(m["at"]), m["from"], m["to"], past="id" in m)
        for member in self.members.get(roll.symbol, ()):
            member.take_roll(roll, m.get("id", LIVE))


def _top(book: Book[Any], depth: int) -> Book[Any]:
    """Cut a book to a stream's depth, since the gateway sends the deepest that the connection has asked for."""
    if max(len(book.bids), len(book.asks)) <= depth:
        return book
    return replace(book, bids=book.bids[:depth], asks=book.asks[:depth])
