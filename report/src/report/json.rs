//! The report as JSON.

use serde_json::{Value, json};

use super::uses::{Use, function};
use super::{Report, Row, Sum};
use crate::call::Kind;
use crate::ledger::Process;

impl Report {
    /// The same as the text, with every figure.
    pub fn to_json(&self) -> Value {
        let total = self.total();
        json!({
            "verdict": format!("gpunap {}", self.verdict()),
            "wall_s": self.wall,
            "cpu_s": self.cpu,
            "cpu_saved_s": total.saved,
            "added_latency_s": total.added,
            "added_latency_bound_s": total.added_bound,
            "waits": self.sum(|_| true).calls,
            "cpu_uses": Vec::from_iter(self.uses().iter().map(cpu_use)),
            "calls": Vec::from_iter(self.rows().map(call)),
            "processes": Vec::from_iter(self.processes.iter().map(|it| self.process(it))),
        })
    }

    fn process(&self, process: &Process) -> Value {
        let cost = self.within_wall(process.entries.iter());
        let mut value = json!({
            "pid": process.pid,
            "command": process.command,
            "waits": Sum::of(process.entries.iter()).calls,
            "cpu_s": process.cpu,
            "cpu_saved_s": cost.saved,
            "added_latency_s": cost.added,
            "added_latency_bound_s": cost.added_bound,
        });
        if let Some(rank) = process.rank {
            value["rank"] = rank.into();
        }
        value
    }
}

fn cpu_use(part: &Use) -> Value {
    json!({
        "cause": part.cause(),
        "cpu_s": part.cpu,
        "spinning": part.spins(),
        "functions": Vec::from_iter(part.kinds.iter().map(|&kind| function(kind))),
        "description": part.description(),
        "remedy": part.remedy(),
    })
}

fn call((kind, row): (Kind, Row)) -> Value {
    json!({
        "kind": kind.name(),
        "waits": row.waits,
        "taken": row.taken,
        "blocked": row.blocked,
        "spun": row.spun,
        "waited_s": row.waited,
        "slept_s": row.slept,
        "cpu_saved_s": row.saved,
    })
}
