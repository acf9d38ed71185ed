"""Wait for CUDA work about as promptly as spinning does, without burning a core.

`enable()` covers every wait of the process. `wait()` and `wait_async()` replace single ones.
"""

from ._async import wait_async
from ._control import Stats, enable, paused, stats
from ._native import Error
from ._wait import wait

__all__ = ["Error", "Stats", "enable", "paused", "stats", "wait", "wait_async"]
