//! The comparison as a table and as JSON.

use comfy_table::{CellAlignment, Table, presets};
use gpunap_protocol::Mode;
use gpunap_report::Seconds;
use serde_json::{Value, json};

use super::advice::Row;
use super::sample::Sample;

fn cpu_percent(row: &Row) -> f64 {
    100.0 * row.cpu.mean() / row.wall.mean()
}

pub fn table(rows: &[Row], advice: &str) -> String {
    let cells = |sample: &Sample| {
        let (least, most) = sample.range();
        let spread = sample.spread().map_or("-".into(), |spread| Seconds(spread).to_string());
        [
            Seconds(sample.mean()).to_string(),
            spread,
            format!("{} … {}", Seconds(least), Seconds(most)),
        ]
    };
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(["mode", "wall time", "±", "range", "CPU", "±", "range", "of a core"]);
    for row in rows {
        let (name, share) = (row.mode.name().to_owned(), format!("{:.0}%", cpu_percent(row)));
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
            "wall_s": row.wall.mean(),
            "cpu_s": row.cpu.mean(),
            "wall_spread_s": row.wall.spread(),
            "cpu_spread_s": row.cpu.spread(),
            "cpu_percent": cpu_percent(row),
            "wall_runs_s": row.wall.0,
            "cpu_runs_s": row.cpu.0,
        })
    };
    json!({
        "rows": Vec::from_iter(rows.iter().map(row)),
        "recommended_mode": mode.map(Mode::name),
        "recommendation": advice,
    })
}
