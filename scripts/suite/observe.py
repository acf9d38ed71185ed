"""Asks the gpunap command about a process that is running under it."""

import json
import subprocess
import time
from collections.abc import Callable
from tempfile import TemporaryFile
from typing import Any

from contender import Contender, Failure

# How much longer than it should a command may take.
GRACE_S = 15.0


def status(gpunap: str, job: Contender) -> dict[str, Any]:
    command = [gpunap, "status", "--json", str(job.process.pid)]
    return answer(command, 0.0, lambda: time.sleep(0.005))


def compare(gpunap: str, job: Contender, seconds: float, steps: int) -> dict[str, Any]:
    """Meanwhile the job works without a pause, so many steps at a time."""
    options = ["--pid", str(job.process.pid), "--seconds", f"{seconds:g}", "--json"]
    job.switch("gpunap")
    command = [gpunap, "compare", *options]
    return answer(command, seconds, lambda: job.ask(str(steps), "the live comparison"))


def answer(
    command: list[str], seconds: float, meanwhile: Callable[[], object]
) -> dict[str, Any]:
    """The JSON object that a command prints, which should take it so many seconds."""
    name, deadline = f"gpunap {command[1]}", time.monotonic() + seconds + GRACE_S
    # A pipe that nobody reads meanwhile could fill.
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
        ) as process:
            try:
                while process.poll() is None:
                    if time.monotonic() > deadline:
                        raise Failure(f"{name} took over {seconds + GRACE_S:g} s")
                    meanwhile()
            finally:
                process.kill()
        output.seek(0)
        errors.seek(0)
        text, complaint = output.read(), errors.read().strip()
    if process.returncode:
        raise Failure(f"{name} ended with status {process.returncode}\n{complaint}")
    try:
        printed = json.loads(text)
    except ValueError:
        printed = None
    if not isinstance(printed, dict):
        raise Failure(f"{name} printed no JSON object, but {text!r}")
    return printed
