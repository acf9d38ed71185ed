"""Run with `python3 -m unittest discover -s scripts/suite`."""

import unittest
from dataclasses import replace

from catalog import PROGRAMS, groups
from figures import Accuracy, Figure, accuracy, cpu, live, mean_speed, speed
from record import Record, Round, Turn
from turns import sizes
from verdict import exit_status, is_time_added_close, judge


def turns(
    walls: tuple[float, float, float] = (1.0, 1.1, 1.0),
    cpus: tuple[float, float, float] = (1.0, 0.2, 0.2),
    digests: tuple[str | None, str | None, str | None] = ("a", "a", "a"),
) -> Round:
    """Each argument is for plain, blocking and gpunap."""
    ways = zip(("plain", "blocking", "gpunap"), walls, cpus, digests)
    return {way: Turn(10, wall, cpu, it) for way, wall, cpu, it in ways}


def status(saved: float, added: float = 0.0, used: float = 1.0) -> dict[str, float]:
    return {"cpu_saved_s": saved, "added_share": added / used, "gpu_time_s": used}


def record(each: Round, error: float = 0.0) -> Record:
    """Two such rounds. Its report overstates the saving by `error` seconds."""
    saved = 2 * (each["plain"].cpu_s - each["gpunap"].cpu_s)
    before, after = {"gpunap": status(5.0)}, {"gpunap": status(5.0 + saved + error)}
    return Record("decode", runs=[each, each], before=before, after=after)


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
        self.assertEqual(str(mean_speed([*records, Record("jax")])), "50.0 ± 0.0")

    def test_a_confined_programs_gain_hides_no_loss_in_the_mean(self) -> None:
        gain = replace(record(turns((4.0, 1.0, 1.0))), name="quota")
        loss = record(turns((1.0, 1.1, 1.012)))
        self.assertEqual([exit_status(it) for it in ([gain], [gain, loss])], [0, 1])

    def test_a_mostly_idle_program_is_timed_by_its_requests(self) -> None:
        run = {"plain": Turn(1, 20, 1, "a", 1), "gpunap": Turn(1, 20, 0.5, "a", 1.25)}
        found = [of([run, run], "gpunap").mean for of in (speed, cpu)]
        self.assertEqual(found, [0.8, 0.5])

    def test_the_report_is_what_was_added_between_two_statuses(self) -> None:
        measured = record(turns((1.0, 1.0, 1.25), (1.0, 1.0, 0.5)))
        measured.before["gpunap"] = status(-1.0, 3.0, 2.0)
        measured.after["gpunap"] = status(0.5, 3.25, 4.0)
        expected = Accuracy(0.75, Figure(0.5, 0.0), 0.125, Figure(0.25, 0.0))
        self.assertEqual(accuracy(measured, "gpunap"), expected)

    def test_the_rounds_error_at_95_percent_allows_for_how_few_they_are(self) -> None:
        runs = [turns((wall, 1.0, 1.0)) for wall in (0.9, 1.1)]
        printed = {"speed_ratio": 1.0, "speed_ratio_error": 0.0}
        for pairs, student in [(2, 3.182), (5, 2.262), (50, 1.984)]:
            found = live(Record("decode", runs=runs * pairs, live=printed))
            assert found
            expected = student * speed(runs * pairs, "gpunap").error
            self.assertAlmostEqual(found.paired.error / expected, 1.0, 2)


class Groups(unittest.TestCase):
    def test_a_group_is_limited_by_its_number_and_by_memory(self) -> None:
        needs = {"a": 40, "b": 40, "c": 90, "d": 5, "e": 5}
        self.assertEqual(groups(needs, 2, 75), [["a", "d"], ["b", "e"], ["c"]])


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
                self.assertEqual(missed(record(each, error * 1.1)), ["CPU saved (nap)"])

    def test_the_report_counts_lead_ins_but_no_warm_up(self) -> None:
        judged, more = record(turns(), error=0.8), [turns()]
        self.assertEqual(missed(replace(judged, warm_up=more)), ["CPU saved (nap)"])
        self.assertEqual(missed(replace(judged, lead_ins=more)), [])

    def test_the_mode_block_is_judged_by_the_rounds_that_it_played(self) -> None:
        judged = record(turns(), error=1.6)
        judged.runs += [{**turns(), "block": Turn(10, 1.1, 0.5, "a")}] * 2
        judged.before["block"] = status(0.0)
        for saved, expected in [(1.0, []), (2.0, ["CPU saved (block)"])]:
            judged.after["block"] = status(saved)
            self.assertEqual(missed(judged), expected)
        judged.warm_up = [{**turns(), "block": Turn(10, 1.1, 0.5, "b")}]
        self.assertIn("same results", missed(judged))

    def test_time_added_is_close_within_a_factor_or_half_a_point(self) -> None:
        def is_close(reported: float, measured: float) -> bool:
            found = Accuracy(0, Figure(0, 0), reported, Figure(measured, 0))
            return is_time_added_close(found)

        for pair in [(0.029, 0.02), (0.02, 0.029), (0.001, -0.003)]:
            self.assertTrue(is_close(*pair), pair)
        for pair in [(0.031, 0.02), (0.02, 0.031), (0.001, -0.005)]:
            self.assertFalse(is_close(*pair), pair)

    def test_the_live_speed_agrees_within_both_errors_combined(self) -> None:
        # The rounds give 100% ± 3 at 95%.
        runs = [turns((wall, 1.0, 1.0)) for wall in (0.85, 1.15)] * 50
        judged = replace(record(turns(), error=78.4), runs=runs)
        for ratio, is_met in [
            (1.049, True),
            (1.051, False),
            (0.949, False),
            (None, False),
        ]:
            judged.live = {"speed_ratio": ratio, "speed_ratio_error": 0.04}
            self.assertEqual(missed(judged), [] if is_met else ["live"])

    def test_hashcat_is_held_to_its_own_cpu_and_checked_in_its_rounds(self) -> None:
        for own_cpu, digest, expected in [
            (0.22, "a", []),
            (0.24, "b", ["same results", "CPU"]),
        ]:
            each = turns(cpus=(0.2, 0.2, own_cpu), digests=("a", "a", digest))
            del each["blocking"]
            self.assertEqual(missed(replace(record(each), name="hashcat")), expected)

    def test_the_exit_status_tells_a_miss_from_a_failure(self) -> None:
        good, skipped = record(turns()), Record("jax", skipped="needs jax")
        self.assertEqual(exit_status([good, skipped]), 0)
        self.assertEqual(exit_status([good, replace(good, after={})]), 1)
        self.assertEqual(exit_status([good, Record("jax", failure="hung")]), 2)
        self.assertEqual(exit_status([skipped]), 2)

    def test_a_turn_of_openmm_holds_whole_periods_of_its_sorting(self) -> None:
        for rate, steps in [(100.0, 251), (2000.0, 251), (4000.0, 251), (6000.0, 502)]:
            self.assertEqual(sizes(PROGRAMS["openmm"], rate, 4.0, 0.08)[1], steps)
