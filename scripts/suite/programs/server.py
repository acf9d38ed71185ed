"""An inference server under full load: six threads with a stream each share one ResNet-18.

A request uploads 128 images from pinned memory, classifies them, and reads the scores back with
`.cpu()`. The batch is large enough for the GPU, and not Python's lock, to set the rate.
"""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import torch
import torchvision

from programs import Setting, Work
from programs.supervised import make_repeatable

THREADS = 6


def start(setting: Setting) -> Work:
    make_repeatable()
    with torch.device(setting.device):
        model = torchvision.models.resnet18().eval()
    side = setting.size(224, 32)
    shape = (THREADS, setting.size(128, 2), 3, side, side)
    payloads = torch.randint(256, shape, dtype=torch.uint8)
    if setting.on_gpu:
        payloads = payloads.pin_memory()
        # The threads' streams do not wait for the one that makes the weights.
        torch.cuda.synchronize()

    def serve(request: int) -> float:
        with torch.inference_mode():
            images = payloads[request % THREADS].to(setting.device, non_blocking=True)
            scores = model(images / 255).amax(1).cpu()
        return float(sum(scores.tolist()))

    everyone = Barrier(THREADS)

    def open_thread(number: int) -> None:
        # The barrier makes the pool give each of these calls a thread of its own.
        everyone.wait()
        if setting.on_gpu:
            torch.cuda.set_stream(torch.cuda.Stream())
        serve(number)

    pool = ThreadPoolExecutor(THREADS)
    list(pool.map(open_thread, range(THREADS)))
    return lambda steps: list(pool.map(serve, range(steps)))
