"""The fast ways to read bars and quotes must agree with the JSON library."""

import dataclasses
import json
import pickle
import random
import unittest
from decimal import Decimal
from importlib.util import find_spec
from unittest import mock

from tickmux import Bar, Quote, Tick
from tickmux._decoder import Decoder
from tickmux._events import Clock
from tickmux._session import decoder_for

BAR = {"t": "bar", "s": "NSE.M&M-EQ", "tf": "1m", "start": 0, "end": 0, "o": 0, "h": 0, "l": 0, "c": 0, "v": 0}
BAR |= {"oi": 0, "contract": "NSE.M&M27JANFUT", "f": ["flat", "late"], "id": 0, "past": True, "new": {"a": "}"}}
TICK = {"t": "tick", "s": "NSE.A-EQ", "ts": 0, "age": 0}
TICK |= dict.fromkeys(["last", "bid", "bid_size", "ask", "ask_size", "volume", "oi", "avg_price", "open", "high"], 0)
TICK |= {"low": 0, "prev_close": 0, "lower_circuit": 0, "upper_circuit": 0, "new": [{}]}
REQUIRED = {"t", "s", "start", "end", "o", "h", "l", "c", "v"}


def random_message(dice):
    members = []
    for key, value in dice.choice([BAR, TICK, TICK | {"t": "quote"}]).items():
        if key in REQUIRED or dice.random() < (0.1 if key == "new" else 0.9):
            price = dice.choice([0, -3, 812, 812.55, 0.0001])
            whole = key in ("start", "end", "ts", "id")
            members.append((key, value or (dice.randint(1, 3) if whole else price)))
    if dice.random() < 0.2:
        members.append(members.pop(dice.randrange(len(members))))
    return dict(members)


def decode(messages, number, separators, piece, make=Decoder):
    bodies = [json.dumps(message, separators=separators).encode() for message in messages]
    data = b"".join(len(body).to_bytes(4, "big") + body for body in bodies)
    decoder = make(number, Clock())
    runs = [run for at in range(0, len(data), piece) for run in decoder.read(data[at : at + piece])]
    return [(label, event) for label, events in runs for event in events]


class DecoderTest(unittest.TestCase):
    def test_the_patterns_agree_with_the_library_however_the_bytes_are_split(self):
        more = [(decoder_for, float, 1 << 20), (decoder_for, float, 7)] if find_spec("msgspec") else []
        dice = random.Random(1)
        messages = [random_message(dice) for _ in range(1000)]
        for make, number, piece in (Decoder, float, 1 << 20), (Decoder, float, 7), (Decoder, Decimal, 1000), *more:
            with mock.patch.object(Decoder, "_decode", autospec=True, side_effect=Decoder._decode) as library:
                got = decode(messages, number, (",", ":"), piece, make)
            self.assertLess(library.call_count, 700)
            want = decode(messages, number, (", ", ": "), piece)  # which no pattern takes
            self.assertEqual(list(map(repr, got)), list(map(repr, want)))

    @unittest.skipUnless(find_spec("msgspec"), "msgspec is not installed")
    def test_msgspec_reads_floats_and_leaves_decimals_exact(self):
        self.assertEqual([type(decoder_for(n, Clock())) is Decoder for n in (float, Decimal)], [False, True])

    def test_events_are_frozen_dataclasses(self):
        messages = [
            {key: value for key, value in m.items() if key != "new"} for m in (BAR, TICK, TICK | {"t": "quote"})
        ]
        for kind, (_, event) in zip((Bar, Tick, Quote), decode(messages, float, (",", ":"), 1000), strict=True):
            self.assertIs(type(event), kind)
            self.assertEqual({event, pickle.loads(pickle.dumps(event)), kind(**dataclasses.asdict(event))}, {event})
            with self.assertRaises(dataclasses.FrozenInstanceError):
                event.symbol = ""
