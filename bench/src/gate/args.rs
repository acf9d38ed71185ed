//! The gate's flags.

use std::path::PathBuf;

use super::form::Form;
use crate::hosts::HOST_NAMES;

/// Check gpunap against blocking in the simulator, on every host and workload, in every form.
#[derive(Debug, clap::Parser)]
#[command(name = "gate")]
pub struct Args {
    /// More traces to replay. Each is named after its file, with the ending
    #[arg(value_name = "EXTRA.csv")]
    pub(super) extra: Vec<PathBuf>,
    /// The hosts, as for `gpunap bench --host`
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', default_values = HOST_NAMES)]
    pub(super) host: Vec<String>,
    /// Only these forms
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub(super) form: Vec<Form>,
    /// Only these workloads
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub(super) workload: Vec<String>,
    /// The number of seeds that a cell is the mean of [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=100))]
    pub(super) seeds: Option<u64>,
    /// The number of cells in each list of the worst or best
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub(super) worst: usize,
    /// Print every cell
    #[arg(long)]
    pub(super) all: bool,
    /// Use one seed, and only the start of each long workload
    #[arg(long)]
    pub(super) quick: bool,
    /// Write the cells to this file, as CSV
    #[arg(long, value_name = "FILE")]
    pub(super) save: Option<PathBuf>,
    /// Compare with the cells that --save wrote to this file, and fail if one costs 10% more
    #[arg(long, value_name = "FILE")]
    pub(super) against: Option<PathBuf>,
}
