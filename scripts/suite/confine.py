"""Gives a running session less CPU than the machine has, on Linux."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from cpu_time import members

PERIOD_US = 100_000
# A killed process stays in its cgroup until the driver has freed its memory.
REMOVAL_S = 10.0


def pin(session: int, cores: int) -> None:
    """Every session gets the same cores. Interrupts favour the first ones, so these are the last."""
    chosen = sorted(os.sched_getaffinity(0))[-cores:]
    for pid in members(session):
        # A process or a thread may end at any point of this.
        with suppress(FileNotFoundError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(int(thread), chosen)


def move(session: int, cgroup: Path) -> None:
    for pid in members(session):
        with suppress(ProcessLookupError):
            (cgroup / "cgroup.procs").write_text(str(pid))


@contextmanager
def quota(cpus: int) -> Iterator[Path]:
    """An empty cgroup with that quota. Raises `OSError` where none can be made."""
    top, is_v2 = hierarchy()
    with ExitStack() as stack:
        enabled = top / "cgroup.subtree_control"
        if is_v2 and "cpu" not in enabled.read_text().split():
            enabled.write_text("+cpu")
            stack.callback(enabled.write_text, "-cpu")
        cgroup = Path(mkdtemp(prefix="gpunap-suite-", dir=top))
        stack.callback(remove, cgroup)
        if is_v2:
            (cgroup / "cpu.max").write_text(f"{cpus * PERIOD_US} {PERIOD_US}")
        else:
            (cgroup / "cpu.cfs_period_us").write_text(str(PERIOD_US))
            (cgroup / "cpu.cfs_quota_us").write_text(str(cpus * PERIOD_US))
        yield cgroup


def hierarchy() -> tuple[Path, bool]:
    """Where the controller `cpu` is mounted, and whether that is cgroup v2."""
    for mount in Path("/proc/mounts").read_text().splitlines():
        _, top, kind, options, *_ = mount.split()
        if kind == "cgroup" and "cpu" in options.split(","):
            return Path(top), False
        controllers = Path(top, "cgroup.controllers")
        if kind == "cgroup2" and "cpu" in controllers.read_text().split():
            return Path(top), True
    raise OSError("the controller cpu is not mounted")


def remove(cgroup: Path) -> None:
    deadline = time.monotonic() + REMOVAL_S
    while time.monotonic() < deadline:
        with suppress(OSError):
            return cgroup.rmdir()
        time.sleep(0.02)
    print(f"the cgroup {cgroup} could not be removed", file=sys.stderr)
