//! The ways of waiting that the benchmark compares.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use gpunap::{Error, WaitOptions, Waiter};

use super::Rig;
use super::peers::{CudaMiner, John, PerKey, Reactor, SilentArmy};
use crate::workload::Row;
use crate::{duration, micros};

/// A way of waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// `cuStreamSynchronize`.
    Spin,
    /// A blocking event.
    Block,
    /// A query every 100 µs.
    Poll100,
    /// CudaMiner's rule.
    CudaMiner,
    /// John the Ripper's rule.
    John,
    /// gpu-async-reactor's rule.
    Reactor,
    /// SILENTARMY's rule.
    SilentArmy,
    /// gpunap, told each run time beforehand.
    Oracle,
    /// gpunap, with the plan's target if it has one.
    Gpunap,
    /// gpunap with this target latency.
    GpunapAt(Duration),
}

const NAMES: [(&str, Strategy); 9] = [
    ("spin", Strategy::Spin),
    ("block", Strategy::Block),
    ("poll100", Strategy::Poll100),
    ("cudaminer", Strategy::CudaMiner),
    ("john", Strategy::John),
    ("reactor", Strategy::Reactor),
    ("silentarmy", Strategy::SilentArmy),
    ("oracle", Strategy::Oracle),
    ("gpunap", Strategy::Gpunap),
];

impl Strategy {
    /// Every strategy that has a plain name.
    pub fn all() -> Vec<Self> {
        NAMES.map(|(_, strategy)| strategy).into()
    }

    /// Whether this is a way of waiting that exists without gpunap.
    pub fn is_peer(self) -> bool {
        !matches!(self, Self::Oracle | Self::Gpunap | Self::GpunapAt(_))
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::GpunapAt(target) => write!(f, "gpunap@{}us", target.as_nanos() as f64 / 1e3),
            _ => f.pad(NAMES.iter().find(|named| named.1 == *self).map_or("", |named| named.0)),
        }
    }
}

impl FromStr for Strategy {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.trim().to_lowercase();
        if let Some(target) = name.strip_prefix("gpunap@") {
            return parse_duration(target).map(Self::GpunapAt);
        }
        NAMES.iter().find(|named| named.0 == name).map(|named| named.1).ok_or_else(|| {
            let names = NAMES.map(|named| named.0).join(", ");
            format!("the strategies are {names}, and gpunap with a target, as in gpunap@50us")
        })
    }
}

/// Reads a time such as `20us` or `1.5ms`.
///
/// # Errors
/// A message that gives the form, if the text is not in it.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let units = [("ns", 1e-3), ("us", 1.0), ("µs", 1.0), ("μs", 1.0), ("ms", 1e3), ("s", 1e6)];
    let time = units.into_iter().find_map(|(unit, scale)| {
        let number: f64 = text.trim().strip_suffix(unit)?.trim().parse().ok()?;
        (number >= 0.0 && number.is_finite()).then(|| duration(number * scale))
    });
    time.ok_or_else(|| "expected a number and a unit (ns, us, ms or s), such as 20us".into())
}

/// A strategy, and what it has learned.
pub(super) enum Waiting {
    Spin,
    Block,
    Poll100,
    CudaMiner(PerKey<CudaMiner>),
    John(PerKey<John>),
    Reactor(PerKey<Reactor>),
    SilentArmy(PerKey<SilentArmy>),
    Gpunap { waiter: Box<Waiter>, is_oracle: bool },
}

impl Waiting {
    pub fn new(
        strategy: Strategy,
        target: Option<Duration>,
        rig: &impl Rig,
    ) -> Result<Self, Error> {
        let gpunap = |target: Option<Duration>, is_oracle: bool| {
            let mut builder = rig.waiter();
            if let Some(target) = target {
                builder = builder.target_latency(target);
            }
            if is_oracle {
                builder = builder.sleep_fraction(1.0);
            }
            Ok(Self::Gpunap { waiter: Box::new(builder.build()?), is_oracle })
        };
        match strategy {
            Strategy::Spin => Ok(Self::Spin),
            Strategy::Block => Ok(Self::Block),
            Strategy::Poll100 => Ok(Self::Poll100),
            Strategy::CudaMiner => Ok(Self::CudaMiner(PerKey::default())),
            Strategy::John => Ok(Self::John(PerKey::default())),
            Strategy::Reactor => Ok(Self::Reactor(PerKey::default())),
            Strategy::SilentArmy => Ok(Self::SilentArmy(PerKey::default())),
            Strategy::Oracle => gpunap(None, true),
            Strategy::Gpunap => gpunap(target, false),
            Strategy::GpunapAt(target) => gpunap(Some(target), false),
        }
    }

    pub fn wait(&mut self, row: Row, rig: &mut impl Rig) -> Result<(), Error> {
        match self {
            Self::Spin => rig.synchronize(),
            Self::Block => rig.block(),
            Self::Poll100 => {
                while !rig.query()? {
                    rig.sleep(Duration::from_micros(100));
                }
                Ok(())
            }
            Self::CudaMiner(rule) => rule.wait(row.key, rig),
            Self::John(rule) => rule.wait(row.key, rig),
            Self::Reactor(rule) => rule.wait(row.key, rig),
            Self::SilentArmy(rule) => rule.wait(row.key, rig),
            Self::Gpunap { waiter, is_oracle } => {
                let options = WaitOptions::new().key(u64::from(row.key));
                let told = options.expected(duration(row.micros));
                rig.wait(waiter, if *is_oracle { told } else { options })
            }
        }
    }

    /// gpunap's own estimate of its mean latency, and the share of waits that it blocked in.
    pub fn own_view(&self) -> Option<(f64, f64)> {
        let Self::Gpunap { waiter, .. } = self else { return None };
        let stats = waiter.stats();
        let total = stats.total();
        Some((micros(total.latency().mean()), total.blocked() as f64 / total.waits().max(1) as f64))
    }
}
