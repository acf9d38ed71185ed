//! A run's cells as a CSV file.

use std::path::Path;

use super::cell::Cell;

pub(super) fn save(path: &Path, cells: &[Cell]) -> Result<(), String> {
    let written = csv::Writer::from_path(path).and_then(|mut writer| {
        cells.iter().try_for_each(|cell| writer.serialize(cell))?;
        Ok(writer.flush()?)
    });
    written.map_err(|error| format!("cannot write {}: {error}", path.display()))
}

pub(super) fn load(path: &Path) -> Result<Vec<Cell>, String> {
    let cells = csv::Reader::from_path(path).and_then(|reader| reader.into_deserialize().collect());
    cells.map_err(|error| format!("cannot read a saved run from {}: {error}", path.display()))
}
