"""CuPy: twelve threads with a stream each advance their own random number generators.

A step is one kernel of about 1.6 ms in each thread, and a wait for it. A kernel is a single warp, so
the streams run side by side. Without a GPU, hashing stands in.
"""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from programs import Setting, Work

THREADS = 12
WARP = 32
SOURCE = """
extern "C" __global__ void xorshift(unsigned *states) {
  unsigned state = states[threadIdx.x];
  for (int turn = 0; turn < 120000; turn++) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
  }
  states[threadIdx.x] = state;
}
"""


def on_gpu(seed: int) -> Work:
    cupy = import_module("cupy")
    kernel = cupy.RawKernel(SOURCE, "xorshift")
    kernel.compile()
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        states = cupy.array([seed * WARP + it for it in range(WARP)], dtype="uint32")

    def work(steps: int) -> list[float]:
        with stream:
            for _ in range(steps):
                kernel((1,), (WARP,), (states,))
                stream.synchronize()
            return list(states.tolist())

    return work


def on_cpu(seed: int) -> Work:
    state, block = hashlib.sha256(bytes([seed])), bytes(1 << 20)

    def work(steps: int) -> list[float]:
        for _ in range(steps):
            state.update(block)
        return list(state.digest())

    return work


def start(setting: Setting) -> Work:
    # A generator whose state is zero would stay there.
    tasks = list(map(on_gpu if setting.on_gpu else on_cpu, range(1, THREADS + 1)))
    pool = ThreadPoolExecutor(THREADS)

    def work(steps: int) -> list[float]:
        running = [pool.submit(task, steps) for task in tasks]
        return [number for task in running for number in task.result()]

    return work
