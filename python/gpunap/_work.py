"""Finding the driver's handle in a stream or an event of another package, without importing it."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from itertools import count
from operator import index
from typing import Any

from ._native import Work

_tokens = count(1)


def describe(x: Any, key: Hashable | None, work_size: int | None) -> Work:
    handle, is_event = _handle(x)
    number = 0 if key is None else hash((key,)) % 2**64 or 1
    size = 0 if work_size is None else index(work_size)
    if not 0 <= size < 2**64:
        raise ValueError(f"work_size is {size}, but must be from 0 to 2**64 - 1")
    device, has_size = -1 if is_event else _device(x), work_size is not None
    return Work(next(_tokens), number, size, handle, device, is_event, has_size)


def _handle(x: Any) -> tuple[int | None, bool]:
    """The handle, and whether it is an event's."""
    # PyTorch's.
    for name in ("cuda_stream", "cuda_event"):
        if (handle := getattr(x, name, x)) is not x:
            return handle, name == "cuda_event"
    if (protocol := getattr(x, "__cuda_stream__", None)) is not None:
        # The protocol's first form was an attribute.
        version, handle = protocol() if callable(protocol) else protocol
        if version != 0:
            raise TypeError(f"__cuda_stream__ has version {version!r}, and 0 is known")
        return int(handle), False
    kinds = type(x).__mro__
    is_event = any(kind.__name__ == "Event" for kind in kinds)
    is_stream = any(kind.__name__.endswith("Stream") for kind in kinds)
    packages = {kind.__module__.partition(".")[0] for kind in kinds}
    if "torch" in packages and (is_event or is_stream):
        return _of_any_device(x, is_event), is_event
    # CuPy's, and then those of cuda.core and Numba. Their memory has such attributes too.
    for name in ("ptr", "handle") if is_event or is_stream else ():
        if (handle := getattr(x, name, x)) is not x:
            # Numba's may be a pointer of ctypes.
            return int(getattr(handle, "value", handle) or 0), is_event
    raise TypeError(
        f"cannot wait for {type(x).__name__!r}: give a stream or event of PyTorch, CuPy, "
        "cuda.core or Numba, or an object with __cuda_stream__"
    )


def _of_any_device(x: Any, is_event: bool) -> int:
    """The handle of a `torch.Event` or a `torch.Stream`."""
    if x.device.type != "cuda":
        raise TypeError(f"cannot wait for {x!r}, which is not CUDA's")
    if is_event:
        return int(x.event_id)
    names = ("stream_id", "device_index", "device_type")
    own = sys.modules["torch"].cuda.Stream(**{name: getattr(x, name) for name in names})
    return int(own.cuda_stream)


def _device(stream: Any) -> int:
    """A default stream has the same handle on every device."""
    for name in ("device_index", "device_id"):
        if isinstance(device := getattr(stream, name, None), int):
            return device
    return -1
