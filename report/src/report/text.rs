//! The report as text.

use std::fmt;

use super::{Report, Sum};
use crate::ledger::Way;
use crate::verdict::{NOTABLE_CPU, NOTABLE_TIME};
use crate::{Seconds, printable};

/// A use with less than this share of the CPU gets no line.
const LEAST_SHOWN: f64 = 0.005;

const COMMAND_CHARS: usize = 60;

/// More parts that are not counted get one line together.
const MOST_UNCOUNTED: usize = 8;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "gpunap: {}", self.verdict())?;
        self.write_uncounted(f)?;
        if self.processes.is_empty() {
            return Ok(());
        }
        self.write_totals(f)?;
        self.write_uses(f)?;
        if self.processes.len() > 1 {
            self.write_processes(f)?;
        }
        self.write_table(f)
    }
}

impl Report {
    fn write_totals(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.total();
        writeln!(f, "  wall time  {:>9}", Seconds(self.wall))?;
        for (name, cpu) in [("CPU", self.cpu), ("CPU saved", total.saved)] {
            writeln!(f, "  {name:<11}{:>9}  {:.0}% of a core", Seconds(cpu), self.percent(cpu))?;
        }
        let (added, share) = (Seconds(total.added), self.added_share());
        let percent = 100.0 * share;
        writeln!(f, "  time added {added:>9}  {percent:.1}% of the time in which it used the GPU")?;
        if share > NOTABLE_TIME {
            let remedy = match self.sum(|entry| entry.way == Way::Polled).cost.added > 0.0 {
                true => "A lower --target-latency adds less, for more CPU.",
                false => "That is blocking's lateness. The mode nap adds less.",
            };
            writeln!(f, "{:24}{remedy}", "")?;
        }
        if let [Some(median), Some(p99)] = self.lateness().map(|it| it.map(Seconds)) {
            writeln!(f, "  lateness   {median:>9}  for the median wait, and {p99} at p99")?;
        }
        if let Some(time) = self.throttled.filter(|&time| time > 0.0).map(Seconds) {
            writeln!(
                f,
                "  throttled  {time:>9}  by its cgroup's CPU quota, summed over the cores"
            )?;
        }
        if self.sum(|entry| entry.way == Way::Blocked).calls > 0 {
            writeln!(
                f,
                "In the mode block, CPU saved and time added are inferred. They leave out what cannot be seen of a block,\n\
                 and can be far too good where waits are short. `gpunap compare -- COMMAND` measures both, and so does\n\
                 `gpunap compare --pid` for a job in the mode nap."
            )?;
        } else if total.added > 0.0 {
            writeln!(
                f,
                "Time added is estimated from the waits. It leaves out most of what sleeping does to the program's\n\
                 own code, and what freed cores gain. `gpunap compare --pid` measures all that on a running job."
            )?;
        }
        Ok(())
    }

    fn write_uncounted(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in self.uncounted.iter().take(MOST_UNCOUNTED) {
            writeln!(f, "Not counted: {}.", printable(part))?;
        }
        match self.uncounted.len() > MOST_UNCOUNTED {
            true => writeln!(f, "Not counted: further processes."),
            false => Ok(()),
        }
    }

    fn write_uses(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "The CPU went to:")?;
        for part in self.uses().iter().filter(|it| it.cpu >= LEAST_SHOWN * self.cpu) {
            writeln!(f, "  {:>9}  {}", Seconds(part.cpu), part.description())?;
            if let Some(remedy) =
                part.remedy().filter(|_| self.percent(part.cpu) > 100.0 * NOTABLE_CPU)
            {
                writeln!(f, "{:13}{remedy}", "")?;
            }
        }
        Ok(())
    }

    fn write_processes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "\n     pid  rank      waits        CPU  CPU saved  command")?;
        for process in &self.processes {
            let Sum { calls, cost } = Sum::of(process.entries.iter());
            let rank = process.identity.rank.map_or("-".into(), |rank| rank.to_string());
            let command = printable(&process.identity.command);
            let (pid, cpu, saved) =
                (process.identity.pid, Seconds(process.cpu), Seconds(cost.saved));
            writeln!(
                f,
                "{pid:>8} {rank:>5} {calls:>10} {cpu:>10} {saved:>10}  {command:.COMMAND_CHARS$}"
            )?;
        }
        Ok(())
    }

    fn write_table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "\ncall         waits      taken     waited      slept  CPU saved    blocked       spun"
        )?;
        let rows = self.rows().map(|(kind, row)| (kind.name(), row));
        for (name, row) in rows.chain([("total", self.row(|_| true))]) {
            write!(f, "{name:<8}{:>10} {:>10}", row.waits, row.taken)?;
            for time in [row.waited, row.slept, row.saved] {
                write!(f, " {:>10}", Seconds(time))?;
            }
            writeln!(f, " {:>10} {:>10}", row.blocked, row.spun)?;
        }
        Ok(())
    }
}
