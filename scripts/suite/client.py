"""One process of one program.

Usage: client.py PROGRAM MODE DEVICE

It sets the program up and answers `"ready"`. Then, for each number on standard input, it runs that
many steps and answers with a digest of their result. An answer is a line of JSON.
"""

import ctypes
import faulthandler
import hashlib
import json
import math
import os
import signal
import sys
from importlib import import_module

from catalog import PROGRAMS
from programs import Setting, Work

BLOCKING_SYNC = 4


def set_blocking_flag() -> None:
    """Also retains the primary context, since XLA resets the flags of one that is not yet active."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    status = (
        driver.cuInit(0)
        or driver.cuDevicePrimaryCtxSetFlags_v2(0, BLOCKING_SYNC)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    )
    if status:
        sys.exit(f"the blocking flag could not be set: CUDA error {status}")


def set_up(name: str, setting: Setting) -> Work:
    program = PROGRAMS[name]
    needs_flag = setting.blocking and setting.on_gpu and not program.own_context
    if needs_flag:
        set_blocking_flag()
    module, function = program.entry.split(".")
    work: Work = getattr(import_module(f"programs.{module}"), function)(setting)
    # Compiling and lazy loading are done here, where they are not measured.
    work(program.first_steps)
    if needs_flag:
        # In case the framework has put flags of its own in its place.
        set_blocking_flag()
    return work


def digest(result: list[float]) -> str | None:
    if not all(map(math.isfinite, result)):
        return None
    return hashlib.sha256(repr(result).encode()).hexdigest()[:16]


def main() -> None:
    name, mode, device = sys.argv[1:]
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)
    with open(os.dup(1), "w", buffering=1) as answers:
        # Whatever the libraries print must not be taken for an answer.
        os.dup2(2, 1)
        work = set_up(name, Setting(device, blocking=mode == "blocking"))
        print(json.dumps("ready"), file=answers)
        for line in sys.stdin:
            print(json.dumps(digest(work(int(line)))), file=answers)


if __name__ == "__main__":
    main()
