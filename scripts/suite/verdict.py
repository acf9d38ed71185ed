"""The targets, as pure functions of a record.

A speed compares two turns of one round. CPU is a share of one core during a turn.
"""

from dataclasses import dataclass
from statistics import median

from catalog import PROGRAMS
from record import Record, Round

LEAST_SPEED = 0.99
# A few turns can agree closely by chance. No loss that LEAST_SPEED allows counts as more than noise.
LEAST_NOISE = 1 - LEAST_SPEED
CPU_MARGIN = 0.03
# The report may be off by the larger of a share of the saving and a share of one core.
SAVED_SHARE = 0.10
SAVED_MARGIN = 0.03


@dataclass(frozen=True)
class Target:
    name: str
    met: bool
    detail: str


@dataclass(frozen=True)
class Saving:
    """Seconds of CPU saved over all turns, warm-up included, as the report covers those too."""

    reported: float
    measured: float
    allowed: float


def speeds(runs: list[Round], mode: str, against: str = "plain") -> list[float]:
    return [run[against].wall_s / run[mode].wall_s for run in runs]


def cpus(runs: list[Round], mode: str) -> list[float]:
    return [run[mode].cpu_s / run[mode].wall_s for run in runs]


def noise(runs: list[Round]) -> float:
    """How far equal turns differ without gpunap: the wider of plain's and blocking's ranges."""
    walls = [[run[mode].wall_s for run in runs] for mode in ("plain", "blocking")]
    return max(LEAST_NOISE, *((max(it) - min(it)) / median(it) for it in walls))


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
        elif turns["plain"].digest != turns["blocking"].digest:
            problem = "even plain and blocking differ"
        elif turns["plain"].digest != turns["gpunap"].digest:
            problem = "gpunap's differ"
        else:
            continue
        return Target("same results", False, f"{problem} in round {number}")
    return Target("same results", True, f"{len(rounds)} rounds")


def median_speed(runs: list[Round]) -> Target:
    speed = median(speeds(runs, "gpunap"))
    return Target("median speed", speed >= LEAST_SPEED, f"{speed:.1%} of plain")


def slowest_run(runs: list[Round]) -> Target:
    speed, allowed = min(speeds(runs, "gpunap", "blocking")), noise(runs)
    detail = f"{speed:.1%} of blocking, noise {allowed:.1%}"
    return Target("slowest run", speed >= 1 - allowed, detail)


def cpu_within(name: str, runs: list[Round], share: float, margin: float) -> Target:
    cpu = median(cpus(runs, "gpunap"))
    limit = share * median(cpus(runs, "blocking")) + margin
    return Target(name, cpu <= limit, f"{cpu:.1%}, limit {limit:.1%}")


def true_report(saved: Saving | None) -> Target:
    if not saved:
        return Target("CPU saved", False, "not reported")
    error = saved.reported - saved.measured
    return Target("CPU saved", abs(error) <= saved.allowed, f"off by {error:+.2f} s")


def judge(record: Record) -> list[Target]:
    if not record.runs:
        return []
    targets = [
        same_results(record.warm_up + record.runs),
        median_speed(record.runs),
        slowest_run(record.runs),
        cpu_within("CPU", record.runs, 1, CPU_MARGIN),
        true_report(saving(record)),
    ]
    if share := PROGRAMS[record.name].cpu_share:
        name = f"CPU, {share:.0%} of blocking's"
        targets.append(cpu_within(name, record.runs, share, 0))
    return targets


def exit_status(records: list[Record]) -> int:
    if any(it.failure for it in records) or all(it.skipped for it in records):
        return 2
    return 0 if all(target.met for it in records for target in judge(it)) else 1
