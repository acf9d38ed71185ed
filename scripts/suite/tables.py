"""Records as Markdown."""

from collections.abc import Iterable

from catalog import PROGRAMS
from record import Record
from verdict import cpu, is_measured, judge, mean_speed, saving, speed

WAYS = {"blocking": "Blocking", "gpunap": "gpunap", "other": "The other build"}


def render(records: list[Record]) -> str:
    problems = [problem(it) for it in records if it.skipped or it.failure]
    if not (measured := list(filter(is_measured, records))):
        return "\n\n".join(problems)
    head = ["Program", "Plain: rate", "CPU %"]
    for way in ways(measured[0]):
        head += [f"{WAYS[way]}: speed %", "CPU %"]
    parts = [
        "Speed is against plain, with its standard error. CPU is for the same work.",
        table(head, map(figures, measured)),
        f"gpunap's speed in the geometric mean: {mean_speed(measured)}%",
        savings(measured),
        targets(measured),
    ]
    return "\n\n".join(parts + problems)


def progress(record: Record) -> str:
    return problem(record) if record.skipped or record.failure else row(figures(record))


def ways(record: Record) -> list[str]:
    return [way for way in WAYS if way == "blocking" or way in record.runs[0]]


def figures(record: Record) -> list[str]:
    runs, plain = record.runs, [run["plain"] for run in record.runs]
    rate = sum(it.steps for it in plain) / sum(it.wall_s for it in plain)
    cells = [record.name, f"{rate:.4g} {PROGRAMS[record.name].unit}/s"]
    cells.append(str(cpu(runs, "plain")))
    for way in ways(record):
        cells += [str(of(runs, way)) if way in runs[0] else "" for of in (speed, cpu)]
    return cells


def savings(records: list[Record]) -> str:
    rows = [
        [record.name, *(f"{s:.2f} s" for s in (it.reported, it.measured, it.allowed))]
        for record in records
        if (it := saving(record))
    ]
    return table(["Program", "CPU saved: reported", "Measured", "May differ by"], rows)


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
