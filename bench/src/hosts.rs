//! Simulated hosts by name.

use std::time::Duration;

use gpunap_sim::Host;
use humantime::parse_duration;

/// The hosts that the simulator has built in.
pub const HOST_NAMES: [&str; 6] =
    ["cloud", "noisy", "desktop", "tick-1ms", "tick-15.6ms", "crowded"];

/// The host for one of [`HOST_NAMES`], any `tick-TIME`, or the path of a file from `gpunap calibrate`.
///
/// # Errors
/// A message, if the text is none of these.
pub fn parse_host(text: &str) -> Result<Host, String> {
    let tick = text.strip_prefix("tick-").and_then(|tick| parse_duration(tick).ok());
    match (text, tick) {
        ("cloud", _) => Ok(Host::cloud()),
        ("noisy", _) => Ok(Host::cloud().noisy()),
        ("crowded", _) => Ok(Host::crowded()),
        ("desktop", _) => Ok(Host::desktop()),
        (_, Some(tick)) if tick <= Duration::from_millis(16) => Ok(Host::coarse_timer(tick)),
        (_, Some(_)) => Err("a timer tick must be at most 16ms".into()),
        (path, None) => {
            let json = std::fs::read(path).map_err(|error| {
                format!(
                    "not {}, another tick-TIME or a readable file ({error})",
                    HOST_NAMES.join(", ")
                )
            })?;
            serde_json::from_slice(&json)
                .map_err(|error| format!("not a file from `gpunap calibrate` ({error})"))
        }
    }
}
