#!/usr/bin/env python3
"""Compares the ways to wait on plain loops. Needs a GPU, nvcc, PyTorch, CuPy and gpunap's wheel.

Usage: compare.py GPUNAP [ROUNDS]

Each client runs several times at once: plain, with the blocking flag, under `gpunap run` and, in Python,
with `gpunap.enable()` and with `gpunap.wait()`. They take turns on the GPU, so that drift in the host
hits all alike. A client reads "WAY MICROS STEPS", runs that many steps, and answers
"WALL CPU HOST RESULT", where HOST is the time that it spent launching.
"""

import random
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).parent
STEP_MICROS = [1000, 3000, 10000]
ROUND_MICROS = 300_000
MODES = ["plain", "blocking", "gpunap"]

Clients = dict[str, subprocess.Popen[str]]
Answer = tuple[float, float, float, str]


def ask(client: subprocess.Popen[str], request: str) -> Answer:
    assert client.stdin and client.stdout
    print(request, file=client.stdin, flush=True)
    wall, cpu, host, result = client.stdout.readline().split()
    return float(wall), float(cpu), float(host), result


def measure(clients: Clients, request: str, rounds: int) -> dict[str, list[Answer]]:
    """Runs the rounds, after one for warm-up."""
    answers: dict[str, list[Answer]] = {mode: [] for mode in clients}
    for _ in range(1 + rounds):
        for mode in random.sample(list(clients), len(clients)):
            answers[mode].append(ask(clients[mode], request))
        if len({answer[-1][3] for answer in answers.values()}) > 1:
            sys.exit(f"the results differ for {request}: {answers}")
    return {mode: answer[1:] for mode, answer in answers.items()}


def steps(name: str, clients: Clients, ways: list[str], rounds: int) -> None:
    for way in ways:
        for micros in STEP_MICROS:
            request = f"{way} {micros} {ROUND_MICROS // micros}"
            sums = {
                mode: [sum(column) for column in list(zip(*answers))[:3]]
                for mode, answers in measure(clients, request, rounds).items()
            }
            plain, _, host = sums["plain"]
            cells = [
                f"{mode} {plain / wall:6.1%} speed {cpu / wall:6.1%} CPU"
                for mode, (wall, cpu, _) in sums.items()
            ]
            print(name, way, micros, f"host work {host / plain:.1%}", *cells, sep=" | ")


def start(
    stack: ExitStack, command: list[str], gpunap: list[str], *more: str
) -> Clients:
    return {
        mode: stack.enter_context(
            subprocess.Popen(
                [*(gpunap if mode == "gpunap" else []), *command, mode],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        )
        for mode in [*MODES, *more]
    }


def main() -> None:
    gpunap = [sys.argv[1], "run", "--"]
    rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 3
    python = [sys.executable, str(HERE / "loop.py")]
    with ExitStack() as stack:
        torch = start(stack, [*python, "torch"], gpunap, "enable", "wait")
        cupy = start(stack, [*python, "cupy"], gpunap, "enable", "wait")
        loop = stack.enter_context(tempfile.TemporaryDirectory()) + "/loop"
        nvcc = ["nvcc", "-O2", "-arch=native", str(HERE / "loop.cu"), "-o", loop]
        subprocess.run(nvcc, check=True)
        cpp = start(stack, [loop], gpunap)
        for clients, way in [(torch, "item"), (cupy, "get"), (cpp, "stream")]:
            measure(clients, f"{way} 1000 1", 0)

        steps("C++", cpp, ["stream", "event", "device", "copy", "async-copy"], rounds)
        for name, clients, ways in [
            ("PyTorch", torch, ["item", "cpu", "synchronize"]),
            ("CuPy", cupy, ["get"]),
        ]:
            # Each process's state must take the same steps, so `wait` goes first and then drops out.
            steps(name, clients, ["stream"], rounds)
            del clients["wait"]
            steps(name, clients, ways, rounds)

    training = [sys.executable, str(HERE / "training.py")]
    plain = subprocess.check_output(training, text=True)
    for command in ([*gpunap, *training], [*training, "enable"]):
        if (napping := subprocess.check_output(command, text=True)) != plain:
            sys.exit(f"training differs in {command}:\n{plain}\n{napping}")
    print(f"training is the same:\n{plain}")


if __name__ == "__main__":
    main()
