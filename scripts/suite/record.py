"""What is measured of one program."""

from dataclasses import dataclass, field
from typing import Any

# The ways that run under `gpunap run` with a report, and the mode of each.
MODES = {"gpunap": "nap", "block": "block"}


@dataclass(frozen=True)
class Turn:
    steps: int
    wall_s: float
    cpu_s: float
    digest: str | None
    """Of the result; None if that holds an infinity or a NaN, which would hide any difference."""
    requests_s: float | None = None
    """What a mostly idle program's requests took, by its own clock."""

    @property
    def time_s(self) -> float:
        """What the work took."""
        return self.wall_s if self.requests_s is None else self.requests_s


Round = dict[str, Turn]
"""One turn of each way, in the order in which they ran. Only some rounds have the way block."""


@dataclass
class Record:
    name: str
    warm_up: list[Round] = field(default_factory=list)
    """Each way has a process of its own, and all do the same work from the start."""
    runs: list[Round] = field(default_factory=list)
    """Plain, gpunap and, where a flag can be set, blocking take turns in one process."""
    lead_ins: list[Round] = field(default_factory=list)
    """Under a quota, the work that came just before each turn of `runs`."""
    before: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What `gpunap status --json` printed before the rounds, for the ways gpunap and block."""
    after: dict[str, dict[str, Any]] = field(default_factory=dict)
    live: dict[str, Any] | None = None
    """What `gpunap compare --pid --json` printed."""
    report: dict[str, Any] | None = None
    """What `gpunap run --report-json` wrote for the way gpunap, set-up and all."""
    took_s: dict[str, float] = field(default_factory=dict)
    """For each phase."""
    skipped: str | None = None
    failure: str | None = None

    def fail(self, failure: Exception) -> None:
        self.failure = "\n".join(filter(None, [self.failure, str(failure)]))
