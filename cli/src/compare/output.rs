//! The comparison as a table and as JSON.

use comfy_table::{CellAlignment, Table, presets};
use gpunap_protocol::Mode;
use gpunap_report::Seconds;
use serde_json::{Value, json};
use statrs::statistics::Statistics;

use super::advice::Row;

fn spread(times: &[f64]) -> Option<f64> {
    (times.len() > 1).then(|| times.std_dev())
}

pub fn table(rows: &[Row], advice: &str) -> String {
    let cells = |times: &[f64]| {
        [
            Seconds(times.mean()).to_string(),
            spread(times).map_or("-".into(), |spread| Seconds(spread).to_string()),
            format!("{} … {}", Seconds(times.min()), Seconds(times.max())),
        ]
    };
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(["mode", "wall time", "±", "range", "CPU", "±", "range", "of a core"]);
    for row in rows {
        let (name, share) = (row.mode.name().to_owned(), format!("{:.0}%", 100.0 * row.cores()));
        table.add_row(
            [name].into_iter().chain(cells(&row.wall)).chain(cells(&row.cpu)).chain([share]),
        );
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table
        .column_iter_mut()
        .skip(1)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    format!("{}\n\n{advice}", table.trim_fmt())
}

pub fn json(rows: &[Row], mode: Option<Mode>, advice: &str) -> Value {
    let row = |row: &Row| {
        json!({
            "mode": row.mode.name(),
            "wall_s": row.wall.iter().mean(),
            "cpu_s": row.cpu.iter().mean(),
            "wall_spread_s": spread(&row.wall),
            "cpu_spread_s": spread(&row.cpu),
            "cpu_percent": 100.0 * row.cores(),
            "wall_runs_s": row.wall,
            "cpu_runs_s": row.cpu,
        })
    };
    json!({
        "rows": Vec::from_iter(rows.iter().map(row)),
        "recommended_mode": mode.map(Mode::name),
        "recommendation": advice,
    })
}
