"""The figures and the targets, as pure functions of records.

Each figure compares two turns of one round. CPU is for the same work, as a share of plain's time.
"""

import math
from dataclasses import dataclass
from statistics import fmean, stdev

from record import Record, Round

LEAST_SPEED = 0.985
LEAST_MEAN_SPEED = 0.993
CPU_MARGIN = 0.03
# Of plain's CPU, for a program that cannot block.
CPU_SHARE = 0.2
# The report may be off by the larger of a share of the saving and a share of one core.
SAVED_SHARE = 0.10
SAVED_MARGIN = 0.03


@dataclass(frozen=True)
class Target:
    name: str
    met: bool
    detail: str


@dataclass(frozen=True)
class Figure:
    mean: float
    error: float
    """The standard error."""

    def __str__(self) -> str:
        return f"{100 * self.mean:.1f} ± {100 * self.error:.1f}"


@dataclass(frozen=True)
class Saving:
    """Seconds of CPU saved over all turns, warm-up included, as the report covers those too."""

    reported: float
    measured: float
    allowed: float


def ratio(pairs: list[tuple[float, float]]) -> Figure:
    """The sum of the first of each pair, over that of the second."""
    above, below = map(fmean, zip(*pairs))
    residues = [one - above / below * other for one, other in pairs]
    return Figure(above / below, stdev(residues) / math.sqrt(len(pairs)) / below)


def speed(runs: list[Round], way: str) -> Figure:
    return ratio([(run["plain"].wall_s, run[way].wall_s) for run in runs])


def cpu(runs: list[Round], way: str) -> Figure:
    return ratio([(run[way].cpu_s, run["plain"].wall_s) for run in runs])


def mean_speed(records: list[Record]) -> Figure:
    """gpunap's, as the geometric mean over the programs that were measured."""
    speeds = [speed(record.runs, "gpunap") for record in records if is_measured(record)]
    mean = math.exp(fmean(math.log(it.mean) for it in speeds))
    return Figure(mean, math.hypot(*(it.error for it in speeds)) / len(speeds))


def is_measured(record: Record) -> bool:
    return len(record.runs) > 1


def saving(record: Record) -> Saving | None:
    reported = (record.report or {}).get("cpu_saved_s")
    if reported is None:
        return None
    rounds = record.warm_up + record.runs
    measured = sum(it["plain"].cpu_s - it["gpunap"].cpu_s for it in rounds)
    wall = sum(it["gpunap"].wall_s for it in rounds)
    allowed = max(SAVED_SHARE * abs(measured), SAVED_MARGIN * wall)
    return Saving(reported, measured, allowed)


def same_results(rounds: list[Round]) -> Target:
    """Names the first round that differs. In training, all later ones follow from it."""
    for number, turns in enumerate(rounds, 1):
        if turns["plain"].digest is None:
            problem = "plain's are not finite"
        elif turns["plain"].digest != turns["gpunap"].digest:
            problem = "gpunap's differ"
        else:
            continue
        return Target("same results", False, f"{problem} in round {number}")
    steps = sum(turns["plain"].steps for turns in rounds)
    return Target("same results", True, f"{steps} steps")


def true_report(saved: Saving | None) -> Target:
    if not saved:
        return Target("CPU saved", False, "not reported")
    error = saved.reported - saved.measured
    return Target("CPU saved", abs(error) <= saved.allowed, f"off by {error:+.2f} s")


def judge(record: Record) -> list[Target]:
    if not is_measured(record):
        return []
    own_speed, own_cpu = speed(record.runs, "gpunap"), cpu(record.runs, "gpunap")
    if "blocking" in record.runs[0]:
        limit = cpu(record.runs, "blocking").mean + CPU_MARGIN
    else:
        limit = cpu(record.runs, "plain").mean * CPU_SHARE
    return [
        same_results(record.warm_up),
        Target("speed", own_speed.mean >= LEAST_SPEED, f"{own_speed}%"),
        Target("CPU", own_cpu.mean <= limit, f"{own_cpu}%, limit {limit:.1%}"),
        true_report(saving(record)),
    ]


def exit_status(records: list[Record]) -> int:
    if any(it.failure for it in records) or not any(map(is_measured, records)):
        return 2
    each = all(target.met for it in records for target in judge(it))
    return 0 if each and mean_speed(records).mean >= LEAST_MEAN_SPEED else 1
