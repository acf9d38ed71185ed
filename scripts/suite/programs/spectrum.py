"""CuPy: the strongest frequencies of a signal of four million samples, by an FFT, a sort and a mask.

The sort, the mask and the result each wait for the GPU, briefly. Without a GPU, NumPy stands in.
"""

from importlib import import_module

from programs import Setting, Work

PEAKS = 1000


def start(setting: Setting) -> Work:
    arrays = import_module("cupy" if setting.on_gpu else "numpy")
    times = arrays.arange(setting.size(1 << 22, 1 << 14), dtype="float32")
    signal = arrays.sin(times * times).astype("complex64")

    def step() -> float:
        power = arrays.abs(arrays.fft.fft(signal))
        threshold = arrays.sort(power)[-PEAKS]
        return float(power[power >= threshold].sum())

    return lambda steps: [step() for _ in range(steps)]
