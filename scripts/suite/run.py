#!/usr/bin/env python3
"""Runs real programs plain, with the driver's blocking flag and under `gpunap run`.

Separate processes differ in speed by more than is being measured. So one process of each program
takes short turns of equal work in each way, in random order. A second, without gpunap, checks its
results. The report of those turns is compared with what was measured. Weights are random and nothing
is downloaded. The tables go to standard output and progress to standard error. A program that needs
a missing package or cgroup is skipped.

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
from catalog import PROGRAMS, groups
from contender import Launch
from figures import accuracy
from record import MODES, Record
from trial import Plan, Trial, side_by_side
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
        "--block",
        action="store_true",
        help="try --mode block too, in a process of its own",
    )
    add(
        "--live",
        type=float,
        metavar="SECONDS",
        help="after the rounds, run `gpunap compare --pid` for so long (not on hashcat)",
    )
    add(
        "--live-only",
        type=lambda text: text.split(","),
        metavar="PROGRAM,...",
        help="limits --live to these",
    )
    add(
        "--together",
        type=int,
        default=1,
        metavar="N",
        help="how many programs start side by side (default: 1)",
    )
    add(
        "--memory",
        type=float,
        default=75.0,
        metavar="GB",
        help="of the GPU, which programs side by side must fit in (default: 75)",
    )
    add("--json", type=Path, metavar="FILE", help="rewritten after each phase")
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
    args.programs = args.programs or list(PROGRAMS)
    if unknown := [name for name in args.programs if name not in PROGRAMS]:
        parser.error(f"no program {unknown[0]}; choose from {', '.join(PROGRAMS)}")
    for option in ("seconds", "turn", "live", "together", "memory", "timeout"):
        if (value := getattr(args, option)) is not None and not value > 0:
            parser.error(f"--{option} must be above 0")
    if args.live_only and not args.live:
        parser.error("--live-only needs --live")
    able = [name for name in args.programs if not PROGRAMS[name].whole_runs]
    if unable := [name for name in args.live_only or [] if name not in able]:
        parser.error(
            f"--live-only cannot name {unable[0]}; choose from {', '.join(able)}"
        )
    args.live_only = (args.live_only or able) if args.live else []
    for command in filter(None, (args.gpunap, args.other)):
        if not shutil.which(command):
            parser.error(f"{command} is not a command")
    return args


def with_verdict(record: Record) -> dict[str, object]:
    found = {way: asdict(it) for way in MODES if (it := accuracy(record, way))}
    targets = [asdict(target) for target in judge(record)]
    return {**asdict(record), "accuracy": found, "targets": targets}


def save(path: Path | None, launch: Launch, records: list[Record]) -> None:
    if path:
        programs = list(map(with_verdict, records))
        text = json.dumps({**asdict(launch), "programs": programs}, indent=1)
        path.write_text(text + "\n")


def main() -> int:
    args = parse()
    # The programs have sessions of their own, and are ended only as the stack unwinds.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    launch = Launch(
        args.gpunap, args.other, args.device, dict(args.env), args.timeout, args.block
    )
    plan = Plan(args.seconds, args.turn, dict.fromkeys(args.live_only, args.live))
    records = {name: Record(name) for name in args.programs}
    # A path that cannot be written should fail before the GPU is used.
    save(args.json, launch, [])

    def announce(record: Record, phase: str) -> None:
        save(args.json, launch, list(records.values()))
        print(tables.progress(record, phase), file=sys.stderr)

    needs = {
        name: PROGRAMS[name].gigabytes * len(launch.processes(PROGRAMS[name]))
        for name in records
    }
    try:
        for group in groups(needs, args.together, args.memory):
            side_by_side([Trial(records[it], launch, announce) for it in group], plan)
    finally:
        print(tables.render(list(records.values())))
    return exit_status(list(records.values()))


if __name__ == "__main__":
    sys.exit(main())
