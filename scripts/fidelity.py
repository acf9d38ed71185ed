#!/usr/bin/env python3
"""Prints the simulator's cost against a GPU's, on the traces and with that host's calibration.

Usage: fidelity.py GPUNAP RESULTS

It takes about 75 s on the GPU. What it measures is kept in the folder RESULTS and used again, so
a changed simulator can be compared without one.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

STRATEGIES = ["gpunap", "block", "poll100"]
TOLERANCE = 0.15
# Both devices replay the same start of each trace, of this many microseconds.
LENGTH = 1.5e6


def copy_start(trace: Path, folder: Path) -> Path:
    copy, time = folder / trace.name, 0.0
    with trace.open(newline="") as source, copy.open("w", newline="") as sink:
        rows = csv.DictReader(source)
        writer = csv.DictWriter(sink, rows.fieldnames or [])
        writer.writeheader()
        for row in rows:
            writer.writerow(row)
            time += float(row["duration_us"])
            if time > LENGTH:
                break
    return copy


def kept(file: Path, command: list[str]) -> Path:
    if not file.exists():
        file.write_bytes(subprocess.check_output(command))
    return file


def costs(text: bytes) -> dict[tuple[str, str], float]:
    rows = json.loads(text)["rows"]
    return {(row["workload"], row["strategy"]): row["cost_us"] for row in rows}


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    gpunap, results = sys.argv[1], Path(sys.argv[2])
    results.mkdir(parents=True, exist_ok=True)
    whole = sorted((Path(__file__).parents[1] / "traces").glob("*.csv"))
    traces = [copy_start(trace, results) for trace in whole]
    bench = [
        gpunap,
        "bench",
        "--json",
        "--strategy",
        ",".join(STRATEGIES),
        *map(str, traces),
    ]
    host = kept(results / "host.json", [gpunap, "calibrate"])
    real = costs(kept(results / "gpu.json", [*bench, "--device", "cuda"]).read_bytes())
    simulated = costs(subprocess.check_output([*bench, "--host", str(host)]))
    for name in STRATEGIES:
        cells = [(trace.stem, name) for trace in traces]
        ratios = [simulated[cell] / real[cell] for cell in cells]
        close = sum(abs(ratio - 1) <= TOLERANCE for ratio in ratios)
        print(
            f"{name}: {close} of {len(ratios)} within {TOLERANCE:.0%},",
            f"geometric mean {geometric_mean(ratios):.2f}:",
            *(f"{ratio:.2f}" for ratio in ratios),
        )


if __name__ == "__main__":
    main()
