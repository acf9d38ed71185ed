"""The stand-in driver, used as CUDA's packages use the real one, and processes to use it in."""

import ctypes
import functools
import os
import subprocess
import sys
from ctypes import byref, c_uint32, c_uint64, c_void_p

CHILD = "GPUNAP_TEST_CHILD"


def own_process(*launcher, has_driver=True, **variables):
    """Runs a test in a new process, since a driver is loaded and hooked only once in each."""

    def decorate(test):
        @functools.wraps(test)
        def run(self):
            if CHILD in os.environ:
                return test(self)
            path = os.environ["GPUNAP_STANDIN"] if has_driver else ""
            env = {**os.environ, **variables, CHILD: "1", "LD_LIBRARY_PATH": path}
            python = [sys.executable, "-W", "error", "-m", "unittest", self.id()]
            child = subprocess.run(
                [*launcher, *python],
                cwd=os.path.dirname(__file__),
                env=env,
                capture_output=True,
                text=True,
                timeout=60,
                check=False,
            )
            self.assertEqual(child.returncode, 0, child.stderr)
            return self.assertIn("Ran 1 test", child.stderr)

        return run

    return decorate


class Stream:
    def __init__(self, handle):
        self.handle = handle

    def __cuda_stream__(self):
        return 0, self.handle


class Driver:
    def __init__(self, name="libcuda.so.1"):
        self.library = ctypes.CDLL(name)
        self.cuInit(0)
        self.use(0)
        module = self.make("cuModuleLoadData", None)
        self.task = self.make("cuModuleGetFunction", c_void_p(module), b"task")

    def __getattr__(self, name):
        def call(*arguments):
            status = getattr(self.library, name)(*arguments)
            assert status == 0, f"{name} gave {status}"

        return call

    def make(self, name, *arguments):
        made = c_void_p()
        getattr(self, name)(byref(made), *arguments)
        return made.value

    def use(self, device):
        self.cuCtxSetCurrent(c_void_p(self.make("cuDevicePrimaryCtxRetain", device)))

    def stream(self):
        return Stream(self.make("cuStreamCreate", 1))

    def event(self, stream):
        event = self.make("cuEventCreate", 2)
        self.cuEventRecord(c_void_p(event), c_void_p(stream.handle))
        return event

    def word(self):
        return c_uint32.from_address(self.make("cuMemHostAlloc", c_uint64(4), 2))

    def launch(self, stream, micros=0, gate=None, faults=False):
        """Returns a word that the kernel sets to 1, after its time and once its gate is not 0."""
        out = self.word()
        gate = 0 if gate is None else ctypes.addressof(gate)
        values = [1000 * micros, gate, 0 if faults else ctypes.addressof(out), 1]
        values = [c_uint64(value) for value in values]
        arguments = (c_void_p * 4)(*map(ctypes.addressof, values))
        shape, handle = [1] * 6 + [0], c_void_p(stream.handle)
        self.cuLaunchKernel(c_void_p(self.task), *shape, handle, arguments, None)
        return out

    def ask(self, name):
        first, second = c_uint64(), c_uint64()
        getattr(self, f"standin_{name}")(byref(first), byref(second))
        return first.value, second.value

    def spins(self, synchronize=None):
        """Whether the driver spins in most of five steps, on this thread.

        One wait proves nothing, since gpunap spins while a host holds up every sleep.
        """
        stream, before = self.stream(), self.ask("waits")[1]
        for _ in range(5):
            out = self.launch(stream, 50_000)
            (synchronize or self.cuStreamSynchronize)(c_void_p(stream.handle))
            assert out.value == 1
        return self.ask("waits")[1] - before >= 3
