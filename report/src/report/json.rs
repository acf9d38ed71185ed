//! The report as JSON.

use std::fs;

use serde_json::{Value, json};

use super::uses::{Use, function};
use super::{Report, Row, Sum};
use crate::ledger::{Kind, Process};

impl Report {
    /// The same as the text, with every figure.
    pub fn to_json(&self) -> Value {
        let total = self.total();
        let [median, p99] = self.lateness();
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "mode": self.mode.name(),
            "host": host.trim_end(),
            "started": humantime::format_rfc3339_seconds(self.started).to_string(),
            "verdict": format!("gpunap {}", self.verdict()),
            "wall_s": self.wall,
            "cpu_s": self.cpu,
            "cpu_saved_s": total.saved,
            "added_latency_s": total.added,
            "added_latency_bound_s": total.added_bound,
            "gpu_time_s": self.gpu_time(),
            "added_share": self.added_share(),
            "lateness_median_s": median,
            "lateness_p99_s": p99,
            "throttled_s": self.throttled,
            "waits": self.waits(),
            "cpu_uses": Vec::from_iter(self.uses().iter().map(cpu_use)),
            "calls": Vec::from_iter(self.rows().map(call)),
            "processes": Vec::from_iter(self.processes.iter().map(|it| self.process(it))),
            "not_counted": self.uncounted,
        })
    }

    fn process(&self, process: &Process) -> Value {
        let cost = self.within_wall(process.entries.iter());
        let mut value = json!({
            "pid": process.identity.pid,
            "command": process.identity.command,
            "waits": Sum::of(process.entries.iter()).calls,
            "cpu_s": process.cpu,
            "cpu_saved_s": cost.saved,
            "added_latency_s": cost.added,
            "added_latency_bound_s": cost.added_bound,
        });
        if let Some(rank) = process.identity.rank {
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
