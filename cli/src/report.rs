//! The benchmark's results as text and as JSON.

use comfy_table::{CellAlignment, Table, presets};
use gpunap_bench::Figures;
use gpunap_report::printable;
use gpunap_trace::{Profile, Run};
use serde_json::{Value, json};

use crate::answer;
use crate::verdict::Verdict;

type Column = (&'static str, fn(&Figures) -> f64);

const BRIEF: &[Column] = &[
    ("CPU %", |row| row.cpu_percent),
    ("mean latency", |row| row.latency_us),
    ("±", |row| row.latency_spread_us),
    ("worst", |row| row.latency_max_us),
];
const BRIEF_LEGEND: &str = "spin is CUDA's default, and block its blocking flag. Latency is how many µs later than \
    under spin\na wait ends, and ± is its standard deviation between rounds. --all adds other projects' strategies.\n\
    gpunap is the library. `gpunap run` waits in the same way, but saves nothing on the briefest waits.";

const FULL: &[Column] = &[
    ("latency", |row| row.latency_us),
    ("±", |row| row.latency_spread_us),
    ("p99", |row| row.latency_p99_us),
    ("worst", |row| row.latency_max_us),
    ("CPU", |row| row.cpu_us),
    ("±", |row| row.cpu_spread_us),
    ("CPU %", |row| row.cpu_percent),
    ("cost", |row| row.cost_us),
    ("kernels/s", |row| row.kernels_per_second),
];
const FULL_LEGEND: &str = "Times are µs an iteration. Latency is relative to spin, ± is the standard \
    deviation\nbetween rounds, and cost is CPU + 3 × latency.";

pub struct Report<'a> {
    pub device: &'a str,
    pub is_simulated: bool,
    pub profiles: &'a [Profile],
    pub verdicts: &'a [Verdict],
    /// One list for each workload.
    pub results: &'a [Vec<Figures>],
}

impl Report<'_> {
    fn runs(&self) -> impl Iterator<Item = (&Profile, &Run)> {
        self.profiles.iter().filter_map(|profile| Some((profile, profile.run.as_ref()?)))
    }

    pub fn json(&self) -> serde_json::Result<String> {
        let advice = |it: &Verdict| json!({ "for": it.subject, "advice": it.advice.name() });
        let notes = self.profiles.iter().flat_map(|it| {
            answer::notes(it).into_iter().map(|note| json!({ "for": it.name, "note": note }))
        });
        serde_json::to_string_pretty(&json!({
            "device": self.device,
            "verdict": answer::sentences(self.verdicts, self.is_simulated).map(|it| it.join(" ")),
            "advice": self.verdicts.iter().map(advice).collect::<Value>(),
            "profiles": self.runs().map(profile_json).collect::<Value>(),
            "notes": notes.collect::<Value>(),
            "rows": self.results.concat(),
        }))
    }

    pub fn text(&self, is_brief: bool) -> String {
        let lines = |lines: Vec<String>| {
            lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
        };
        let (columns, legend) = if is_brief { (BRIEF, BRIEF_LEGEND) } else { (FULL, FULL_LEGEND) };
        let mut parts = vec![printable(self.device)];
        parts.extend(answer::sentences(self.verdicts, self.is_simulated).map(lines));
        parts.extend(
            self.profiles.iter().map(answer::summary).filter(|it| !it.is_empty()).map(lines),
        );
        if !self.results.is_empty() {
            parts.extend([table(columns, self.results), legend.into()]);
        }
        parts.join("\n\n")
    }
}

fn profile_json((profile, run): (&Profile, &Run)) -> Value {
    let micros = |time: std::time::Duration| time.as_nanos() as f64 / 1e3;
    let calls = profile
        .calls
        .iter()
        .map(|it| json!({ "call": it.kind, "waits": it.waits, "time_us": micros(it.time) }));
    json!({
        "name": profile.name,
        "run_us": micros(run.length),
        "waiting_us": micros(run.waiting),
        "wait_share": run.wait_share(),
        "threads": run.threads,
        "estimated": run.is_estimate,
        "calls": calls.collect::<Value>(),
        "workloads": profile.workloads.iter().map(|workload| workload.name()).collect::<Value>(),
    })
}

fn table(columns: &[Column], results: &[Vec<Figures>]) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(["workload", "strategy"].into_iter().chain(columns.iter().map(|it| it.0)));
    for (index, rows) in results.iter().enumerate() {
        if index > 0 {
            table.add_row([""]);
        }
        for row in rows {
            let names = [printable(&row.workload), row.strategy.to_string()];
            table.add_row(
                names.into_iter().chain(columns.iter().map(|it| format!("{:.1}", it.1(row)))),
            );
        }
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if index >= 2 {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
