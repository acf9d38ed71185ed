//! `gpunap calibrate`.

use std::io::{self, Write};

use anyhow::{Context, Result};
use gpunap_bench::{Gpu, calibrate};

pub fn run() -> Result<()> {
    let mut gpu = Gpu::open().context("calibrating needs a GPU")?;
    let name = format!("host of an {} (measured)", gpu.name());
    let host = calibrate(&mut gpu, name)?;
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&host)?)?)
}
