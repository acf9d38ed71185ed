"""Lets the processes of one program take turns."""

import math
import random
import time

from catalog import PROGRAMS, Program
from confine import PERIOD_US
from contender import Contender
from record import Record, Round

# Fewer would give no error to speak of.
LEAST_ROUNDS = 4
# For a program whose steps are whole runs, which take seconds.
WHOLE_RUNS = 3
WARM_UP_S = 0.3
BLOCK_EVERY = 3
# A turn that began with a full quota would gain most of a period. So other work leads into it, of
# this share of the turn, and it begins at a random point of a period as it ends at one.
LEAD_IN = (0.1, 0.3)

Contenders = dict[str, Contender]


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


def sizes(
    program: Program, rate: float, seconds: float, turn: float
) -> tuple[int, int]:
    """How many rounds to play at that rate, and how many steps in each turn."""
    wanted = rate * max(turn, program.least_turn_s)
    steps = program.least_steps * max(1, round(wanted / program.least_steps))
    return max(LEAST_ROUNDS, round(seconds * rate / steps)), steps


def play(contenders: Contenders, rounds: int, steps: int, record: Record) -> None:
    program = PROGRAMS[record.name]
    for number in range(rounds):
        ways = {*["blocking"] * program.can_block, *contenders}
        if number % BLOCK_EVERY and number < rounds - 1:
            ways.discard("block")
        lead_in_steps = math.ceil(steps * random.uniform(*LEAD_IN))
        lead_ins: Round = {}
        turns: Round = {}
        for way in random.sample(list(ways), len(ways)):
            player = ready_for(way, contenders, program)
            if program.quota:
                # The turn before may have used up this period's quota.
                time.sleep(PERIOD_US / 1e6)
                lead_ins[way] = player.turn(lead_in_steps)
            turns[way] = player.turn(steps)
        record.runs.append(turns)
        if lead_ins:
            record.lead_ins.append(lead_ins)


def ready_for(way: str, contenders: Contenders, program: Program) -> Contender:
    """The process that takes the turns of that way."""
    if program.whole_runs or (way in contenders and way not in ("plain", "gpunap")):
        return contenders[way]
    contenders["gpunap"].switch(way)
    return contenders["gpunap"]
