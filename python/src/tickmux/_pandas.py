"""DataFrames. pandas is imported only when one is asked for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields
from datetime import timezone
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from ._dates import zone_of
from ._events import Bar, Chain, Leg
from ._history import BarRange, History
from ._spool import Columns
from ._wire import FLAGS, from_millis

if TYPE_CHECKING:
    import pandas

_NUMBERS = ("open", "high", "low", "close", "volume", "oi")


def dataframe(source: Iterable[Bar[Any]] | Chain[Any] | Iterable[Chain[Any]]) -> pandas.DataFrame:
    """Return bars or an option chain as a DataFrame. It needs pandas.

    Bars are indexed by their start in the exchange's time. Flags are joined by "|". Bars of several
    timeframes get a column tf, and those of a rolling symbol a column contract. Those of India and Gemini
    together are in India's time, in which each daily bar still has its own date.

    A chain is indexed by strike, with columns such as call_bid and put_iv. Of a stream of chains it takes the next.
    """
    if isinstance(source, Chain):
        return _of_chain(source)
    if isinstance(source, History | BarRange):
        runs = list(source._runs())
        packed = [run for run in runs if isinstance(run, Columns)]
        if packed and len(packed) == len(runs):
            return _of_columns(packed)
    rest: Iterable[Any] = iter(source)
    for first in rest:
        return _of_chain(first) if isinstance(first, Chain) else _of_bars([first, *rest])
    return _of_bars([])


def _of_bars(bars: list[Bar[Any]]) -> pandas.DataFrame:
    import numpy
    import pandas

    def values(name: str) -> list[Any]:
        return [getattr(bar, name) for bar in bars]

    # Told the type, numpy need not look at each value twice.
    number = object if bars and isinstance(bars[0].close, Decimal) else float
    columns: dict[str, Any] = {name: values(name) for name in ("symbol", *_labels_of(bars))}
    columns |= {name: pandas.DatetimeIndex(values(name), tz="UTC") for name in ("start", "end")}
    columns |= {name: numpy.array(values(name), number) for name in _NUMBERS}
    columns["flags"] = ["|".join(bar.flags) for bar in bars]
    return _arrange(columns, set(columns["symbol"]))


def _of_columns(runs: list[Columns]) -> pandas.DataFrame:
    import numpy
    import pandas

    length = sum(run.length for run in runs)
    room = iter(numpy.empty((len(_NUMBERS) + 2, length)))  # new memory is most of the cost, and least in one piece
    columns: dict[str, Any] = {name: _fill(next(room), runs, name) for name in _NUMBERS}
    starts = _fill(next(room).view("i8"), runs, "start")
    ends = _fill(next(room).view("i8"), runs, "length")
    ends += starts
    columns["start"] = _times(starts)
    columns["end"] = _times(ends)
    texts = pandas.Index(["|".join(flags) for flags in FLAGS])
    columns["flags"] = texts.take(_fill(numpy.empty(length, "u2"), runs, "flags") % len(FLAGS))
    for name in "symbol", *_labels_of(runs):
        columns[name] = pandas.Index([getattr(run, name) for run in runs]).repeat([run.length for run in runs])
    return _arrange(columns, {run.symbol for run in runs})


def _fill(numbers: Any, runs: list[Columns], name: str) -> Any:
    """Fill an array with one field of all the bars, and return it."""
    import numpy

    rest = numbers
    for run in runs:
        column = run.fields[name]
        part = rest[: run.length]
        rest = rest[run.length :]
        if not column.code:
            part[:] = column.base / column.scale
            continue
        part[:] = numpy.frombuffer(column.data, "<" + column.code)
        part += numbers.dtype.type(column.base)
        if column.scale != 1:
            part /= column.scale
    return numbers


def _times(millis: Any) -> pandas.DatetimeIndex:
    """Turn an array of milliseconds into times, in the unit that this pandas gives to a datetime."""
    import pandas

    one = pandas.DatetimeIndex([from_millis(1)])
    millis *= one.asi8[0]
    return pandas.DatetimeIndex(millis, dtype=one.dtype, copy=False)


def _labels_of(bars: list[Bar[Any]] | list[Columns]) -> list[str]:
    """Return which of the columns that are usually needless these bars need."""
    needed = {"tf": len({bar.tf for bar in bars}) > 1, "contract": any(bar.contract for bar in bars)}
    return [name for name in needed if needed[name]]


def _arrange(columns: dict[str, Any], symbols: set[str]) -> pandas.DataFrame:
    import pandas

    zone = "UTC" if all(zone_of(symbol) is timezone.utc for symbol in symbols) else "Asia/Kolkata"
    columns["end"] = columns["end"].tz_convert(zone)
    order = [name for name in ("symbol", "end", *_NUMBERS, "flags", "tf", "contract") if name in columns]
    index = columns["start"].tz_convert(zone).rename("start")
    return pandas.DataFrame({name: columns[name] for name in order}, index=index, copy=False)


def _of_chain(options: Chain[Any]) -> pandas.DataFrame:
    import pandas

    columns = {}
    for side in "call", "put":
        legs = [getattr(row, side) for row in options.rows]
        for field in fields(Leg):
            values = [leg and getattr(leg, field.name) for leg in legs]
            is_float = field.name not in ("symbol", "iv_from") and not any(isinstance(v, Decimal) for v in values)
            columns[f"{side}_{field.name}"] = pandas.Index(values, dtype=float if is_float else None)
    frame = pandas.DataFrame(columns, index=pandas.Index([row.strike for row in options.rows], name="strike"))
    frame.attrs = {field.name: getattr(options, field.name) for field in fields(Chain) if field.name != "rows"}
    return frame
