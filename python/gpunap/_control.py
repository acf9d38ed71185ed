"""Turning gpunap on for the whole process, pausing it, and its report."""

from __future__ import annotations

import ctypes
import json
import os
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Literal

from . import _native
from ._native import Error, check, library, preloaded, seconds

DRIVER = "libcuda.so.1"

_lock = threading.Lock()
_enabled_with: list[tuple[float | None, float | None, str, float | None]] = []


class _Thread(threading.local):
    pauses = 0


this_thread = _Thread()


def enable(
    target_latency: float | None = None,
    max_latency: float | None = None,
    mode: Literal["nap", "block", "spin"] = "nap",
    target_percentile: float | None = None,
) -> None:
    """Does for this process what `gpunap run` does. It works at any time.

    Called before any CUDA package is imported, it also sees the kernels, and so predicts better.
    `target_latency` is the mean latency to hold and `max_latency` the longest sleep, in seconds.
    With `target_percentile`, from 50 to 99.9, the target is for that share of the waits.
    The first call's settings stay, and under `gpunap run` the command's do.

    Raises `Error` if there is no driver, or for the mode "block" if the driver is loaded already.
    It then changes nothing.
    """
    settings = (target_latency, max_latency, mode, target_percentile)
    arguments = (
        seconds("target_latency", target_latency),
        seconds("max_latency", max_latency),
        _percentile(target_percentile),
        str(mode).encode(),
        os.fsencode(_native.FOLDER),
    )
    with _lock:
        is_on = bool(preloaded() or _enabled_with)
        check(library().gpunap_python_enable(*arguments, is_on))
        if not is_on:
            _enabled_with.append(settings)
    if _enabled_with and settings not in (_enabled_with[0], (None, None, "nap", None)):
        message = "gpunap is enabled already, and keeps its first settings"
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def _percentile(value: float | None) -> ctypes.c_double | None:
    try:
        return None if value is None else ctypes.c_double(value)
    except (TypeError, OverflowError):
        message = f"target_percentile is {value!r}, but must be from 50 to 99.9"
        raise TypeError(message) from None


@contextmanager
def paused() -> Iterator[None]:
    """Lets this thread's waits spin for a section. Other threads go on as before."""
    _require_driver()
    pause = library().gpunap_python_pause
    # They are counted, since those of two tasks can end in either order.
    this_thread.pauses += 1
    try:
        pause(True)
        yield
    finally:
        this_thread.pauses -= 1
        pause(this_thread.pauses > 0)


class Stats(dict[str, Any]):
    """The fields of `--report-json`, as items and as attributes. It prints as the report does."""

    __module__ = "gpunap"

    version: str
    mode: str
    host: str
    started: str
    verdict: str
    wall_s: float
    cpu_s: float
    cpu_saved_s: float
    added_latency_s: float
    added_latency_bound_s: float
    gpu_time_s: float
    added_share: float
    lateness_median_s: float | None
    lateness_p99_s: float | None
    throttled_s: float | None
    waits: int
    cpu_uses: list[dict[str, Any]]
    calls: list[dict[str, Any]]
    processes: list[dict[str, Any]]
    not_counted: list[str]

    def __init__(self, figures: dict[str, Any], text: str) -> None:
        super().__init__(figures)
        vars(self).update(figures)
        self._text = text

    def __repr__(self) -> str:
        return self._text


def stats() -> Stats:
    """The report so far: of the waits since `enable()`, and those of `wait()` and `wait_async()`."""
    _require_driver()
    check(library().gpunap_python_report())
    figures, text = _native.text().split("\n", 1)
    return Stats(json.loads(figures), text.rstrip())


@cache
def _require_driver() -> None:
    with suppress(OSError):
        ctypes.CDLL(DRIVER, os.RTLD_NOLOAD)
        return
    # Loading it here would keep a later enable() from seeing the kernels.
    if not sys.executable or getattr(sys, "frozen", False):
        return
    probe = [sys.executable, "-ISc", f"import ctypes; ctypes.CDLL({DRIVER!r})"]
    if subprocess.run(probe, capture_output=True, check=False).returncode:
        raise Error(f"no usable NVIDIA driver was found ({DRIVER} could not be loaded)")
