#!/usr/bin/env python3
"""Runs real programs plain, with the driver's blocking flag and under `gpunap run`.

Separate processes differ in speed by more than is being measured. So one process of each program
takes short turns of equal work in each way, in random order. A second, without gpunap, checks its
results. Weights are random and nothing is downloaded. The tables go to standard output and progress
to standard error. A program whose package is missing is skipped.

The exit status is 0 if every target is met, 1 if one is missed, and 2 if a program failed or none ran.
"""

import argparse
import json
import shutil
import signal
import sys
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
    add("--seconds", type=float, default=4.0, help="for each way (default: 4)")
    add("--turn", type=float, default=0.08, help="seconds in a turn (default: 0.08)")
    add("--other", metavar="GPUNAP", help="another build, in a process of its own")
    add(
        "--together",
        type=int,
        default=1,
        metavar="N",
        help="how many programs start side by side (default: 1)",
    )
    add("--json", type=Path, metavar="FILE", help="rewritten after each program")
    add(
        "--env",
        type=assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a variable for all processes; may be repeated",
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
    if min(args.seconds, args.turn, args.together, args.timeout) <= 0:
        parser.error("--seconds, --turn, --together and --timeout must be above 0")
    for command in filter(None, (args.gpunap, args.other)):
        if not shutil.which(command):
            parser.error(f"{command} is not a command")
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
    launch = Launch(args.gpunap, args.other, args.device, dict(args.env), args.timeout)
    records: list[Record] = []
    # A path that cannot be written should fail before the GPU is used.
    save(args.json, launch, records)
    names = args.programs or list(PROGRAMS)
    for first in range(0, len(names), args.together):
        group = names[first : first + args.together]
        for record in measure(group, launch, args.seconds, args.turn):
            records.append(record)
            save(args.json, launch, records)
            print(tables.progress(record), file=sys.stderr)
    print(tables.render(records))
    return exit_status(records)


if __name__ == "__main__":
    sys.exit(main())
