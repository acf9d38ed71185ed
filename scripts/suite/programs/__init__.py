"""Programs that know nothing of gpunap.

A set-up waits for the GPU as little as it can, since gpunap's report counts those waits and the
turns do not. That is why weights are made on the device. The sizes suit an H100, and three processes
of a program fit in its 80 GB together.
"""

from collections.abc import Callable
from dataclasses import dataclass

Work = Callable[[int], list[float]]
"""Runs that many steps, leaves the GPU idle, and returns numbers that must not depend on the mode."""


@dataclass(frozen=True)
class Setting:
    device: str
    blocking: bool

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    def size(self, real: int, toy: int) -> int:
        return real if self.on_gpu else toy
