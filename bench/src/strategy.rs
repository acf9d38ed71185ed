//! The ways of waiting that the benchmark compares.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use gpunap::{Error, Waiter};

use crate::plan::Plan;
use crate::rig::Rig;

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
    /// Spinning at the plan's depth, where [`Spin`](Self::Spin) stays at depth 1.
    SpinDeep,
    /// A thread and a waiter for each stream, where [`Gpunap`](Self::Gpunap) is one set.
    GpunapThreads,
    /// A set even for one stream, where [`Gpunap`](Self::Gpunap) is a waiter.
    GpunapSet,
    /// A waiter that is not told the trace's sizes.
    GpunapUnsized,
}

const NAMES: [(&str, Strategy); 13] = [
    ("spin", Strategy::Spin),
    ("block", Strategy::Block),
    ("poll100", Strategy::Poll100),
    ("cudaminer", Strategy::CudaMiner),
    ("john", Strategy::John),
    ("reactor", Strategy::Reactor),
    ("silentarmy", Strategy::SilentArmy),
    ("oracle", Strategy::Oracle),
    ("gpunap", Strategy::Gpunap),
    ("spin-deep", Strategy::SpinDeep),
    ("gpunap-threads", Strategy::GpunapThreads),
    ("gpunap-set", Strategy::GpunapSet),
    ("gpunap-unsized", Strategy::GpunapUnsized),
];

impl Strategy {
    /// Every strategy that has a plain name, for one launch at a time on one stream.
    pub fn all() -> Vec<Self> {
        NAMES
            .iter()
            .map(|named| named.1)
            .take_while(|&strategy| strategy != Self::SpinDeep)
            .collect()
    }

    /// Whether it has a form for several launches in flight. The peers' predictions do not.
    pub fn can_go_deep(self) -> bool {
        matches!(
            self,
            Self::Spin
                | Self::SpinDeep
                | Self::Block
                | Self::Poll100
                | Self::Gpunap
                | Self::GpunapAt(_)
        )
    }

    /// The waiter of one of gpunap's strategies.
    pub(crate) fn waiter(self, plan: &Plan, rig: &impl Rig) -> Result<Waiter, Error> {
        let target = if let Self::GpunapAt(own) = self { Some(own) } else { plan.target_latency };
        let mut waiter = rig.waiter().build()?;
        waiter.set_target(target, target.and(plan.target_percentile)).map(|()| waiter)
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
            return humantime::parse_duration(target)
                .map(Self::GpunapAt)
                .map_err(|it| it.to_string());
        }
        NAMES.iter().find(|named| named.0 == name).map(|named| named.1).ok_or_else(|| {
            let names = NAMES.map(|named| named.0).join(", ");
            format!("the strategies are {names}, and gpunap with a target, as in gpunap@50us")
        })
    }
}
