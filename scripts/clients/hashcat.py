#!/usr/bin/env python3
"""Prints hashcat's steady speed and CPU on OpenCL: plain, with its own sleep, and under gpunap.

Usage: hashcat.py GPUNAP [HASHCAT_OPTION...]

hashcat takes seconds to start, which would hide the difference. So each figure is for the time between
two of its status lines, in a search that is stopped long before its end.
"""

import os
import subprocess
import sys
import time

ROUNDS = 2
STATUS_LINES = 5
SEARCH = [
    *["hashcat", "--hash-type=0", "--attack-mode=3", "--optimized-kernel-enable"],
    *["--quiet", "--status", "--status-timer=1", "--machine-readable"],
    *["--potfile-disable", "--restore-disable", "--logfile-disable", "--hwmon-disable"],
    *["--backend-ignore-cuda", "0" * 31 + "1", "?l" * 11],
]


def steady(command: list[str]) -> tuple[float, float]:
    """Candidates a second, and CPU as a share of a core."""
    readings: list[tuple[float, float, int]] = []
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as process:
        # This is the clock that clock_getcpuclockid(3) names.
        clock = (~process.pid << 3) | 2
        for words in map(str.split, process.stdout or []):
            if "PROGRESS" in words:
                done = int(words[words.index("PROGRESS") + 1])
                readings.append((time.monotonic(), time.clock_gettime(clock), done))
            if len(readings) == STATUS_LINES:
                break
        process.terminate()
    if len(readings) < STATUS_LINES:
        sys.exit(f"hashcat ended with status {process.returncode}")
    wall, cpu, progress = (
        last - first for first, last in zip(readings[0], readings[-1])
    )
    return progress / wall, cpu / wall


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    search = [*SEARCH, f"--session=gpunap-{os.getpid()}", *sys.argv[2:]]
    ways = {
        "plain": [*search, "--spin-damp=0"],
        "--spin-damp=90": [*search, "--spin-damp=90"],
        "gpunap": [sys.argv[1], "run", "--", *search, "--spin-damp=0"],
    }
    for _ in range(ROUNDS):
        for way, command in ways.items():
            rate, cores = steady(command)
            print(f"{way}: {rate / 1e9:.3f} GH/s, {cores:.1%} CPU", flush=True)


if __name__ == "__main__":
    main()
