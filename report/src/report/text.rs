//! The report as text.

use std::fmt;

use super::verdict::NOTABLE;
use super::{Report, Sum};
use crate::call::Way;

/// A use with less than this share of the CPU gets no line.
const LEAST_SHOWN: f64 = 0.005;

/// Time added is worth a remedy from this percentage of the wall time.
const SLOWED: f64 = 1.0;

const COMMAND_CHARS: usize = 60;

/// A time in seconds, which prints in a unit that suits it.
pub struct Seconds(pub f64);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self.0 {
            seconds @ 1.0.. => format!("{seconds:.2}s"),
            seconds @ 1e-3.. => format!("{:.1}ms", seconds * 1e3),
            seconds @ 5e-7.. => format!("{:.0}µs", seconds * 1e6),
            _ => "0s".into(),
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "gpunap: {}", self.verdict())?;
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
        let (added, bound) = (Seconds(total.added), Seconds(total.added_bound));
        writeln!(f, "  time added {added:>9}  at most {bound}")?;
        if self.percent(total.added) > SLOWED {
            let added_by = |way| self.sum(|entry| entry.way == way).cost.added;
            let remedy = if added_by(Way::Polled) > 0.0 {
                "A lower --target-latency adds less, for more CPU."
            } else {
                "That is blocking's lateness. The mode nap adds less."
            };
            writeln!(f, "{:24}{remedy}", "")?;
        }
        Ok(())
    }

    fn write_uses(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "The CPU went to:")?;
        for part in self.uses().iter().filter(|it| it.cpu >= LEAST_SHOWN * self.cpu) {
            writeln!(f, "  {:>9}  {}", Seconds(part.cpu), part.description())?;
            if let Some(remedy) = part.remedy().filter(|_| self.percent(part.cpu) > 100.0 * NOTABLE)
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
            let rank = process.rank.map_or("-".into(), |rank| rank.to_string());
            let command = process.command.replace(char::is_control, " ");
            let (pid, cpu, saved) = (process.pid, Seconds(process.cpu), Seconds(cost.saved));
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
