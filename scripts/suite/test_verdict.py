"""Run with `python3 -m unittest discover -s scripts/suite`."""

import unittest
from dataclasses import replace

from record import Record, Round, Turn
from verdict import exit_status, judge, mean_speed, speed


def turns(
    walls: tuple[float, float, float] = (1.0, 1.1, 1.0),
    cpus: tuple[float, float, float] = (1.0, 0.2, 0.2),
    digests: tuple[str | None, str | None, str | None] = ("a", "a", "a"),
) -> Round:
    """Each argument is for plain, blocking and gpunap."""
    ways = zip(("plain", "blocking", "gpunap"), walls, cpus, digests)
    return {way: Turn(10, wall, cpu, it) for way, wall, cpu, it in ways}


def record(each: Round, error: float = 0.0) -> Record:
    """Two such rounds. Its report overstates the saving by `error` seconds."""
    saved = 2 * (each["plain"].cpu_s - each["gpunap"].cpu_s)
    return Record("decode", runs=[each, each], report={"cpu_saved_s": saved + error})


def missed(judged: Record) -> list[str]:
    return [target.name for target in judge(judged) if not target.met]


class Figures(unittest.TestCase):
    def test_drift_that_hits_a_whole_round_adds_no_error(self) -> None:
        runs = [turns((wall, wall, 1.25 * wall)) for wall in (1.0, 2.0, 3.0)]
        self.assertEqual(str(speed(runs, "gpunap")), "80.0 ± 0.0")

    def test_the_error_is_that_of_the_mean(self) -> None:
        runs = [turns((wall, 1.0, 1.0)) for wall in (0.98, 1.02)] * 50
        self.assertEqual(str(speed(runs, "gpunap")), "100.0 ± 0.2")

    def test_the_mean_over_programs_is_geometric(self) -> None:
        records = [record(turns((1.0, 1.0, wall))) for wall in (1.0, 4.0)]
        self.assertAlmostEqual(mean_speed([*records, Record("jax")]).mean, 0.5)


class Targets(unittest.TestCase):
    def test_each_program_keeps_98_5_percent_of_its_speed(self) -> None:
        self.assertEqual(missed(record(turns((1.0, 1.1, 1.014)))), [])
        self.assertEqual(missed(record(turns((1.0, 1.1, 1.016)))), ["speed"])

    def test_all_together_keep_99_3_percent(self) -> None:
        fast, slow = record(turns()), record(turns((1.0, 1.1, 1.012)))
        self.assertEqual([exit_status(it) for it in ([fast, slow], [slow])], [0, 1])

    def test_cpu_for_the_same_work_may_be_three_points_above_blocking(self) -> None:
        self.assertEqual(missed(record(turns(cpus=(1.0, 0.2, 0.229)))), [])
        self.assertEqual(missed(record(turns(cpus=(1.0, 0.2, 0.231)))), ["CPU"])

    def test_results_that_differ_or_are_not_finite_miss(self) -> None:
        for digests in [("a", "a", "b"), (None, None, None)]:
            warm_up = [turns(cpus=(1.0, 1.0, 1.0), digests=digests)]
            judged = replace(record(turns()), warm_up=warm_up)
            self.assertEqual(missed(judged), ["same results"])

    def test_the_report_may_be_off_by_a_tenth_or_by_three_points(self) -> None:
        for each, allowed in [(turns(), 0.16), (turns(cpus=(1.0, 1.0, 0.99)), 0.06)]:
            for error in (allowed, -allowed):
                self.assertEqual(missed(record(each, error * 0.9)), [])
                self.assertEqual(missed(record(each, error * 1.1)), ["CPU saved"])

    def test_the_measured_saving_includes_the_warm_up(self) -> None:
        judged = record(turns(), error=0.8)
        self.assertEqual(missed(judged), ["CPU saved"])
        self.assertEqual(missed(replace(judged, warm_up=[turns()])), [])

    def test_the_exit_status_tells_a_miss_from_a_failure(self) -> None:
        good, skipped = record(turns()), Record("jax", skipped="needs jax")
        self.assertEqual(exit_status([good, skipped]), 0)
        self.assertEqual(exit_status([good, replace(good, report=None)]), 1)
        self.assertEqual(exit_status([good, Record("jax", failure="hung")]), 2)
        self.assertEqual(exit_status([skipped]), 2)
