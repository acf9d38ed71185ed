"""What the PyTorch classifiers share: repeatable results, and a step of training."""

import os
from collections.abc import Callable
from typing import Any

import torch

from programs import Setting

CLASSES = 1000


def make_repeatable() -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.deterministic = True


def trainer(setting: Setting, model: Any, optimizer: Any) -> Callable[[Any, Any], Any]:
    """A step in mixed precision, from inputs and labels to a loss that stays on the device."""

    def train(inputs: Any, labels: Any) -> Any:
        optimizer.zero_grad()
        with torch.autocast(setting.device, torch.bfloat16, enabled=setting.on_gpu):
            loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return train
