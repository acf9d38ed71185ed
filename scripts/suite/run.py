#!/usr/bin/env python3
"""Runs real programs plain, with the driver's blocking flag and under `gpunap run`.

Each program runs as three processes, which take turns of equal work on one GPU, so that drift hits
all three alike. Weights are random and nothing is downloaded. The tables go to standard output and
progress to standard error. A program whose package is missing is skipped.

The exit status is 0 if every target is met, 1 if one is missed, and 2 if a program failed or none ran.
"""

import argparse
import json
import shutil
import signal
import sys
import time
from dataclasses import asdict
from pathlib import Path

import tables
from catalog import PROGRAMS
from contender import Launch
from record import Record
from turns import measure
from verdict import exit_status, judge


def assignment(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"programs: {' '.join(PROGRAMS)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("gpunap", metavar="GPUNAP", help="the gpunap command")
    add("programs", metavar="PROGRAM", nargs="*", help="default: all")
    add("--runs", type=int, default=4, help="measured turns of each (default: 4)")
    add("--seconds", type=float, default=1.0, help="length of a turn (default: 1)")
    add("--json", type=Path, metavar="FILE", help="rewritten after each program")
    add(
        "--env",
        type=assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a variable for all three processes; may be repeated",
    )
    add(
        "--timeout",
        type=float,
        default=120.0,
        help="seconds that a set-up, a turn or an exit may take (default: 120)",
    )
    add(
        "--device",
        choices=["cuda", "cpu"],
        default="cuda",
        help="cpu tries the suite itself at toy sizes; its figures mean nothing",
    )
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.programs if name not in PROGRAMS]:
        parser.error(f"no program {unknown[0]}; choose from {', '.join(PROGRAMS)}")
    if min(args.runs, args.seconds, args.timeout) <= 0:
        parser.error("--runs, --seconds and --timeout must be above 0")
    if not shutil.which(args.gpunap):
        parser.error(f"{args.gpunap} is not a command")
    return args


def save(path: Path | None, launch: Launch, records: list[Record]) -> None:
    programs = [
        {**asdict(record), "targets": [asdict(target) for target in judge(record)]}
        for record in records
    ]
    if path:
        text = json.dumps({**asdict(launch), "programs": programs}, indent=1)
        path.write_text(text + "\n")


def main() -> int:
    args = parse()
    # The programs have sessions of their own, and are ended only as the stack unwinds.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    launch = Launch(args.gpunap, args.device, dict(args.env), args.timeout)
    records: list[Record] = []
    # A path that cannot be written should fail before the GPU is used.
    save(args.json, launch, records)
    for name in args.programs or PROGRAMS:
        start = time.monotonic()
        record = measure(name, launch, args.runs, args.seconds)
        records.append(record)
        save(args.json, launch, records)
        took = time.monotonic() - start
        print(f"{tables.progress(record)} [{took:.0f} s]", file=sys.stderr)
    print(tables.render(records))
    return exit_status(records)


if __name__ == "__main__":
    sys.exit(main())
