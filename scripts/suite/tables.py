"""Records as Markdown."""

from collections.abc import Iterable
from statistics import median

from catalog import PROGRAMS
from record import Record
from verdict import cpus, judge, saving, speeds

FIGURES = [
    "Plain: rate",
    "CPU %",
    "Blocking: speed %",
    "CPU %",
    "gpunap: speed %",
    "CPU %",
]


def render(records: list[Record]) -> str:
    measured = [record for record in records if record.runs]
    parts = [
        "Medians, with the range. Speed is against plain, and CPU is a share of one core.",
        table(["Program", *FIGURES], map(figures, measured)),
        savings(measured),
        targets(measured),
    ]
    problems = [problem(it) for it in records if it.skipped or it.failure]
    return "\n\n".join((parts if measured else []) + problems)


def progress(record: Record) -> str:
    return problem(record) if record.skipped or record.failure else row(figures(record))


def figures(record: Record) -> list[str]:
    runs = record.runs
    rates = [run["plain"].steps / run["plain"].wall_s for run in runs]
    rate = spread(rates, ".4g" if max(rates) < 1000 else ",.0f")
    cells = [record.name, f"{rate} {PROGRAMS[record.name].unit}/s"]
    cells.append(percents(cpus(runs, "plain")))
    for mode in ("blocking", "gpunap"):
        cells += [percents(speeds(runs, mode)), percents(cpus(runs, mode))]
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


def percents(shares: list[float]) -> str:
    return spread([100 * share for share in shares], ".1f")


def spread(values: list[float], form: str) -> str:
    return f"{median(values):{form}} ({min(values):{form}}-{max(values):{form}})"


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join([row(head), "|---" * len(head) + "|", *map(row, rows)])


def row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
