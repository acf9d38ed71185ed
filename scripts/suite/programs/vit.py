"""ViT-B/16 training in bfloat16, with `.item()` each step.

Four DataLoader workers crop and flip the images, and the loader pins each batch of 128.
"""

import random
from typing import Any

import torch
import torchvision

from programs import Setting, Work
from programs.supervised import CLASSES, make_repeatable, trainer

BORDER = 32


class Crops:
    """Each index always gives the same sample, whichever worker is asked."""

    def __init__(self, side: int) -> None:
        self.side = side
        shape = (256, 3, side + BORDER, side + BORDER)
        self.images = torch.randint(256, shape, dtype=torch.uint8)

    def __len__(self) -> int:
        return 1 << 40

    def __getitem__(self, index: int) -> tuple[Any, int]:
        draw, number = random.Random(index), index % len(self.images)
        top, left = draw.randrange(BORDER), draw.randrange(BORDER)
        crop = self.images[number, :, top : top + self.side, left : left + self.side]
        return crop.flip(2) if draw.random() < 0.5 else crop, number % CLASSES


def start(setting: Setting) -> Work:
    make_repeatable()
    # Attention's backward pass is repeatable only in this mode, which would also fill new tensors.
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    side = setting.size(224, 32)
    loader = torch.utils.data.DataLoader(
        Crops(side), setting.size(128, 2), num_workers=4, pin_memory=setting.on_gpu
    )
    batches = iter(loader)
    with torch.device(setting.device):
        model = torchvision.models.vit_b_16(image_size=side)
    train = trainer(setting, model, torch.optim.AdamW(model.parameters(), lr=1e-4))

    def step() -> float:
        images, labels = (
            it.to(setting.device, non_blocking=True) for it in next(batches)
        )
        return float(train(images / 127.5 - 1, labels).item())

    return lambda steps: [step() for _ in range(steps)]
