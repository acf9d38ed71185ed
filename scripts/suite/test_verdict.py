"""Run with `python3 -m unittest discover -s scripts/suite`."""

import unittest
from dataclasses import replace

from record import Record, Round, Turn
from verdict import exit_status, judge, noise


def turns(
    walls: tuple[float, float, float] = (1.0, 1.1, 1.0),
    cpus: tuple[float, float, float] = (1.0, 0.2, 0.2),
    digests: tuple[str | None, str | None, str | None] = ("a", "a", "a"),
) -> Round:
    """Each argument is for plain, blocking and gpunap. `cpus` are shares of a core."""
    modes = zip(("plain", "blocking", "gpunap"), walls, cpus, digests)
    return {mode: Turn(10, wall, cpu * wall, it) for mode, wall, cpu, it in modes}


def record(runs: list[Round], error: float = 0.0, name: str = "decode") -> Record:
    """Its report overstates the saving by `error` seconds."""
    saved = sum(run["plain"].cpu_s - run["gpunap"].cpu_s for run in runs)
    return Record(name, runs=runs, report={"cpu_saved_s": saved + error})


def missed(judged: Record) -> list[str]:
    return [target.name for target in judge(judged) if not target.met]


class Targets(unittest.TestCase):
    def test_the_median_speed_is_at_least_99_percent_of_plain(self) -> None:
        near, slow = turns((1.0, 1.1, 1.009)), turns((1.0, 1.1, 1.02))
        self.assertEqual(missed(record([near, near, near, slow])), [])
        self.assertEqual(missed(record([near, slow, slow, slow])), ["median speed"])

    def test_one_run_slower_than_blocking_misses_unless_it_is_noise(self) -> None:
        runs = [turns(), turns(), turns((1.0, 1.1, 1.15))]
        self.assertEqual(missed(record([*runs, turns()])), ["slowest run"])
        self.assertEqual(missed(record([*runs, turns((1.06, 1.1, 1.0))])), [])

    def test_noise_has_a_floor_and_leaves_out_gpunaps_own_scatter(self) -> None:
        self.assertAlmostEqual(noise([turns(), turns((1.0, 1.1, 2.0))]), 0.01)

    def test_cpu_may_be_three_points_above_blocking(self) -> None:
        self.assertEqual(missed(record([turns(cpus=(1.0, 0.2, 0.229))])), [])
        self.assertEqual(missed(record([turns(cpus=(1.0, 0.2, 0.231))])), ["CPU"])

    def test_training_that_seldom_logs_has_to_halve_blockings_cpu(self) -> None:
        for cpu, names in [(0.44, []), (0.46, ["CPU, 50% of blocking's"])]:
            runs = [turns(cpus=(1.0, 0.9, cpu))]
            self.assertEqual(missed(record(runs, name="resnet-log")), names)

    def test_results_that_differ_or_are_not_finite_miss_in_warm_up_too(self) -> None:
        for digests in [("a", "a", "b"), ("a", "b", "a"), (None, None, None)]:
            warm_up = [turns(cpus=(1.0, 1.0, 1.0), digests=digests)]
            judged = replace(record([turns()]), warm_up=warm_up)
            self.assertEqual(missed(judged), ["same results"])

    def test_the_report_may_be_off_by_a_tenth_or_by_three_points(self) -> None:
        much, little = [turns()], [turns(cpus=(1.0, 1.0, 0.99))]
        for runs, allowed in [(much, 0.08), (little, 0.03)]:
            for error in (allowed, -allowed):
                self.assertEqual(missed(record(runs, error * 0.9)), [])
                self.assertEqual(missed(record(runs, error * 1.1)), ["CPU saved"])

    def test_the_measured_saving_includes_the_warm_up(self) -> None:
        judged = replace(record([turns(), turns()]), runs=[turns()])
        self.assertEqual(missed(judged), ["CPU saved"])
        self.assertEqual(missed(replace(judged, warm_up=[turns()])), [])

    def test_the_exit_status_tells_a_miss_from_a_failure(self) -> None:
        good, skipped = record([turns()]), Record("jax", skipped="needs jax")
        self.assertEqual(exit_status([good, skipped]), 0)
        self.assertEqual(exit_status([good, replace(good, report=None)]), 1)
        self.assertEqual(exit_status([good, Record("jax", failure="hung")]), 2)
        self.assertEqual(exit_status([skipped]), 2)
