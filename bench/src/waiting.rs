//! One wait under any strategy.

use gpunap::{Error, Set, Waiter};
use gpunap_trace::Row;

use crate::oracle::Oracle;
use crate::peers::{CudaMiner, John, PerKey, Reactor, SilentArmy, poll100};
use crate::plan::Plan;
use crate::rig::Rig;
use crate::strategy::Strategy;
use crate::told;

/// A strategy, and what it has learned.
pub(crate) enum Waiting {
    Spin,
    Block,
    Poll100,
    CudaMiner(PerKey<CudaMiner>),
    John(PerKey<John>),
    Reactor(PerKey<Reactor>),
    SilentArmy(PerKey<SilentArmy>),
    Oracle(Box<Oracle>),
    Gpunap(Box<Waiter>),
    Unsized(Box<Waiter>),
    Set(Box<Set<'static, ()>>),
}

impl Waiting {
    pub fn new(strategy: Strategy, plan: &Plan, rig: &impl Rig) -> Result<Self, Error> {
        match strategy {
            Strategy::Spin | Strategy::SpinDeep => Ok(Self::Spin),
            Strategy::Block => Ok(Self::Block),
            Strategy::Poll100 => Ok(Self::Poll100),
            Strategy::CudaMiner => Ok(Self::CudaMiner(PerKey::default())),
            Strategy::John => Ok(Self::John(PerKey::default())),
            Strategy::Reactor => Ok(Self::Reactor(PerKey::default())),
            Strategy::SilentArmy => Ok(Self::SilentArmy(PerKey::default())),
            Strategy::Oracle => Ok(Self::Oracle(Box::new(Oracle::new(rig)?))),
            Strategy::Gpunap | Strategy::GpunapAt(_) | Strategy::GpunapThreads => {
                Ok(Self::Gpunap(Box::new(strategy.waiter(plan, rig)?)))
            }
            Strategy::GpunapUnsized => Ok(Self::Unsized(Box::new(strategy.waiter(plan, rig)?))),
            Strategy::GpunapSet => Ok(Self::Set(Box::new(Set::new(strategy.waiter(plan, rig)?)))),
        }
    }

    pub fn wait(&mut self, row: Row, rig: &mut impl Rig) -> Result<(), Error> {
        match self {
            Self::Spin => rig.synchronize(),
            Self::Block => rig.block(),
            Self::Poll100 => poll100(rig, Rig::query),
            Self::CudaMiner(rule) => rule.wait(row.key, rig),
            Self::John(rule) => rule.wait(row.key, rig),
            Self::Reactor(rule) => rule.wait(row.key, rig),
            Self::SilentArmy(rule) => rule.wait(row.key, rig),
            Self::Oracle(oracle) => oracle.wait(row.run_time(), rig),
            Self::Gpunap(waiter) => rig.wait(waiter, told::options(row)),
            Self::Unsized(waiter) => rig.wait(waiter, told::key(row)),
            Self::Set(set) => {
                told::insert(set, (0, rig.work()), (), row);
                set.wait_any()?.map_or(Ok(()), |finished| finished.result)
            }
        }
    }

    pub fn waiter(&self) -> Option<&Waiter> {
        match self {
            Self::Oracle(oracle) => Some(oracle.waiter()),
            Self::Gpunap(waiter) | Self::Unsized(waiter) => Some(waiter),
            Self::Set(set) => Some(set.waiter()),
            _ => None,
        }
    }
}
