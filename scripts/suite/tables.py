"""Records as Markdown."""

from collections.abc import Iterable

from catalog import PROGRAMS
from figures import accuracy, cpu, is_measured, live, mean_speed, speed
from record import MODES, Record
from verdict import is_time_added_close, judge

WAYS = {
    "blocking": "Blocking",
    "gpunap": "gpunap",
    "block": "Mode block",
    "other": "The other build",
}


def render(records: list[Record]) -> str:
    problems = [problem(it) for it in records if it.skipped or it.failure]
    if not (measured := list(filter(is_measured, records))):
        return "\n\n".join(problems)
    parts = [
        "Speed is against plain, with its standard error. CPU is for the same work.",
        speeds(measured),
    ]
    if mean := mean_speed(measured):
        parts.append(
            f"gpunap's speed in the geometric mean, without confined programs: {mean}%"
        )
    parts += [
        "The report against the rounds, in points of plain's time.",
        accuracies(measured),
    ]
    if any(map(live, measured)):
        parts += [
            "The live comparison against the rounds, with errors at 95%.",
            lives(measured),
        ]
    return "\n\n".join([*parts, targets(measured), *problems])


def progress(record: Record, phase: str) -> str:
    """What is known once a phase has ended, for a run that never gets to its tables."""
    lines = []
    if phase in record.took_s:
        lines.append(f"{record.name}: {phase} took {record.took_s[phase]:.1f} s")
    if phase == "rounds" and is_measured(record):
        lines += [speeds([record]), accuracies([record])]
    if phase == "live" and live(record):
        lines.append(lives([record]))
    if record.skipped or record.failure:
        lines.append(problem(record))
    return "\n".join(lines)


def speeds(records: list[Record]) -> str:
    ways = [way for way in WAYS if any(is_measured(it, way) for it in records)]
    head = ["Program", "Plain: rate", "CPU %"]
    for way in ways:
        head += [f"{WAYS[way]}: speed %", "CPU %"]
    rows = [
        [record.name, rate(record), str(cpu(record.runs, "plain"))]
        + [
            str(of(record.runs, way)) if is_measured(record, way) else ""
            for way in ways
            for of in (speed, cpu)
        ]
        for record in records
    ]
    return table(head, rows)


def rate(record: Record) -> str:
    plain = [run["plain"] for run in record.runs]
    step = sum(it.time_s for it in plain) / sum(it.steps for it in plain)
    if plain[0].requests_s is not None:
        return f"{1000 * step:.3f} ms a request"
    return f"{1 / step:.4g} {PROGRAMS[record.name].unit}/s"


def accuracies(records: list[Record]) -> str:
    head = ["CPU saved: reported", "Measured", "Time added: reported", "Measured"]
    rows = [
        [
            record.name,
            mode,
            f"{100 * it.saved_reported:.1f}",
            str(it.saved),
            f"{100 * it.added_reported:.2f}",
            f"{100 * it.added.mean:.2f} ± {100 * it.added.error:.2f}",
            "yes" if is_time_added_close(it) else "no",
        ]
        for record in records
        for way, mode in MODES.items()
        if (it := accuracy(record, way))
    ]
    return table(["Program", "Mode", *head, "Close"], rows)


def lives(records: list[Record]) -> str:
    rows = [
        [record.name, str(it.live), str(record.live.get("speed_basis")), str(it.paired)]
        for record in records
        if record.live and (it := live(record))
    ]
    return table(["Program", "Live: speed %", "By", "Rounds: speed %"], rows)


def targets(records: list[Record]) -> str:
    cells = [
        {it.name: f"{'met' if it.met else '**missed**'}: {it.detail}" for it in judged}
        for judged in map(judge, records)
    ]
    names = list(dict.fromkeys(name for named in cells for name in named))
    rows = [
        [record.name, *(named.get(name, "") for name in names)]
        for record, named in zip(records, cells)
    ]
    return table(["Targets", *names], rows)


def problem(record: Record) -> str:
    if record.skipped:
        return f"{record.name} was skipped: it {record.skipped}."
    return f"{record.name} **failed**:\n```\n{record.failure}\n```"


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join([row(head), "|---" * len(head) + "|", *map(row, rows)])


def row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
