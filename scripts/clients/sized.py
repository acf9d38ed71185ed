#!/usr/bin/env python3
"""Records the waits of PyTorch work of random sizes, under spinning, as traces with sizes.

Usage: sized.py FOLDER
"""

import random
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

WAITS = 1000

Launch = Callable[[int], object]


def sorting() -> Launch:
    values = torch.rand(50_000_000)
    return lambda length: values[:length].sort()


def prefill() -> Launch:
    """Two causal layers of the width of an 8-billion-weight model, with random weights."""
    width, heads, linear = 4096, 32, torch.nn.functional.linear

    def weights(rows: int, columns: int) -> torch.Tensor:
        return torch.randn(rows, columns, dtype=torch.bfloat16) / columns**0.5

    shapes = [(3 * width, width), (width, width), (7 * width, width), (width, 14_336)]
    layers = [[weights(*shape) for shape in shapes] for _ in range(2)]
    prompt = weights(8192, width)

    def launch(tokens: int) -> object:
        state = prompt[:tokens]
        for project, merge, up, down in layers:
            parts = linear(torch.rms_norm(state, [width]), project)
            parts = parts.view(1, tokens, 3, heads, -1).permute(2, 0, 3, 1, 4)
            attended = torch.nn.functional.scaled_dot_product_attention(
                *parts, is_causal=True
            )
            state = state + linear(attended.transpose(1, 2).reshape(tokens, -1), merge)
            gate, value = linear(torch.rms_norm(state, [width]), up).chunk(2, -1)
            state = state + linear(torch.nn.functional.silu(gate) * value, down)
        return state

    return launch


def record(path: Path, launch: Launch, least: int, most: int) -> None:
    def timed(size: int) -> float:
        launch(size)
        start = time.perf_counter()
        torch.cuda.synchronize()
        return 1e6 * (time.perf_counter() - start)

    draw = random.Random(0).random
    sizes = [round(least * (most / least) ** draw()) for _ in range(WAITS)]
    # These load the kernels and fill the allocator's cache.
    for size in [most, *sizes[:50]]:
        timed(size)
    rows = [f"{timed(size):.1f},{size}\n" for size in sizes]
    path.write_text("".join(["duration_us,work_size\n", *rows]))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    torch.set_default_device("cuda")
    # cuDNN would plan anew for each length.
    torch.backends.cuda.enable_cudnn_sdp(False)
    with torch.inference_mode():
        record(folder / "sort-lengths.csv", sorting(), 2_000_000, 50_000_000)
        record(folder / "prefill-prompts.csv", prefill(), 512, 8192)


if __name__ == "__main__":
    main()
