"""One process of one program.

Usage: client.py PROGRAM WAY DEVICE

It sets the program up to wait in that way, and answers with the time on the monotonic clock. Then
it answers each line of standard input with a line of JSON. A number makes it run that many steps, and
gets a digest of their result and, from a mostly idle program, the time of its requests. The name of a
way makes it wait like that from now on.
"""

import ctypes
import faulthandler
import hashlib
import json
import math
import os
import signal
import sys
import time
from importlib import import_module

from catalog import PROGRAMS, Program
from programs import Setting, Work

BLOCKING_SYNC = 4


def set_flags(flags: int) -> None:
    """Also retains the primary context, since XLA resets the flags of one that is not yet active."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    status = (
        driver.cuInit(0)
        or driver.cuDevicePrimaryCtxSetFlags_v2(0, flags)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    )
    if status:
        sys.exit(f"the context's flags could not be set: CUDA error {status}")


def set_up(program: Program, setting: Setting) -> Work:
    module, function = program.entry.split(".")
    work: Work = getattr(import_module(f"programs.{module}"), function)(setting)
    # Compiling and lazy loading are done here, where they are not measured.
    work(program.first_steps)
    return work


def switch(way: str, has_flags: bool) -> None:
    """For a process under `gpunap run`, and for the children that it has yet to start."""
    ctypes.CDLL(None).gpunap_suspend(way != "gpunap")
    os.environ["GPUNAP_OFF"] = "0" if way == "gpunap" else "1"
    if has_flags:
        set_flags(BLOCKING_SYNC if way == "blocking" else 0)


def digest(result: list[float]) -> str | None:
    if not all(map(math.isfinite, result)):
        return None
    return hashlib.sha256(repr(result).encode()).hexdigest()[:16]


def main() -> None:
    name, way, device = sys.argv[1:]
    program = PROGRAMS[name]
    setting = Setting(device, blocking=way == "blocking", fills_caches=way == "plain")
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)
    with open(os.dup(1), "w", buffering=1) as answers:
        # Whatever the libraries print must not be taken for an answer.
        os.dup2(2, 1)
        work = set_up(program, setting)
        print(json.dumps(time.monotonic()), file=answers)
        for request in map(str.strip, sys.stdin):
            answer: object = request
            if request.isdigit():
                setting.request_times.clear()
                result = work(int(request))
                answer = [digest(result), sum(setting.request_times) or None]
            else:
                switch(request, setting.on_gpu and not program.own_context)
            print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main()
