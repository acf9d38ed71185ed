//! The benchmark's results as a table and as JSON. They come as one list for each workload.

use comfy_table::{CellAlignment, Table, presets};
use gpunap_bench::Figures;

/// Users' text without the control characters that a terminal would obey and XML forbids.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

pub fn json(device: &str, results: &[Vec<Figures>]) -> serde_json::Result<String> {
    serde_json::to_string_pretty(&serde_json::json!({ "device": device, "rows": results.concat() }))
}

pub fn table(device: &str, results: &[Vec<Figures>]) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header([
        "workload",
        "strategy",
        "latency",
        "±",
        "p99",
        "CPU",
        "±",
        "CPU %",
        "cost",
        "kernels/s",
    ]);
    for (index, rows) in results.iter().enumerate() {
        if index > 0 {
            table.add_row([""]);
        }
        for row in rows {
            let numbers = [
                row.latency_us,
                row.latency_spread_us,
                row.latency_p99_us,
                row.cpu_us,
                row.cpu_spread_us,
                row.cpu_percent,
                row.cost_us,
                row.kernels_per_second,
            ];
            let names = [printable(&row.workload), row.strategy.to_string()];
            table.add_row(names.into_iter().chain(numbers.map(|number| format!("{number:.1}"))));
        }
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if index >= 2 {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    format!(
        "{}\n\n{}\n\nTimes are µs an iteration. Latency is relative to spin, ± is the standard \
         deviation\nbetween rounds, and cost is CPU + 3 × latency.",
        printable(device),
        table.trim_fmt()
    )
}
