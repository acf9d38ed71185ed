#!/usr/bin/env python3
"""Regenerates the PTX beside each CUDA source file, or checks it with --check.

It needs no GPU and no toolkit, only: pip install nvidia-cuda-nvrtc-cu12==12.0.140
That compiler gives PTX 8.0 for sm_50, which loads on every driver from CUDA 12.0 on.
"""

import argparse
import ctypes
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = ("bench/kernels", "examples/kernels", "sim/tests/kernels")


def load_nvrtc() -> ctypes.CDLL:
    folder = Path(sysconfig.get_path("purelib"), "nvidia/cuda_nvrtc/lib")
    if not folder.is_dir():
        sys.exit("first run: pip install nvidia-cuda-nvrtc-cu12==12.0.140")
    # The compiler opens its built-ins by name, which finds them only if already loaded.
    for builtins in folder.glob("libnvrtc-builtins.so*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(folder / "libnvrtc.so.12"))


def fetch(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> str:
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{what}")(program, text)
    return text.value.decode()


def compile_to_ptx(nvrtc: ctypes.CDLL, source: Path) -> str:
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None
    )
    options = (ctypes.c_char_p * 1)(b"--gpu-architecture=compute_50")
    failed = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = fetch(nvrtc, program, "ProgramLog").strip()
    if failed or log:
        sys.exit(f"{source} does not compile without warnings:\n{log}")
    return fetch(nvrtc, program, "PTX")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if any PTX is stale")
    check = parser.parse_args().check
    nvrtc = load_nvrtc()
    for folder in FOLDERS:
        for source in sorted((ROOT / folder).glob("*.cu")):
            ptx, target = compile_to_ptx(nvrtc, source), source.with_suffix(".ptx")
            if not check:
                target.write_text(ptx)
            elif not target.exists() or target.read_text() != ptx:
                sys.exit(f"{target} is stale; run scripts/build_ptx.py")


if __name__ == "__main__":
    main()
