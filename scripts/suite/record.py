"""What is measured of one program."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Turn:
    steps: int
    wall_s: float
    cpu_s: float
    digest: str | None
    """Of the result; None if that holds an infinity or a NaN, which would hide any difference."""


Round = dict[str, Turn]
"""One turn of each way, in the order in which they ran."""


@dataclass
class Record:
    name: str
    warm_up: list[Round] = field(default_factory=list)
    """Each way has a process of its own, and all do the same work from the start."""
    runs: list[Round] = field(default_factory=list)
    """Plain, gpunap and, where a flag can be set, blocking take turns in one process."""
    report: dict[str, Any] | None = None
    """What `gpunap run --report-json` wrote."""
    skipped: str | None = None
    failure: str | None = None
