//! What every cell must keep to.

use std::fmt;

use super::cell::Cell;
use super::form::Form;
use crate::measure::cost;

/// The microseconds allowed beyond a limit, for a wait's own work and the simulator's noise.
const SLACK: f64 = 5.0;

/// The true latency is the difference of two random runs, and is this uncertain even where both spin.
const NOISE: f64 = 0.1;

/// The most that gpunap may cost, as a multiple of blocking's cost.
const COST_FACTOR: f64 = 1.1;

/// The share of the true latency by which the waiter's estimate may be out.
const ESTIMATE_ERROR: f64 = 0.25;

/// A condition on a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Latency is at most blocking's, plus 5 µs.
    Latency,
    /// Cost is at most 1.1 times blocking's, plus 5 µs.
    Cost,
    /// Latency is at most the waiter's own upper bound, apart from what spinning loses on that host too.
    Bound,
    /// The waiter's own estimate is within 25% or 5 µs of the latency.
    Estimate,
}

impl Rule {
    /// Every rule.
    pub const ALL: [Self; 4] = [Self::Latency, Self::Cost, Self::Bound, Self::Estimate];

    /// By how many microseconds the cell is past the limit. It is negative within the limit.
    pub fn excess(self, cell: &Cell) -> f64 {
        // A ring of blocking events loses nothing when a kernel first becomes far shorter. A pipeline then
        // loses up to what the promise allows, so its one worst wait is left to the promise's test.
        let first_drop = if cell.form == Form::Pipeline {
            (cell.worst_wait - cell.block_worst_wait).max(0.0)
        } else {
            0.0
        };
        let latency = cell.latency - first_drop / cell.waits.max(1) as f64;
        match self {
            Self::Latency => latency - (cell.block_latency + SLACK),
            Self::Cost => cost(cell.cpu, latency) - (COST_FACTOR * cell.block_cost() + SLACK),
            Self::Bound => cell.latency - cell.host_delay - cell.bound - NOISE,
            Self::Estimate => {
                (cell.estimate - cell.latency).abs() - (ESTIMATE_ERROR * cell.latency).max(SLACK)
            }
        }
    }

    /// Whether the cell fails this rule.
    pub fn is_broken_by(self, cell: &Cell) -> bool {
        let excess = self.excess(cell);
        excess > 0.0 || excess.is_nan()
    }

    /// The rules that the cell fails.
    pub fn broken_by(cell: &Cell) -> Vec<Self> {
        Self::ALL.into_iter().filter(|rule| rule.is_broken_by(cell)).collect()
    }

    pub(super) fn condition(self) -> String {
        match self {
            Self::Latency => format!("latency ≤ blocking's + {SLACK} µs"),
            Self::Cost => format!("cost ≤ {COST_FACTOR} × blocking's + {SLACK} µs"),
            Self::Bound => "latency ≤ the waiter's own bound".into(),
            Self::Estimate => {
                format!("the waiter's estimate is within {}% or {SLACK} µs", 100.0 * ESTIMATE_ERROR)
            }
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Latency => "latency",
            Self::Cost => "cost",
            Self::Bound => "bound",
            Self::Estimate => "estimate",
        })
    }
}
