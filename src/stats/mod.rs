//! A waiter's statistics: counting them, and showing them.

mod book;
mod series;
mod summary;
mod tally;
mod totals;

pub(crate) use book::Book;
pub use summary::{Distribution, Stats, Summary};
pub(crate) use tally::{Activity, Measurement};
pub use totals::Totals;
