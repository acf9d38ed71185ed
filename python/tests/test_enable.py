"""`enable`, `paused` and `stats`."""

import ctypes
import json
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor

import gpunap
from driver import Driver, own_process
from gpunap import _native


class Enable(unittest.TestCase):
    @own_process()
    def test_a_function_found_by_name_stops_spinning_and_is_reported(self):
        environment = dict(os.environ)
        gpunap.enable()
        self.assertFalse(Driver().spins())
        stats = gpunap.stats()
        self.assertEqual((stats.waits, stats["processes"][0]["pid"]), (5, os.getpid()))
        self.assertGreater(stats.cpu_saved_s, 0)
        self.assertRegex(str(stats), "^gpunap: .*\n  wall time")
        self.assertEqual(
            json.loads(json.dumps(stats)), pickle.loads(pickle.dumps(stats))
        )
        self.assertEqual(dict(os.environ), environment)

    @own_process()
    def test_its_settings_reach_the_preload_library(self):
        class Tuning(ctypes.Structure):
            _fields_ = (
                ("off_and_mode", ctypes.c_uint64),
                ("target_ns", ctypes.c_uint64),
                ("percentile", ctypes.c_double),
                ("most_ns", ctypes.c_uint64),
            )

        gpunap.enable(target_latency=50e-6, max_latency=0.02, target_percentile=99)
        preload = ctypes.CDLL(str(_native.FOLDER / "libgpunap_preload.so"))
        it = ctypes.CFUNCTYPE(Tuning).in_dll(preload, _native.CONTROL)()
        self.assertEqual(
            (it.target_ns, it.percentile, it.most_ns), (50_000, 99, 20_000_000)
        )
        # Whether a wait can sleep under so tight a target depends on the host.
        Driver().spins()
        self.assertEqual(gpunap.stats().waits, 5)

    @own_process()
    def test_a_function_found_as_the_runtime_does_stops_spinning(self):
        gpunap.enable()
        driver, found = Driver(), ctypes.c_void_p()
        flags = ctypes.c_uint64(0)
        driver.cuGetProcAddress_v2(
            b"cuStreamSynchronize", ctypes.byref(found), 13000, flags, None
        )
        synchronize = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(found.value)
        self.assertFalse(driver.spins(synchronize))

    @own_process()
    def test_the_drivers_unversioned_name_is_covered(self):
        gpunap.enable()
        self.assertFalse(Driver("libcuda.so").spins())

    @own_process()
    def test_a_library_that_links_to_the_driver_loads_and_stops_spinning(self):
        source = """int cuInit(int), cuStreamSynchronize(void *);
            int step(void *stream) { return cuInit(0) || cuStreamSynchronize(stream); }"""
        with tempfile.TemporaryDirectory() as folder:
            link = ["-L", os.environ["LD_LIBRARY_PATH"], "-lcuda"]
            build = ["cc", "-shared", "-fPIC", "-o", f"{folder}/a.so", "-xc", "-"]
            subprocess.run([*build, *link], input=source, text=True, check=True)
            gpunap.enable()
            linked = ctypes.CDLL(f"{folder}/a.so")
        self.assertFalse(Driver().spins(linked.step))

    @own_process()
    def test_it_works_once_the_driver_is_in_use(self):
        driver = Driver()
        self.assertTrue(driver.spins())
        gpunap.enable()
        self.assertEqual((driver.spins(), Driver().spins()), (False, False))
        self.assertGreater(gpunap.stats().cpu_saved_s, 0)
        with gpunap.paused():
            self.assertTrue(driver.spins())

    @own_process()
    def test_too_late_for_the_mode_block_it_says_so_and_changes_nothing(self):
        driver = Driver()
        with self.assertRaisesRegex(gpunap.Error, "before importing torch"):
            gpunap.enable(mode="block")
        self.assertTrue(driver.spins())

    @own_process()
    def test_opencl_is_covered(self):
        source = os.path.join(
            os.path.dirname(__file__), "../../standin/opencl/vendor.c"
        )
        name = "libnvidia-opencl.so.1"
        with tempfile.TemporaryDirectory() as folder:
            build = ["cc", "-shared", "-fPIC", "-pthread", "-o", f"{folder}/{name}"]
            subprocess.run([*build, source], check=True)
            vendor = ctypes.CDLL(f"{folder}/{name}")
        gpunap.enable()
        word = ctypes.c_size_t
        vendor.clGetExtensionFunctionAddress.restype = word

        def call(address, *words):
            return ctypes.CFUNCTYPE(ctypes.c_int, *[word] * len(words))(address)(*words)

        platform, micros = word(), word(50_000)
        listing = vendor.clGetExtensionFunctionAddress(b"clIcdGetPlatformIDsKHR")
        call(listing, 1, ctypes.addressof(platform), 0)
        table = (word * 60).from_address(word.from_address(platform.value).value)
        call(table[59], 1, 1, 1, 0, ctypes.addressof(micros), 0, 0, 0, 0)
        call(table[47], 1)
        stats = gpunap.stats()
        self.assertEqual(stats.calls[0]["kind"], "opencl")
        self.assertGreater(stats.cpu_saved_s, 0)

    @own_process()
    def test_a_second_call_keeps_the_first_settings(self):
        gpunap.enable(mode="spin")
        driver = Driver()
        gpunap.enable(mode="spin")
        with self.assertWarnsRegex(RuntimeWarning, "first settings"):
            gpunap.enable(mode="block")
        self.assertTrue(driver.spins())
        self.assertEqual(gpunap.stats().waits, 5)

    @own_process(sys.executable, "-m", "gpunap", "run", "--")
    def test_under_the_command_it_changes_nothing_and_counts_each_wait_once(self):
        driver = Driver()
        gpunap.enable(mode="spin")
        self.assertEqual((driver.spins(), gpunap.stats().waits), (False, 5))
        with gpunap.paused():
            self.assertTrue(driver.spins())

    @own_process(GPUNAP_OFF="1")
    def test_the_off_switch_holds(self):
        gpunap.enable()
        self.assertTrue(Driver().spins())

    @own_process()
    def test_a_wrong_setting_is_named_and_leaves_room_for_a_right_one(self):
        for name, value, kind in [
            ("mode", "fast", ValueError),
            ("target_latency", 20, ValueError),
            ("target_latency", float("nan"), ValueError),
            ("target_latency", "20us", TypeError),
            ("target_percentile", 99, ValueError),
            ("target_percentile", "99", TypeError),
            ("max_latency", -1, ValueError),
            ("max_latency", 0, ValueError),
            ("max_latency", float("inf"), ValueError),
        ]:
            with self.assertRaisesRegex(kind, f"^{name} is"):
                gpunap.enable(**{name: value})
        with gpunap.paused():
            self.assertEqual(gpunap.stats().waits, 0)
        gpunap.enable(mode="block")
        self.assertFalse(Driver().spins())

    @own_process()
    def test_a_pause_nests_survives_an_exception_and_covers_only_its_thread(self):
        gpunap.enable()
        driver = Driver()
        with self.assertRaises(KeyError), gpunap.paused(), ThreadPoolExecutor() as pool:
            with gpunap.paused():
                pass
            self.assertTrue(driver.spins())
            self.assertFalse(pool.submit(lambda: Driver().spins()).result())
            raise KeyError
        self.assertFalse(driver.spins())

    @own_process()
    def test_workers_are_forked_and_spawned_as_they_are_plain(self):
        gpunap.enable()
        driver = Driver()
        for method in ("fork", "spawn"):
            self.assertFalse(driver.spins())
            with multiprocessing.get_context(method).Pool(2) as pool:
                self.assertEqual(pool.map(abs, [-1, -2]), [1, 2])
        self.assertEqual(gpunap.stats().waits, 10)

    @own_process()
    def test_pauses_can_end_in_either_order(self):
        gpunap.enable()
        driver, first, second = Driver(), gpunap.paused(), gpunap.paused()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        self.assertTrue(driver.spins())
        second.__exit__(None, None, None)
        self.assertFalse(driver.spins())
