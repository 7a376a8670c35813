"""What client.history asks, and what it returns."""

from __future__ import annotations

import logging
from collections import Counter, UserList
from collections.abc import Iterator, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

from ._calls import Call
from ._dates import Moment, span_of, zone_of
from ._events import Bar, Gap, N, RejectedError
from ._spool import Columns, Place, Run, Spool
from ._subscription import Names, choose, symbols_of, whole
from ._wire import MAX_ASKED, MAX_HISTORY, TIMEFRAMES, Message, chunks

log = logging.getLogger("tickmux")


class History(UserList[Bar[N]]):
    """Bars, series by series and oldest first, and the gaps among them.

    failed has the reason for each symbol of which something could not be read or fetched.

    It works as a list does. A loop over it, len and tickmux.dataframe keep no Bar; any other use makes them all.
    """

    gaps: tuple[Gap[N], ...] = ()
    failed: Mapping[str, str] = MappingProxyType({})
    _kept: list[tuple[Spool, Place]]

    @classmethod
    def _of(cls, kept: list[tuple[Spool, Place]], gaps: list[Gap[N]], failed: dict[str, str]) -> History[N]:
        history = cls.__new__(cls)
        history._kept = kept
        history.gaps = tuple(gaps)
        history.failed = failed
        return history

    @cached_property
    def data(self) -> list[Bar[N]]:  # type: ignore[override]
        return [bar for bar in self]

    @property
    def _is_made(self) -> bool:
        return "data" in vars(self)

    def _runs(self) -> Iterator[Run]:
        if self._is_made:
            return iter([self.data])
        return (spool.read(place) for spool, place in self._kept)

    def __iter__(self) -> Iterator[Bar[N]]:
        for run in self._runs():
            bars: list[Bar[Any]] = run.bars() if isinstance(run, Columns) else run
            yield from bars

    def __len__(self) -> int:
        return len(self.data) if self._is_made else sum(place.length for _, place in self._kept)

    def __reduce__(self) -> tuple[Any, ...]:
        return History, (self.data,), {"gaps": self.gaps, "failed": dict(self.failed)}

    def __copy__(self) -> History[N]:
        copy = History(self.data)
        copy.gaps = self.gaps
        copy.failed = self.failed
        return copy


class HistoryQuery:
    """The arguments of client.history, checked, as the calls that answer them."""

    def __init__(
        self,
        symbols: Names,
        count: int | None,
        *,
        start: Moment | None,
        end: Moment | None,
        tf: Names,
        session: bool,
        partial: bool,
        packed: bool,
        deadline: float,
    ) -> None:
        self._symbols = symbols_of(symbols)
        self._timeframes = choose("timeframes", tf, TIMEFRAMES)
        self._partial = partial or count is not None
        if not self._symbols:
            raise ValueError("a history needs at least one symbol")
        if count is not None and start is None and end is None:
            requests = self._last(whole("count", count, 0, MAX_HISTORY))
        elif count is None and start is not None:
            requests = self._range(start, end)
        else:
            raise ValueError("give either count, for the last bars, or start and perhaps end")
        options = {name: True for name, wanted in (("session", session), ("columns", packed)) if wanted}
        self.calls = [Call("history", request | options, deadline, waits=True, spool=Spool()) for request in requests]

    def _last(self, count: int) -> Iterator[Message]:
        if count:
            for symbols in chunks(self._symbols, MAX_ASKED):
                yield {"symbols": symbols, "tf": self._timeframes, "last": count}

    def _range(self, start: Moment, end: Moment | None) -> Iterator[Message]:
        for zone in dict.fromkeys(map(zone_of, self._symbols)):
            span = span_of(start, end, zone)
            for symbols in chunks([symbol for symbol in self._symbols if zone_of(symbol) is zone], MAX_ASKED):
                for tf in self._timeframes:
                    yield {"symbols": symbols, "tf": tf, **span}

    def result(self, answers: list[Message]) -> History[Any]:
        """Put the answers to the calls together, and raise or log what they lack."""
        for answer in answers:
            self._report(answer)
        spools = [call.spool for call in self.calls if call.spool]
        gaps = [gap for spool in spools for gap in spool.gaps]
        for symbol, count in Counter(gap.symbol for gap in gaps).items():
            log.warning("the history of %s lacks bars in %d span(s): see its gaps", symbol, count)
        rank = {name: n for n, name in enumerate(self._symbols + self._timeframes)}
        kept = [(spool, place) for spool in spools for place in spool.places]
        kept.sort(key=lambda each: (rank[each[1].symbol], rank[each[1].tf]))
        failed = {each["symbol"]: each["reason"] for answer in answers for each in answer.get("incomplete", ())}
        return History._of(kept, gaps, failed)

    def _report(self, answer: Message) -> None:
        if short := answer.get("short"):
            log.warning("there is less history than asked for: %s", ", ".join(short))
        for failure in answer.get("incomplete", ()):
            if not self._partial:
                reason = failure["reason"] + "; pass partial=True for the bars that there are"
                raise RejectedError(failure["symbol"], None, failure["code"], reason)
            log.warning("the history of %s is incomplete: %s", failure["symbol"], failure["reason"])
