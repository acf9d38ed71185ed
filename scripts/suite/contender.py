"""Drives one process of client.py from outside, and times its turns."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cpu_time
from catalog import Program
from record import MODES, Turn

CLIENT = Path(__file__).with_name("client.py")
TAIL_LINES = 25


@dataclass(frozen=True)
class Launch:
    gpunap: str
    other: str | None
    """Another build of the command, to compare with."""
    device: str
    env: dict[str, str]
    timeout_s: float
    block: bool
    """Whether to try `gpunap run --mode block` too."""

    def processes(self, program: Program) -> list[str]:
        """The ways that get a process of their own."""
        ways = ["plain", "gpunap"]
        ways += ["blocking"] * (program.own_context and program.can_block)
        ways += ["block"] * (self.block and not program.on_opencl)
        return ways + ["other"] * bool(self.other)


class Failure(Exception):
    """A process failed or hung. The message ends with the tail of its standard error."""


class Contender:
    def __init__(self, name: str, way: str, launch: Launch, folder: Path) -> None:
        self.way, self.timeout_s = way, launch.timeout_s
        self.log, self.report_file = folder / f"{way}.log", folder / f"{way}.json"
        command = [sys.executable, str(CLIENT), name, way, launch.device]
        if way in MODES:
            options = ["--mode", MODES[way], "--report-json", str(self.report_file)]
            command = [launch.gpunap, "run", *options, "--", *command]
        elif way == "other" and launch.other:
            command = [launch.other, "run", "--", *command]
        with self.log.open("w") as log:
            # Its session tells which processes to count and to end.
            self.process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, **launch.env},
                start_new_session=True,
            )
        assert self.process.stdin and self.process.stdout
        self.requests, self.answers = self.process.stdin, self.process.stdout

    def answer(self, during: str) -> Any:
        if not select.select([self.answers], [], [], self.timeout_s)[0]:
            raise self.hung(during)
        line = self.answers.readline()
        if not line:
            raise self.failure(f"ended with status {self.status()} during {during}")
        try:
            return json.loads(line)
        except ValueError:
            raise self.failure(f"answered {line!r} during {during}") from None

    def ask(self, request: str, during: str) -> Any:
        # If it has died, the missing answer says how.
        with suppress(BrokenPipeError):
            self.requests.write(f"{request}\n".encode())
        return self.answer(during)

    def switch(self, way: str) -> None:
        self.ask(way, f"the switch to {way}")

    def turn(self, steps: int) -> Turn:
        cpu = cpu_time.of_session(self.process.pid)
        start = time.perf_counter()
        digest, requests = self.ask(str(steps), f"a turn of {steps} steps")
        wall = time.perf_counter() - start
        cpu = cpu_time.of_session(self.process.pid) - cpu
        return Turn(steps, wall, cpu, digest, requests)

    def dismiss(self) -> None:
        self.requests.close()

    def expect_success(self) -> None:
        if status := self.status():
            raise self.failure(f"ended with status {status}")

    def report(self) -> dict[str, Any]:
        try:
            report: dict[str, Any] = json.loads(self.report_file.read_text())
        except (OSError, ValueError) as error:
            raise self.failure(f"left no report: {error}") from None
        return report

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self.process.wait()
        self.requests.close()
        self.answers.close()

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def status(self) -> int:
        try:
            return self.process.wait(self.timeout_s)
        except subprocess.TimeoutExpired:
            raise self.hung("its exit") from None

    def hung(self, during: str) -> Failure:
        # The client answers this signal with the stack of every thread.
        self.send(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        return self.failure(f"timed out after {self.timeout_s:g} s during {during}")

    def failure(self, what: str) -> Failure:
        tail = self.log.read_text(errors="replace").splitlines()[-TAIL_LINES:]
        return Failure("\n".join([f"the {self.way} process {what}", *tail]))
