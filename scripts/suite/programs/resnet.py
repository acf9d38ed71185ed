"""ResNet-50 training in bfloat16, on batches of 256, in three forms that wait in different places."""

from collections.abc import Callable
from itertools import cycle
from typing import Any

import torch
import torchvision

from programs import Setting, Work
from programs.supervised import CLASSES, make_repeatable, trainer

LOG_EVERY = 50


def reading_each_step(setting: Setting) -> Work:
    """Waits in `.item()`."""
    return logging(training(setting, setting.device), 1)


def logging_seldom(setting: Setting) -> Work:
    """Runs ahead of the GPU, and so waits in launches into a full queue."""
    return logging(training(setting, setting.device), LOG_EVERY)


def uploading(setting: Setting) -> Work:
    """Logs as seldom, and waits in the upload of each batch from pageable memory."""
    return logging(training(setting, "cpu"), LOG_EVERY)


def training(setting: Setting, data_device: str) -> Callable[[], Any]:
    make_repeatable()
    size, side = setting.size(256, 2), setting.size(224, 33)
    with torch.device(setting.device):
        model = torchvision.models.resnet50().to(memory_format=torch.channels_last)
    with torch.device(data_device):
        images = torch.randn(2, size, side, side, 3).permute(0, 1, 4, 2, 3)
        labels = torch.randint(CLASSES, (2, size))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    train, batches = trainer(setting, model, optimizer), cycle(zip(images, labels))
    return lambda: train(*(part.to(setting.device) for part in next(batches)))


def logging(step: Callable[[], Any], every: int) -> Work:
    def work(steps: int) -> list[float]:
        log = []
        for number in range(1, steps + 1):
            loss = step()
            if number % every == 0 or number == steps:
                log.append(loss.item())
        return log

    return work
