"""Training of an MLP in bfloat16, with `.item()` each step, on spectra that three workers compute.

A batch takes a worker about 20 ms and the GPU about 8, so on two cores the workers set the rate.
Each call is one whole epoch: no batch is prefetched before it starts or after it ends.
"""

from typing import Any

import numpy as np
import torch

from programs import Setting, Work
from programs.supervised import CLASSES, make_repeatable, trainer

WORKERS = 3
SAMPLES, BANDS = 64, 32


class Batches:
    """Each index always gives the same batch, whichever worker is asked."""

    def __init__(self, size: int) -> None:
        self.size, self.window = size, np.hanning(SAMPLES).astype(np.float32)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        draw = np.random.default_rng(index)
        frames = draw.standard_normal((self.size, SAMPLES), np.float32) * self.window
        spectra = np.log1p(np.abs(np.fft.rfft(frames)[:, :BANDS]), dtype=np.float32)
        return spectra, draw.integers(CLASSES, size=self.size)


def start(setting: Setting) -> Work:
    make_repeatable()
    torch.set_num_threads(1)
    epoch: list[int] = []
    loader = torch.utils.data.DataLoader(
        Batches(setting.size(12288, 1024)),
        batch_size=None,
        sampler=epoch,
        num_workers=WORKERS,
        persistent_workers=True,
    )
    # An empty epoch forks the workers, which is cheaper before CUDA has started.
    list(loader)
    width = setting.size(4096, 16)
    with torch.device(setting.device):
        model = torch.nn.Sequential(torch.nn.Linear(BANDS, width))
        for outputs in (width, width, width, CLASSES):
            model.extend([torch.nn.GELU(), torch.nn.Linear(width, outputs)])
    train = trainer(setting, model, torch.optim.SGD(model.parameters(), lr=1e-2))

    def work(steps: int) -> list[float]:
        epoch[:] = range(steps)
        return [
            train(*(part.to(setting.device) for part in batch)).item()
            for batch in loader
        ]

    return work
