"""Measures one program: starts its three processes together, and lets them take turns."""

import math
import random
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from catalog import PROGRAMS
from contender import Contender, Failure, Launch
from record import MODES, Record, Round

Contenders = dict[str, Contender]


def measure(name: str, launch: Launch, runs: int, seconds: float) -> Record:
    """After a failure, the record holds the rounds that came before it."""
    program, record = PROGRAMS[name], Record(name)
    if missing := program.missing():
        record.skipped = f"needs {' and '.join(missing)}"
        return record
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        contenders: Contenders = {}
        for mode in MODES:
            contenders[mode] = Contender(name, mode, launch, folder)
            stack.callback(contenders[mode].kill)
        try:
            for contender in contenders.values():
                contender.answer("set-up")
            rate = warm_up(contenders, seconds, record)
            steps = max(1, round(rate * seconds / program.period)) * program.period
            for _ in range(runs):
                record.runs.append(play(contenders, steps))
            finish(contenders, record)
        except Failure as failure:
            record.failure = str(failure)
    return record


def play(contenders: Contenders, steps: int) -> Round:
    order = random.sample(MODES, len(MODES))
    return {mode: contenders[mode].turn(steps) for mode in order}


def warm_up(contenders: Contenders, seconds: float, record: Record) -> float:
    """Plays longer rounds until one lasts a third of a turn. Returns plain's steps a second."""
    steps = 1
    while True:
        record.warm_up.append(play(contenders, steps))
        wall = record.warm_up[-1]["plain"].wall_s
        # One step may be slow because it is the first in a while, so there are two rounds at least.
        if wall >= seconds / 3 and (len(record.warm_up) > 1 or wall >= 2 * seconds):
            return steps / wall
        steps = math.ceil(steps / wall * seconds / 2)


def finish(contenders: Contenders, record: Record) -> None:
    for contender in contenders.values():
        contender.dismiss()
    for contender in contenders.values():
        contender.expect_success()
    record.report = contenders["gpunap"].report()
