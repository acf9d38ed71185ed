"""The CPU time of a tree of processes, on Linux."""

import os
import time
from contextlib import suppress
from pathlib import Path


def members(session: int) -> list[int]:
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            if os.getsid(pid) == session:
                found.append(pid)
    return found


def of_session(session: int) -> float:
    """Seconds used so far by a session's processes, and by the children that they have reaped."""
    total = 0.0
    for pid in members(session):
        # A process may end at any point of this.
        with suppress(OSError):
            total += own(pid) + reaped(pid)
    return total


def own(pid: int) -> float:
    """Reads the clock that clock_getcpuclockid(3) names. /proc has the same in steps of 10 ms."""
    return time.clock_gettime((~pid << 3) | 2)


def reaped(pid: int) -> float:
    after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    user, system = after_name[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
