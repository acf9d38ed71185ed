//! A run's cells as a CSV file.

use std::path::Path;

use super::cell::Cell;

/// To three decimals, which keeps the file short.
fn rounded(mut cell: Cell) -> Cell {
    for figure in [
        &mut cell.latency,
        &mut cell.worst_wait,
        &mut cell.cpu,
        &mut cell.block_latency,
        &mut cell.block_worst_wait,
        &mut cell.block_cpu,
        &mut cell.host_delay,
        &mut cell.estimate,
        &mut cell.bound,
        &mut cell.blocked_share,
    ] {
        *figure = (*figure * 1e3).round() / 1e3;
    }
    cell
}

pub(super) fn save(path: &Path, cells: &[Cell]) -> Result<(), String> {
    let written = csv::Writer::from_path(path).and_then(|mut writer| {
        cells.iter().try_for_each(|cell| writer.serialize(rounded(cell.clone())))?;
        Ok(writer.flush()?)
    });
    written.map_err(|error| format!("cannot write {}: {error}", path.display()))
}

pub(super) fn load(path: &Path) -> Result<Vec<Cell>, String> {
    let cells = csv::Reader::from_path(path).and_then(|reader| reader.into_deserialize().collect());
    cells.map_err(|error| format!("cannot read a saved run from {}: {error}", path.display()))
}
