"""Programs that know nothing of gpunap.

The sizes suit an H100. Weights are made on the device, which is quicker.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

Work = Callable[[int], list[float]]
"""Runs that many steps, leaves the GPU idle, and returns numbers that must not depend on the mode."""


@dataclass(frozen=True)
class Setting:
    device: str
    blocking: bool
    fills_caches: bool
    """True in one process of each program. No process works before all have been set up."""
    request_times: list[float] = field(default_factory=list)
    """Where a mostly idle program notes the seconds that each request took."""

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    def size(self, real: int, toy: int) -> int:
        return real if self.on_gpu else toy
