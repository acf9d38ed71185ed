//! On a GPU: what sizes gain where they tell the run time, and what they lose where they mislead.

use anyhow::Result;
use gpunap_bench::Strategy::{Block, Gpunap, GpunapUnsized, Oracle};
use gpunap_bench::{Gpu, Plan, measure, shapes};

fn main() -> Result<()> {
    let mut gpu = Gpu::open()?;
    for (workloads, yardstick) in
        [(shapes::following_size(1), Oracle), (shapes::misleading_size(1), Block)]
    {
        let plan = Plan { warm_up_waits: 50, ..Plan::new(vec![yardstick, GpunapUnsized, Gpunap]) };
        for workload in workloads {
            for row in measure(&mut gpu, &workload, &plan, drop)? {
                println!(
                    "{:20}{:16} {:6.1} us late, {:6.0} at worst, {:6.1} us of CPU, cost {:6.1}",
                    row.workload,
                    row.strategy,
                    row.latency_us,
                    row.latency_max_us,
                    row.cpu_us,
                    row.cost_us
                );
            }
        }
    }
    Ok(())
}
