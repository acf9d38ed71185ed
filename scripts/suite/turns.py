"""Measures programs: starts their processes side by side, and lets them take turns."""

import math
import random
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from catalog import PROGRAMS
from contender import Contender, Failure, Launch
from record import Record, Round

# Fewer would give no error to speak of.
LEAST_ROUNDS = 4
WARM_UP_S = 0.3

Contenders = dict[str, Contender]


def measure(
    names: list[str], launch: Launch, seconds: float, turn: float
) -> Iterator[Record]:
    """After a failure, a record holds the rounds that came before it."""
    with ExitStack() as stack:
        records = [Record(name) for name in names]
        started = [start(record, launch, stack) for record in records]
        # No turn is timed while another program is still being set up.
        for record, contenders in zip(records, started):
            try:
                for contender in contenders.values():
                    contender.answer("set-up")
            except Failure as failure:
                record.failure = str(failure)
        for record, contenders in zip(records, started):
            try:
                if not record.skipped and not record.failure:
                    play(contenders, seconds, turn, record)
            except Failure as failure:
                record.failure = str(failure)
            yield record


def start(record: Record, launch: Launch, stack: ExitStack) -> Contenders:
    program = PROGRAMS[record.name]
    if missing := program.missing():
        record.skipped = f"needs {' and '.join(missing)}"
        return {}
    ways = ["plain", "gpunap"]
    ways += ["blocking"] * (program.own_context and program.can_block)
    ways += ["other"] * bool(launch.other)
    folder = Path(stack.enter_context(TemporaryDirectory()))
    contenders: Contenders = {}
    for way in ways:
        contenders[way] = Contender(record.name, way, launch, folder)
        stack.callback(contenders[way].kill)
    return contenders


def play(contenders: Contenders, seconds: float, turn: float, record: Record) -> None:
    rate = warm_up(contenders, record)
    program = PROGRAMS[record.name]
    ways = list({*["blocking"] * program.can_block, *contenders})
    steps = max(program.least_steps, round(rate * turn))
    for _ in range(max(LEAST_ROUNDS, round(seconds * rate / steps))):
        record.runs.append(paired_round(contenders, ways, steps))
    for contender in contenders.values():
        contender.dismiss()
    for contender in contenders.values():
        contender.expect_success()
    record.report = contenders["gpunap"].report()


def paired_round(contenders: Contenders, ways: list[str], steps: int) -> Round:
    turns: Round = {}
    for way in random.sample(ways, len(ways)):
        if way in contenders and way not in ("plain", "gpunap"):
            turns[way] = contenders[way].turn(steps)
        else:
            contenders["gpunap"].switch(way)
            turns[way] = contenders["gpunap"].turn(steps)
    return turns


def warm_up(contenders: Contenders, record: Record) -> float:
    """Plays longer rounds until one is long enough. Returns plain's steps a second."""
    steps = 1
    while True:
        record.warm_up.append({way: it.turn(steps) for way, it in contenders.items()})
        wall = record.warm_up[-1]["plain"].wall_s
        # One step may be slow because it is the first in a while, so there are two rounds at least.
        if wall >= WARM_UP_S and (len(record.warm_up) > 1 or wall >= 6 * WARM_UP_S):
            return steps / wall
        steps = math.ceil(steps / wall * 1.5 * WARM_UP_S)
