"""Loading the package's native half and the preload library, and their results."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_uint64, c_void_p
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
CONTROL = "gpunap_control_2"

# Its functions' results, besides zero.
RUNNING, BAD_VALUE, FAILED, RESET, EMPTY = 1, 2, 3, 4, 5

# A time that is not given.
NO_TIME = float("nan")


class Error(RuntimeError):
    """There is no driver, the driver reported an error, or a mode was asked for too late."""

    __module__ = "gpunap"


class Work(ctypes.Structure):
    _fields_ = (
        ("token", c_uint64),
        ("key", c_uint64),
        ("size", c_uint64),
        ("handle", c_void_p),
        ("device", ctypes.c_int32),
        ("is_event", c_bool),
        ("has_size", c_bool),
    )


FUNCTIONS = {
    "connect": (None, [c_void_p]),
    "text": (c_char_p, []),
    "enable": (
        c_int,
        [c_double, c_double, POINTER(c_double), c_char_p, c_char_p, c_bool],
    ),
    "report": (c_int, []),
    "pause": (None, [c_bool]),
    "new": (c_int, [POINTER(c_void_p)]),
    "wait": (c_int, [c_void_p, POINTER(Work), c_double, POINTER(c_uint64)]),
    "remove": (c_int, [c_void_p, c_uint64]),
}


@cache
def preloaded() -> ctypes.CDLL | None:
    """The preload library, if the process was started with it."""
    try:
        program = ctypes.CDLL(None)
    except (OSError, TypeError):
        return None
    return program if hasattr(program, "gpunap_find_next") else None


@cache
def library() -> ctypes.CDLL:
    try:
        preload = preloaded() or ctypes.CDLL(str(FOLDER / "libgpunap_preload.so"))
        found = ctypes.CDLL(str(FOLDER / "libgpunap_python.so"))
    except OSError as error:
        raise Error(f"gpunap's library could not be loaded: {error}") from None
    if not hasattr(preload, CONTROL):
        raise Error("another version of gpunap runs this: use `python -m gpunap run`")
    for name, (result, arguments) in FUNCTIONS.items():
        function = getattr(found, f"gpunap_python_{name}")
        function.restype, function.argtypes = result, arguments
    found.gpunap_python_connect(ctypes.addressof(c_int.in_dll(preload, CONTROL)))
    return found


def text() -> str:
    """What the last call on this thread left."""
    left: bytes = library().gpunap_python_text()
    return left.decode()


def failure(status: int) -> Exception:
    return ValueError(text()) if status == BAD_VALUE else Error(text())


def check(status: int) -> None:
    if status:
        raise failure(status)


def seconds(name: str, time: float | None) -> float:
    """A time that the user gave, as the library takes it."""
    if time is None:
        return NO_TIME
    try:
        is_valid = time >= 0
    except TypeError:
        raise TypeError(
            f"{name} is {time!r}, but must be a number of seconds"
        ) from None
    if not is_valid:
        raise ValueError(f"{name} is {time!r}, but must be zero or more seconds")
    return float(time)
