//! What giving up the core costs, by its length. All figures are microseconds.

use serde::{Deserialize, Serialize};

use crate::checked;

/// The tables for one state of the core. Each is the [`Host`](crate::Host)'s of that name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Costs {
    /// By a sleep's length.
    pub sleeps: Table<Sleep>,
    /// By a blocking wait's length.
    pub blocks: Table<Block>,
    /// By the length of either.
    pub cold: Table<Cold>,
}

/// What a sleep costs.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sleep {
    /// Lateness at the quantiles in [`SLEEP_QUANTILES`].
    #[serde(deserialize_with = "checked::latenesses")]
    pub late: [f64; 4],
    /// The CPU time of going to sleep and waking.
    #[serde(deserialize_with = "checked::time")]
    pub cpu: f64,
}

/// The quantiles at which a sleep's lateness is given.
pub const SLEEP_QUANTILES: [f64; 4] = [0.1, 0.5, 0.9, 0.99];

/// What an iteration with a blocking wait costs.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    /// What it takes beyond a spinning one.
    #[serde(deserialize_with = "checked::lateness")]
    pub late: f64,
    /// Its whole CPU time.
    #[serde(deserialize_with = "checked::time")]
    pub cpu: f64,
}

/// What calls take extra on a cold core.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cold {
    /// The next launch.
    #[serde(deserialize_with = "checked::time")]
    pub launch: f64,
    /// The next query.
    #[serde(deserialize_with = "checked::time")]
    pub query: f64,
}

/// Rows in order of length. Between rows it is linear in the logarithm, and outside them flat.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent, bound(deserialize = "T: Deserialize<'de>"))]
pub struct Table<T>(#[serde(deserialize_with = "checked::rows")] pub Vec<(f64, T)>);

impl<T> Table<T> {
    /// One figure at one length. It is never negative.
    pub fn at(&self, length: f64, figure: impl Fn(&T) -> f64) -> f64 {
        let next = self.0.partition_point(|row| row.0 <= length);
        let value = match (next.checked_sub(1).map(|row| &self.0[row]), self.0.get(next)) {
            (Some((from, low)), Some((to, high))) => {
                let share = (length / from).ln() / (to / from).ln();
                figure(low) + (figure(high) - figure(low)) * share
            }
            (Some((_, only)), None) | (None, Some((_, only))) => figure(only),
            (None, None) => 0.0,
        };
        value.max(0.0)
    }
}

impl Sleep {
    /// The lateness at any quantile.
    pub(crate) fn late_at(&self, quantile: f64) -> f64 {
        let mut from = (0.0, 0.8 * self.late[0]);
        for to in SLEEP_QUANTILES.into_iter().zip(self.late).chain([(1.0, 1.5 * self.late[3])]) {
            if quantile <= to.0 {
                return from.1 + (to.1 - from.1) * (quantile - from.0) / (to.0 - from.0);
            }
            from = to;
        }
        from.1
    }
}
