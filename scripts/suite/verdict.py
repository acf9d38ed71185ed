"""The targets, as pure functions of records."""

import math
from dataclasses import dataclass

from catalog import PROGRAMS
from figures import Accuracy, Live, accuracy, cpu, is_measured, live, mean_speed, speed
from record import MODES, Record, Round

LEAST_SPEED = 0.985
LEAST_MEAN_SPEED = 0.993
CPU_MARGIN = 0.03
# Of plain's CPU, for a program that cannot block.
CPU_SHARE = 0.2
# The report may be off by the larger of a share of the saving and a share of plain's time.
SAVED_SHARE = 0.10
SAVED_MARGIN = 0.03
# Its time added is close if it is within this factor, or this share of plain's time.
ADDED_FACTOR = 1.5
ADDED_MARGIN = 0.005


@dataclass(frozen=True)
class Target:
    name: str
    met: bool
    detail: str


def same_results(rounds: list[Round]) -> Target:
    """Names the first round that differs. In training, all later ones follow from it."""
    for number, turns in enumerate(rounds, 1):
        plain = turns["plain"].digest
        differing = [it for it in MODES if it in turns and turns[it].digest != plain]
        if plain is None:
            problem = "plain's are not finite"
        elif differing:
            problem = f"{differing[0]}'s differ"
        else:
            continue
        return Target("same results", False, f"{problem} in round {number}")
    steps = sum(turns["plain"].steps for turns in rounds)
    return Target("same results", True, f"{steps} steps")


def cpu_limit(record: Record) -> float:
    if is_measured(record, "blocking"):
        return cpu(record.runs, "blocking").mean + CPU_MARGIN
    plain = cpu(record.runs, "plain").mean
    if PROGRAMS[record.name].blocks_itself:
        return plain + CPU_MARGIN
    return plain * CPU_SHARE


def true_saving(found: Accuracy | None, mode: str) -> Target:
    name = f"CPU saved ({mode})"
    if not found:
        return Target(name, False, "not reported")
    error = found.saved_reported - found.saved.mean
    allowed = max(SAVED_SHARE * abs(found.saved.mean), SAVED_MARGIN)
    detail = f"off by {100 * error:+.1f} points, limit {100 * allowed:.1f}"
    return Target(name, abs(error) <= allowed, detail)


def is_time_added_close(found: Accuracy) -> bool:
    low, high = sorted([found.added_reported, found.added.mean])
    return high - low <= ADDED_MARGIN or high <= ADDED_FACTOR * low


def agreement(found: Live | None) -> Target:
    """The two errors are independent, and so add as squares."""
    if not found:
        return Target("live", False, "no speed with an error")
    error = found.live.mean - found.paired.mean
    allowed = math.hypot(found.live.error, found.paired.error)
    detail = f"off by {100 * error:+.1f} points, limit {100 * allowed:.1f}"
    return Target("live", abs(error) <= allowed, detail)


def judge(record: Record) -> list[Target]:
    if not is_measured(record):
        return []
    own_speed, own_cpu = speed(record.runs, "gpunap"), cpu(record.runs, "gpunap")
    limit, whole_runs = cpu_limit(record), PROGRAMS[record.name].whole_runs
    return [
        same_results(record.runs if whole_runs else record.warm_up),
        Target("speed", own_speed.mean >= LEAST_SPEED, f"{own_speed}%"),
        Target("CPU", own_cpu.mean <= limit, f"{own_cpu}%, limit {limit:.1%}"),
        *(
            true_saving(accuracy(record, way), mode)
            for way, mode in MODES.items()
            if is_measured(record, way)
        ),
        *([] if record.live is None else [agreement(live(record))]),
    ]


def exit_status(records: list[Record]) -> int:
    if any(it.failure for it in records) or not any(map(is_measured, records)):
        return 2
    each = all(target.met for it in records for target in judge(it))
    mean = mean_speed(records)
    return 0 if each and (not mean or mean.mean >= LEAST_MEAN_SPEED) else 1
