//! The loop that a strategy runs under a plan.

use gpunap::{Error, Pipeline};

use super::contract::Loop;
use super::{deep, single, streams};
use crate::plan::Plan;
use crate::rig::Rig;
use crate::strategy::Strategy;
use crate::waiting::Waiting;

pub(crate) fn choose<R: Rig>(
    strategy: Strategy,
    plan: &Plan,
    rig: &R,
) -> Result<Box<dyn Loop<R>>, Error> {
    let waiter = || strategy.waiter(plan, rig);
    let waiting = |rig: &R| Waiting::new(strategy, plan, rig);
    Ok(match (strategy, plan.streams, plan.depth) {
        (Strategy::Gpunap | Strategy::GpunapAt(_) | Strategy::GpunapSet, 2.., _) => {
            Box::new(streams::OneSet::new(rig.streams(plan.streams, false)?, waiter()?))
        }
        (_, 2.., _) => Box::new(streams::Threads::new(rig.streams(plan.streams, true)?, waiting)?),
        (Strategy::Gpunap | Strategy::GpunapAt(_), _, 2..) => {
            let flight = Pipeline::new(waiter()?, std::iter::repeat_n((), plan.depth))?;
            Box::new(deep::Deep { flight, depth: plan.depth })
        }
        (Strategy::SpinDeep | Strategy::Block | Strategy::Poll100, _, 2..) => {
            Box::new(deep::Deep { flight: deep::Events::new(strategy), depth: plan.depth })
        }
        _ => Box::new(single::Single { waiting: waiting(rig)?, launches: plan.launches }),
    })
}
