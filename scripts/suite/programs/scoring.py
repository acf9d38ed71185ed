"""CuPy: a mostly idle server, which gets a request about every 20 ms.

A request is a product of two matrices that takes about 1 ms, and a read-back of some scores. The
server notes how long each takes. Without a GPU, NumPy stands in.
"""

import random
import time
from importlib import import_module

from programs import Setting, Work

PAUSE_S = (0.014, 0.024)
SCORES = 16


def start(setting: Setting) -> Work:
    arrays = import_module("cupy" if setting.on_gpu else "numpy")
    width = setting.size(4096, 256)
    weights = arrays.sin(arrays.arange(width * width, dtype="float32"))
    weights = weights.reshape(width, width)
    queries, arrivals = weights[: setting.size(1408, 256)], random.Random(0)

    def work(steps: int) -> list[float]:
        scores: list[float] = []
        for number in range(steps):
            time.sleep(arrivals.uniform(*PAUSE_S))
            arrived = time.perf_counter()
            scores += (queries @ weights)[number % len(queries), :SCORES].tolist()
            setting.request_times.append(time.perf_counter() - arrived)
        return scores

    return work
