"""`wait`."""

import _thread
import ctypes
import os
import signal
import sys
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_uint64, c_void_p
from types import SimpleNamespace

import gpunap
from driver import Driver, Stream, own_process


def like_cupy(name, handle, **more):
    return type(name, (), {"ptr": handle, **more})()


def once_it_waits(driver, act):
    """Acts on another thread, after this one has polled again."""
    looks = driver.ask("looks")[0]

    def run():
        while driver.ask("looks")[0] < looks + 3:
            threading.Event().wait(0.001)
        act()

    thread = threading.Thread(target=run)
    thread.start()
    return thread


class Wait(unittest.TestCase):
    @own_process()
    def test_each_kind_of_object_is_waited_for_without_the_drivers_spin(self):
        driver = Driver()
        stream = driver.stream()
        kinds = [
            lambda: stream,
            lambda: SimpleNamespace(__cuda_stream__=(0, stream.handle)),
            lambda: SimpleNamespace(cuda_stream=stream.handle, device_index=0),
            lambda: SimpleNamespace(cuda_event=driver.event(stream)),
            lambda: like_cupy("ExternalStream", stream.handle, device_id=-1),
            lambda: like_cupy("Event", driver.event(stream)),
        ]
        for kind, key in zip(kinds, [None, "step", 0, ("a", 1), -1, None]):
            out = driver.launch(stream, 60_000)
            gpunap.wait(kind(), key=key)
            self.assertEqual(out.value, 1)
        self.assertEqual(
            (driver.ask("waits")[1], gpunap.stats().waits), (0, len(kinds))
        )

    @own_process()
    def test_so_are_those_of_pytorch_for_any_device_of_cuda_core_and_of_numba(self):
        driver = Driver()
        stream = driver.stream()

        def like(package, name, **fields):
            return type(name, (), {"__module__": package, **fields})()

        own = {7: SimpleNamespace(cuda_stream=stream.handle)}
        cuda = SimpleNamespace(Stream=lambda stream_id, **_: own[stream_id])
        sys.modules["torch"] = SimpleNamespace(cuda=cuda)
        on = {"device": SimpleNamespace(type="cuda"), "device_index": 0}
        for kind in [
            lambda: like("torch", "Stream", stream_id=7, device_type=1, **on),
            lambda: like("torch", "Event", event_id=driver.event(stream), **on),
            lambda: like("cuda.core", "Event", handle=driver.event(stream)),
            lambda: like("numba", "Event", handle=c_void_p(driver.event(stream))),
        ]:
            out = driver.launch(stream, 30_000)
            gpunap.wait(kind())
            self.assertEqual(out.value, 1)
        elsewhere = like("torch", "Stream", device=SimpleNamespace(type="cpu"))
        self.assertRaisesRegex(TypeError, "not CUDA's", gpunap.wait, elsewhere)

    @own_process(STANDIN_LIMITED="1")
    def test_so_is_a_stream_whose_context_the_driver_does_not_tell(self):
        driver = Driver()
        out = driver.launch(stream := driver.stream(), 30_000)
        gpunap.wait(stream)
        self.assertEqual(out.value, 1)

    @own_process()
    def test_a_wait_gives_the_pools_unused_memory_back(self):
        driver, reserved = Driver(), c_uint64()
        stream = driver.stream()
        handle = c_void_p(stream.handle)
        driver.cuMemFreeAsync(
            driver.make("cuMemAllocAsync", c_uint64(64), handle), handle
        )
        gpunap.wait(stream)
        driver.cuMemPoolGetAttribute(None, 5, byref(reserved))
        self.assertEqual(reserved.value, 0)

    @own_process()
    def test_a_size_is_a_whole_number_of_64_bits(self):
        driver = Driver()
        stream = driver.stream()
        for key, size in [(None, 0), ("step", 7), ("step", 2**64 - 1)]:
            out = driver.launch(stream, 2000)
            gpunap.wait(stream, key, work_size=size)
            self.assertEqual(out.value, 1)
        for wrong, kind in [(-1, ValueError), (2**64, ValueError), (1.5, TypeError)]:
            self.assertRaises(kind, gpunap.wait, stream, work_size=wrong)

    @own_process()
    def test_an_event_that_was_never_recorded_is_done(self):
        for handle in (0, None):
            self.assertIsNone(
                gpunap.wait(SimpleNamespace(cuda_event=handle), timeout=0)
            )

    @own_process()
    def test_a_default_stream_is_that_of_its_own_device(self):
        driver = Driver()
        gate = driver.word()
        driver.use(1)
        out = driver.launch(Stream(0), gate=gate)
        driver.use(0)
        first, second = (SimpleNamespace(cuda_stream=0, device_index=n) for n in (0, 1))
        gpunap.wait(first, timeout=0)
        self.assertRaises(TimeoutError, gpunap.wait, second, timeout=0.06)
        gate.value = 1
        gpunap.wait(second)
        self.assertEqual(out.value, 1)
        self.assertEqual(driver.make("cuCtxGetDevice") or 0, 0)

    @own_process()
    def test_a_default_stream_of_no_known_device_is_refused(self):
        Driver()
        with ThreadPoolExecutor() as pool:
            error = pool.submit(gpunap.wait, Stream(0)).exception()
        self.assertRegex(str(error), "set the device on this thread")

    @own_process()
    def test_other_threads_run_and_their_later_work_is_not_waited_for(self):
        driver = Driver()
        stream, early, late = driver.stream(), driver.word(), driver.word()

        def add_work():
            driver.use(0)
            driver.launch(stream, gate=late)
            threading.Event().wait(0.1)
            early.value = 1

        out = driver.launch(stream, gate=early)
        thread = once_it_waits(driver, add_work)
        gpunap.wait(stream)
        self.assertEqual(out.value, 1)
        thread.join()

    @own_process()
    def test_ctrl_c_ends_it_and_the_work_can_be_waited_for_again(self):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        driver = Driver()
        stream, gate = driver.stream(), driver.word()
        out = driver.launch(stream, gate=gate)
        for end in (
            lambda: os.kill(os.getpid(), signal.SIGINT),
            _thread.interrupt_main,
        ):
            with self.assertRaises(KeyboardInterrupt):
                once_it_waits(driver, end)
                gpunap.wait(stream)
        other = driver.stream()
        later = driver.launch(other, 100_000)
        gate.value = 1
        gpunap.wait(other)
        self.assertEqual((out.value, later.value), (1, 1))

    @own_process()
    def test_a_fault_and_a_capture_are_errors(self):
        driver = Driver()
        captured, stream = driver.stream(), driver.stream()
        driver.cuStreamBeginCapture_v2(captured.handle, 0)
        self.assertRaisesRegex(gpunap.Error, "captured", gpunap.wait, captured)
        driver.cuStreamEndCapture(captured.handle, ctypes.byref(ctypes.c_void_p()))
        driver.launch(stream, 1000, faults=True)
        self.assertRaisesRegex(gpunap.Error, "ILLEGAL_ADDRESS", gpunap.wait, stream)

    @own_process()
    def test_it_outlives_a_reset_of_the_context(self):
        driver = Driver()
        for _ in range(3):
            out = driver.launch(Stream(0), 20_000)
            gpunap.wait(Stream(0))
            self.assertEqual(out.value, 1)
            driver.cuDevicePrimaryCtxReset_v2(0)

    @own_process()
    def test_threads_that_come_and_go_share_their_events(self):
        driver = Driver()
        stream = driver.stream()
        for _ in range(40):
            driver.launch(stream, 3000)
            thread = threading.Thread(target=gpunap.wait, args=[stream])
            thread.start()
            thread.join()
        self.assertLess(driver.ask("live_handles")[0], 30)

    @own_process()
    def test_beside_enable_it_counts_once_and_spins_in_a_pause(self):
        gpunap.enable()
        driver = Driver()
        stream = driver.stream()
        driver.launch(stream, 50_000)
        gpunap.wait(stream)
        with gpunap.paused():
            out = driver.launch(stream, 50_000)
            gpunap.wait(stream)
        (row,) = gpunap.stats().calls
        self.assertEqual((out.value, row["waits"], row["taken"]), (1, 2, 1))

    @own_process()
    def test_wrong_arguments_are_named(self):
        stream = Driver().stream()
        for wrong in (None, 0, "stream", like_cupy("MemoryPointer", 8)):
            self.assertRaisesRegex(TypeError, "cannot wait for", gpunap.wait, wrong)
        for wrong in (-1, float("nan")):
            self.assertRaisesRegex(
                ValueError, "^timeout", gpunap.wait, stream, None, wrong
            )
