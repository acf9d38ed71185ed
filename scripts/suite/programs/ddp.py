"""DistributedDataParallel training of an MLP in bfloat16, with `.item()` each step.

NCCL refuses two ranks on one GPU, so the world has one. The gradient buckets, NCCL's stream and the
watchdog thread that polls its events are all there; traffic between GPUs is not.
"""

import atexit
import os

import torch
import torch.distributed as dist

from programs import Setting, Work
from programs.supervised import CLASSES, make_repeatable, trainer


def start(setting: Setting) -> Work:
    make_repeatable()
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    if setting.on_gpu:
        torch.cuda.set_device(0)
    backend = "nccl" if setting.on_gpu else "gloo"
    dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
    atexit.register(dist.destroy_process_group)

    size = width = setting.size(4096, 64)
    with torch.device(setting.device):
        layers = []
        for _ in range(8):
            layers += [torch.nn.Linear(width, width), torch.nn.GELU()]
        network = torch.nn.Sequential(*layers, torch.nn.Linear(width, CLASSES))
        inputs, labels = torch.randn(size, width), torch.randint(CLASSES, (size,))
    model = torch.nn.parallel.DistributedDataParallel(
        network, device_ids=[0] if setting.on_gpu else None
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-2, momentum=0.9)
    train = trainer(setting, model, optimizer)
    return lambda steps: [train(inputs, labels).item() for _ in range(steps)]
