"""`wait_async`."""

import asyncio
import os
import signal
import unittest
import warnings
from contextlib import closing, suppress

import gpunap
from driver import Driver, Stream, own_process


class WaitAsync(unittest.TestCase):
    @own_process()
    def test_many_tasks_end_each_with_its_own_work_while_the_loop_runs(self):
        driver = Driver()
        streams = [driver.stream() for _ in range(100)]
        gates = [driver.word() for _ in streams]
        outs = [driver.launch(it, gate=gate) for it, gate in zip(streams, gates)]

        async def main():
            tasks = [asyncio.create_task(gpunap.wait_async(it)) for it in streams]
            await asyncio.sleep(0.01)
            for place in reversed(range(len(tasks))):
                self.assertFalse(any(task.done() for task in tasks[: place + 1]))
                gates[place].value = 1
                await tasks[place]
                self.assertEqual(outs[place].value, 1)

        asyncio.run(main())
        self.assertEqual(gpunap.stats().waits, len(streams))

    @own_process()
    def test_after_a_timeout_or_a_cancel_the_work_can_be_awaited_again(self):
        driver = Driver()
        own, gate = Stream(2), driver.word()
        asyncio.run(gpunap.wait_async(own, timeout=0))
        out = driver.launch(own, gate=gate)
        with self.assertRaisesRegex(TimeoutError, "still running"):
            asyncio.run(gpunap.wait_async(own, timeout=0.02))
        with self.assertRaises(asyncio.TimeoutError):
            asyncio.run(asyncio.wait_for(gpunap.wait_async(own), 0.02))
        gate.value = 1
        asyncio.run(gpunap.wait_async(own, key="again"))
        self.assertEqual(out.value, 1)

    @own_process()
    def test_a_fault_reaches_only_its_own_task(self):
        driver = Driver()
        good = driver.stream()
        driver.launch(good, 50_000)
        driver.use(1)
        bad = driver.stream()
        driver.launch(bad, 1000, faults=True)

        async def main():
            waits = map(gpunap.wait_async, (good, bad))
            return await asyncio.gather(*waits, return_exceptions=True)

        first, second = asyncio.run(main())
        self.assertEqual((first, type(second)), (None, gpunap.Error))

    @own_process()
    def test_work_that_is_done_never_times_out(self):
        stream = Driver().stream()

        async def main():
            return [await gpunap.wait_async(stream, timeout=0) for _ in range(500)]

        self.assertEqual(len(asyncio.run(main())), 500)

    @own_process()
    def test_an_exception_from_a_signal_handler_spoils_no_later_wait(self):
        driver = Driver()
        stream, gate = driver.stream(), driver.word()
        out = driver.launch(stream, gate=gate)

        def interrupt(_, frame):
            if frame.f_globals["__name__"].startswith("gpunap"):
                raise KeyError

        async def main():
            for _ in range(2000):
                with suppress(KeyError), closing(gpunap.wait_async(stream)) as wait:
                    wait.send(None)
            signal.setitimer(signal.ITIMER_REAL, 0)
            # The last signal may still be on its way, through another thread.
            signal.signal(signal.SIGALRM, lambda *_: None)
            gate.value = 1
            await gpunap.wait_async(stream)

        with suppress(TimeoutError):
            asyncio.run(gpunap.wait_async(stream, timeout=0))
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)
        asyncio.run(main())
        self.assertEqual(out.value, 1)

    @own_process()
    def test_a_fork_can_drop_its_parents_wait(self):
        driver = Driver()
        stream, gate = driver.stream(), driver.word()
        driver.launch(stream, gate=gate)
        warnings.simplefilter("ignore", DeprecationWarning)

        async def main():
            with closing(gpunap.wait_async(stream)) as wait:
                wait.send(None)
                await asyncio.sleep(0.05)
                child = os.fork()
            return child or os._exit(0)

        self.assertEqual(os.waitpid(asyncio.run(main()), 0)[1], 0)
