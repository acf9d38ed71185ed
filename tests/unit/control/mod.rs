//! The unit tests of `src/control`, which includes this.

mod deciding;
mod forecasting;
mod learning;
