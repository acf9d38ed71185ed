"""The figures, as pure functions of records.

Each figure compares two turns of one round. CPU is for the same work, as a share of plain's time.
"""

import math
from dataclasses import dataclass
from statistics import fmean, stdev

from catalog import PROGRAMS
from record import Record, Round

# Student's t at 95%, as a series in one over the degrees of freedom. It is 0.7% low at two.
STUDENT = (1.960, 2.372, 2.823, 2.556, 1.590)


@dataclass(frozen=True)
class Figure:
    mean: float
    error: float
    """The standard error, except in `Live`."""

    def __str__(self) -> str:
        return f"{100 * self.mean:.1f} ± {100 * self.error:.1f}"


@dataclass(frozen=True)
class Accuracy:
    """What the report says of the rounds and what was measured, as shares of plain's time."""

    saved_reported: float
    saved: Figure
    added_reported: float
    added: Figure


@dataclass(frozen=True)
class Live:
    """gpunap's speed by the live comparison and by the rounds, with errors at 95%."""

    live: Figure
    paired: Figure


def ratio(pairs: list[tuple[float, float]]) -> Figure:
    """The sum of the first of each pair, over that of the second."""
    above, below = map(fmean, zip(*pairs))
    residues = [one - above / below * other for one, other in pairs]
    return Figure(above / below, stdev(residues) / math.sqrt(len(pairs)) / below)


def having(way: str, runs: list[Round]) -> list[Round]:
    return [run for run in runs if way in run]


def is_measured(record: Record, way: str = "gpunap") -> bool:
    return len(having(way, record.runs)) > 1


def speed(runs: list[Round], way: str) -> Figure:
    return ratio([(it["plain"].time_s, it[way].time_s) for it in having(way, runs)])


def cpu(runs: list[Round], way: str) -> Figure:
    return ratio([(it[way].cpu_s, it["plain"].time_s) for it in having(way, runs)])


def mean_speed(records: list[Record]) -> Figure | None:
    """gpunap's, as a geometric mean. The gains of confined programs would hide any loss in it."""
    speeds = [
        speed(record.runs, "gpunap")
        for record in records
        if is_measured(record) and not PROGRAMS[record.name].is_confined
    ]
    if not speeds:
        return None
    mean = math.exp(fmean(math.log(it.mean) for it in speeds))
    return Figure(mean, math.hypot(*(it.error for it in speeds)) / len(speeds))


def accuracy(record: Record, way: str) -> Accuracy | None:
    """The report counts the lead-ins too, but their times tell nothing."""
    if not is_measured(record, way):
        return None
    try:
        before, after = (
            (it["cpu_saved_s"], it["added_share"] * it["gpu_time_s"], it["gpu_time_s"])
            for it in (record.before[way], record.after[way])
        )
        saved, added, used = (new - old for old, new in zip(before, after))
    except (KeyError, TypeError):
        return None
    pairs = [(run["plain"], run[way]) for run in having(way, record.runs)]
    steps = sum(own.steps for _, own in pairs)
    all_steps = steps + sum(run[way].steps for run in having(way, record.lead_ins))
    time = sum(plain.time_s for plain, _ in pairs) * all_steps / steps
    return Accuracy(
        saved / time,
        ratio([(plain.cpu_s - own.cpu_s, plain.time_s) for plain, own in pairs]),
        added / used if used else 0.0,
        ratio([(own.time_s - plain.time_s, plain.time_s) for plain, own in pairs]),
    )


def live(record: Record) -> Live | None:
    printed = record.live or {}
    mean, error = printed.get("speed_ratio"), printed.get("speed_ratio_error")
    if mean is None or error is None:
        return None
    paired, freedom = speed(record.runs, "gpunap"), len(record.runs) - 1
    student = sum(term / freedom**power for power, term in enumerate(STUDENT))
    return Live(Figure(mean, error), Figure(paired.mean, student * paired.error))
