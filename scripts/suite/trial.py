"""Takes one program through its phases, from the start of its processes to their exit."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import confine
import observe
import turns
from catalog import PROGRAMS
from contender import Contender, Failure, Launch
from record import MODES, Record

# In the live comparison, the program works for this much longer than its least turn at a time.
# Less would be disturbed by the ends, and more would run on for longer after the comparison.
CHUNK_S = 1.0


@dataclass(frozen=True)
class Plan:
    seconds: float
    turn_s: float
    live_s: dict[str, float]
    """For the programs that get a live comparison."""


class Trial:
    """Its record is announced after each phase, and keeps what was measured before a failure."""

    def __init__(
        self, record: Record, launch: Launch, announce: Callable[[Record, str], None]
    ) -> None:
        self.record, self.launch, self.announce = record, launch, announce
        self.program, self.stack = PROGRAMS[record.name], ExitStack()
        self.contenders: turns.Contenders = {}
        self.cgroups: dict[str, Path] = {}
        self.started = time.monotonic()

    def start(self) -> None:
        if missing := self.program.missing():
            self.record.skipped = f"needs {' and '.join(missing)}"
            return
        ways = self.launch.processes(self.program)
        try:
            for way in ways if self.program.quota else []:
                quota = confine.quota(self.program.quota)
                self.cgroups[way] = self.stack.enter_context(quota)
        except OSError as error:
            self.record.skipped = f"needs a cgroup with a CPU quota ({error})"
            return
        folder = Path(self.stack.enter_context(TemporaryDirectory()))
        for way in ways:
            self.contenders[way] = Contender(self.record.name, way, self.launch, folder)
            self.stack.callback(self.contenders[way].kill)

    def close(self) -> None:
        self.contenders.clear()
        self.stack.close()

    def await_set_up(self) -> None:
        for way, contender in list(self.contenders.items()):
            try:
                ready = contender.answer("set-up")
                self.restrict(contender)
            except Failure as failure:
                self.record.fail(failure)
                if way != "block":
                    self.close()
                    break
                self.contenders.pop(way).kill()
            else:
                took = self.record.took_s
                took["set-up"] = max(took.get("set-up", 0.0), ready - self.started)
        self.announce(self.record, "set-up")

    def restrict(self, contender: Contender) -> None:
        try:
            if self.program.cores:
                confine.pin(contender.process.pid, self.program.cores)
            if self.program.quota:
                confine.move(contender.process.pid, self.cgroups[contender.way])
        except OSError as error:
            raise contender.failure(f"could not be confined: {error}") from None

    def measure(self, plan: Plan) -> None:
        if not self.contenders:
            return
        record, program = self.record, self.program
        rounds, steps = turns.WHOLE_RUNS, 1
        try:
            if not program.whole_runs:
                with self.phase("warm-up"):
                    rate = turns.warm_up(self.contenders, record)
                rounds, steps = turns.sizes(program, rate, plan.seconds, plan.turn_s)
            with self.phase("rounds"):
                self.note_status(record.before)
                turns.play(self.contenders, rounds, steps, record)
                self.note_status(record.after)
            if record.name in plan.live_s:
                with self.phase("live"):
                    self.compare_live(plan.live_s[record.name], rate)
        except Failure:
            # A process that hangs must not disturb the next program.
            self.close()

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        except Failure as failure:
            self.record.fail(failure)
            raise
        finally:
            self.record.took_s[name] = time.monotonic() - start
            self.announce(self.record, name)

    def note_status(self, statuses: dict[str, dict[str, object]]) -> None:
        for way, contender in self.contenders.items():
            if way in MODES:
                try:
                    statuses[way] = observe.status(self.launch.gpunap, contender)
                except Failure as failure:
                    self.record.fail(failure)

    def compare_live(self, seconds: float, rate: float) -> None:
        cycle, job = self.program.cycle, self.contenders["gpunap"]
        steps = cycle * math.ceil(rate * (CHUNK_S + self.program.least_turn_s) / cycle)
        self.record.live = observe.compare(self.launch.gpunap, job, seconds, steps)

    def dismiss(self) -> None:
        for contender in self.contenders.values():
            contender.dismiss()

    def await_exit(self) -> None:
        if not self.contenders:
            return
        try:
            with self.phase("exit"):
                for contender in self.contenders.values():
                    contender.expect_success()
                self.record.report = self.contenders["gpunap"].report()
        except Failure:
            self.close()


def side_by_side(trials: list[Trial], plan: Plan) -> None:
    """The programs start together and end together, and no turn is timed meanwhile."""
    with ExitStack() as stack:
        for trial in trials:
            stack.callback(trial.close)
            trial.start()
        for trial in trials:
            trial.await_set_up()
        for trial in trials:
            trial.measure(plan)
        for trial in trials:
            trial.dismiss()
        for trial in trials:
            trial.await_exit()
