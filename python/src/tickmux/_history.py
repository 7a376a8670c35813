"""What client.history asks, and what it returns."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, overload

from ._calls import Call
from ._dates import Moment, span_of, zone_of
from ._events import Bar, Gap, N, RejectedError
from ._spool import Columns, Place, Run, Spool
from ._subscription import Names, choose, symbols_of, whole
from ._wire import MAX_ASKED, MAX_HISTORY, TIMEFRAMES, Message, chunks

log = logging.getLogger("tickmux")


class BarRange(Sequence[Bar[N]]):
    """The bars of a span, series by series and oldest first, and the gaps among them.

    failed has the reason for each symbol of which something could not be read or fetched.

    A loop over it, len and tickmux.dataframe keep no Bar. Indexing makes them all.
    """

    def __init__(self, kept: list[tuple[Spool, Place]], gaps: list[Gap[N]], failed: dict[str, str]) -> None:
        self._kept = kept
        self.gaps: tuple[Gap[N], ...] = tuple(gaps)
        self.failed: Mapping[str, str] = failed

    def _runs(self) -> Iterator[Run]:
        return (spool.read(place) for spool, place in self._kept)

    @cached_property
    def _bars(self) -> list[Bar[N]]:
        return list(self)

    def __iter__(self) -> Iterator[Bar[N]]:
        for run in self._runs():
            yield from bars_in(run)

    def __len__(self) -> int:
        return sum(place.length for _, place in self._kept)

    @overload
    def __getitem__(self, index: int) -> Bar[N]: ...
    @overload
    def __getitem__(self, index: slice) -> list[Bar[N]]: ...
    def __getitem__(self, index: int | slice) -> Bar[N] | list[Bar[N]]:
        return self._bars[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | BarRange) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<BarRange of {len(self)} bars and {len(self.gaps)} gaps>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickled(self)


class History(list[Bar[N]]):
    """A list of the last bars, with the gaps and failed of a BarRange."""

    gaps: tuple[Gap[N], ...] = ()
    failed: Mapping[str, str] = MappingProxyType({})

    # The bars as they came, and as they were made. Packed runs make a DataFrame far sooner.
    _came: Sequence[Run] = ()
    _made: Sequence[Bar[N]] = ()

    @classmethod
    def _of(cls, answer: BarRange[N]) -> History[N]:
        history = cls()
        history._came = list(answer._runs())
        for run in history._came:
            history += bars_in(run)
        history._made = history.copy()
        history.gaps = answer.gaps
        history.failed = answer.failed
        return history

    def _runs(self) -> Sequence[Run]:
        return self._came if self == self._made else [self]

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickled(self)


def bars_in(run: Run) -> list[Bar[Any]]:
    return run.bars() if isinstance(run, Columns) else run


def _pickled(bars: History[Any] | BarRange[Any]) -> tuple[Any, ...]:
    """Either is copied and pickled as a History, which needs no temporary file."""
    return History, (list(bars),), {"gaps": bars.gaps, "failed": dict(bars.failed)}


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
        self._counted = count is not None
        self._partial = partial or self._counted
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

    def result(self, answers: list[Message]) -> History[Any] | BarRange[Any]:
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
        bars = BarRange(kept, gaps, failed)
        return History._of(bars) if self._counted else bars

    def _report(self, answer: Message) -> None:
        if short := answer.get("short"):
            log.warning("there is less history than asked for: %s", ", ".join(short))
        for failure in answer.get("incomplete", ()):
            if not self._partial:
                reason = failure["reason"] + "; pass partial=True for the bars that there are"
                raise RejectedError(failure["symbol"], None, failure["code"], reason)
            log.warning("the history of %s is incomplete: %s", failure["symbol"], failure["reason"])
