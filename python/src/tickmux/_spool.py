"""Where the answer to a history waits for the program: in memory while it is small, and then in a temporary file.

So the connection never waits for a loop over it, and years of bars take no more memory than a week.
"""

from __future__ import annotations

import pickle
import struct
import threading
import weakref
from binascii import a2b_base64
from itertools import groupby
from math import isnan, nan
from operator import attrgetter
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

from ._decoder import BarDraft
from ._events import Bar, Gap
from ._wire import EPOCH, FLAGS, Message, from_millis

IN_MEMORY = 1 << 20  # bytes

# The key of each field in a message of columns. A bar's length is its end less its start.
_KEYS = {
    "start": "start",
    "length": "length",
    "open": "o",
    "high": "h",
    "low": "l",
    "close": "c",
    "volume": "v",
    "oi": "oi",
    "flags": "f",
}
_CODES = {0: "", 1: "B", 2: "H", 4: "I", 8: "d"}  # by width, as struct and numpy both spell them


class Column(NamedTuple):
    """Some numbers, each of which is (base + x) / scale. data has every x, unless all are 0."""

    base: float
    scale: int
    code: str
    data: bytes

    @classmethod
    def of(cls, m: Message | None, length: int) -> Column:
        if m is None:
            return cls(nan, 1, "", b"")
        data = a2b_base64(m["data"])
        width, rest = divmod(len(data), max(length, 1))
        if rest or width not in _CODES:
            raise ValueError(f"{len(data)} bytes are not {length} numbers")
        return cls(float(m.get("base", 0)), 10 ** m.get("places", 0), _CODES[width], data)

    def numbers(self, length: int) -> list[float]:
        base, scale, code, data = self
        if not code:
            return [base / scale] * length
        return [(base + x) / scale for x in struct.unpack(f"<{length}{code}", data)]


class Columns(NamedTuple):
    """A run of one series' bars, as the gateway packed it."""

    symbol: str
    tf: str
    contract: str | None
    length: int
    fields: dict[str, Column]

    @classmethod
    def of(cls, m: Message) -> Columns:
        fields = {name: Column.of(m.get(key), m["n"]) for name, key in _KEYS.items()}
        return cls(m["s"], m["tf"], m.get("contract"), m["n"], fields)

    def bars(self) -> list[Bar[float]]:
        columns = [column.numbers(self.length) for column in self.fields.values()]
        bars = []
        last_end = None
        end_time = EPOCH
        for start, length, *prices, oi, flags in zip(*columns, strict=True):
            end = start + length
            bar = BarDraft()
            bar.symbol = self.symbol
            bar.tf = self.tf
            bar.start = end_time if start == last_end else from_millis(int(start))
            bar.end = end_time = from_millis(int(end))
            bar.open, bar.high, bar.low, bar.close, bar.volume = prices
            bar.oi = None if isnan(oi) else oi
            bar.flags = FLAGS[int(flags) % len(FLAGS)]
            bar.past = True
            bar.contract = self.contract
            bar.__class__ = Bar
            bars.append(bar)
            last_end = end
        return bars


Piece = Columns | list[Bar[Any] | Gap[Any]]  # as it comes
Run = Columns | list[Bar[Any]]  # as it is kept


class Place(NamedTuple):
    """Where a run of one series is."""

    symbol: str
    tf: str
    length: int
    offset: int


class Spool:
    """The connection's thread fills it, and then any thread may read it."""

    def __init__(self) -> None:
        self.places: list[Place] = []
        self.gaps: list[Gap[Any]] = []
        self._end = 0
        self._lock = threading.Lock()  # guards the file's position
        self._file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, piece: Piece) -> None:
        if isinstance(piece, Columns):
            self._write(piece.symbol, piece.tf, piece.length, piece)
            return
        self.gaps += [entry for entry in piece if isinstance(entry, Gap)]
        bars = [entry for entry in piece if isinstance(entry, Bar)]
        for (symbol, tf), series in groupby(bars, attrgetter("symbol", "tf")):
            run = list(series)
            self._write(symbol, tf, len(run), run)

    def _write(self, symbol: str, tf: str, length: int, run: Run) -> None:
        self._file.seek(self._end)
        pickle.dump(run, self._file)
        self._file.flush()
        self.places.append(Place(symbol, tf, length, self._end))
        self._end = self._file.tell()

    def clear(self) -> None:
        self.places = []
        self.gaps = []
        self._end = 0

    def read(self, place: Place) -> Run:
        with self._lock:
            self._file.seek(place.offset)
            run: Run = pickle.load(self._file)
        return run
