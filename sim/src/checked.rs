//! The figures of a host file, refused if they would stop the simulator's clock or turn it back.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::costs::Table;

/// No measured cost comes near this many microseconds, and the clock stays fine enough to add a poll to.
const LONGEST: f64 = 10e6;

fn from<E: Error>(least: f64, figure: f64) -> Result<f64, E> {
    match (least..=LONGEST).contains(&figure) {
        true => Ok(figure),
        false => Err(E::custom(format!("{figure:?} is not a time from {least} to {LONGEST} µs"))),
    }
}

pub(crate) fn time<'de, D: Deserializer<'de>>(file: D) -> Result<f64, D::Error> {
    from(0.0, f64::deserialize(file)?)
}

/// It is a difference between measurements, which noise can make negative.
pub(crate) fn lateness<'de, D: Deserializer<'de>>(file: D) -> Result<f64, D::Error> {
    from(-LONGEST, f64::deserialize(file)?)
}

pub(crate) fn latenesses<'de, D: Deserializer<'de>>(file: D) -> Result<[f64; 4], D::Error> {
    let figures = <[f64; 4]>::deserialize(file)?;
    figures.iter().try_for_each(|&figure| from(-LONGEST, figure).map(drop)).map(|()| figures)
}

pub(crate) fn times<'de, D: Deserializer<'de>>(file: D) -> Result<Table<f64>, D::Error> {
    let table = Table::deserialize(file)?;
    table.0.iter().try_for_each(|row| from(0.0, row.1).map(drop)).map(|()| table)
}

pub(crate) fn share<'de, D: Deserializer<'de>>(file: D) -> Result<f64, D::Error> {
    match f64::deserialize(file)? {
        share @ 0.0..=1.0 => Ok(share),
        other => Err(Error::custom(format!("{other:?} is not a share from 0 to 1"))),
    }
}

/// A table's rows, put in order of length.
pub(crate) fn rows<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    file: D,
) -> Result<Vec<(f64, T)>, D::Error> {
    let mut rows = Vec::<(f64, T)>::deserialize(file)?;
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    match rows.first() {
        Some(&(length, _)) if length <= 0.0 => {
            Err(Error::custom(format!("a row's length is {length:?}, and must be above 0")))
        }
        _ => Ok(rows),
    }
}
