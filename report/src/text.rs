//! Times and users' text, as they are printed.

use std::fmt;

/// Users' text without the control characters that a terminal would obey and XML forbids.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

/// A time in seconds, which prints in a unit that suits it.
pub struct Seconds(pub f64);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self.0.abs() {
            1.0.. => format!("{:.2}s", self.0),
            1e-3.. => format!("{:.1}ms", self.0 * 1e3),
            5e-7.. => format!("{:.0}µs", self.0 * 1e6),
            _ => "0s".into(),
        })
    }
}
