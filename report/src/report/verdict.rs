//! The report's first line: whether gpunap helped, and if not, why.

use super::Report;
use crate::ledger::Way;
use crate::{Effect, Estimate, NOTABLE_CPU, Seconds};

impl Report {
    pub(super) fn verdict(&self) -> String {
        if self.processes.is_empty() && !self.uncounted.is_empty() {
            return "counted no wait, but a part of the job is not counted here.".into();
        } else if self.processes.is_empty() {
            return "saw no CUDA wait, nor one of NVIDIA's OpenCL, so it cannot help here. If the program does use them, start gpunap \
                    in its container or on its node."
                .into();
        }
        let total = self.total();
        let without = self.cpu + total.saved;
        let spin = self.uses().into_iter().find(|it| it.spins() && it.cpu > NOTABLE_CPU * without);
        let [saved, added] = [total.saved / without, self.added_share()].map(Estimate::exact);
        let effect = Effect { saved, added };
        if effect.saves() {
            let cores = without / self.gpu_time().min(self.wall);
            let doubt = if effect.pays(cores) { "" } else { " That is not worth it." };
            let rest = spin.map(|spin| format!(" {} still went to spinning.", Seconds(spin.cpu)));
            return format!(
                "saved {:.0}% of the CPU, and added about {:.1}% to the time in which it used the GPU.{doubt}{}",
                100.0 * saved.mean,
                100.0 * added.mean,
                rest.unwrap_or_default()
            );
        }
        let blocked = self.sum(|entry| entry.way == Way::OwnBlock).cost.waited;
        match spin {
            Some(spin) if spin.way == Some(Way::Brief) => {
                "cannot help this program: its waits are too short to sleep in.".into()
            }
            Some(spin) => format!(
                "saved next to nothing: {:.0}% of the CPU went to {}.",
                100.0 * spin.cpu / self.cpu,
                spin.description()
            ),
            None if self.sum(|entry| entry.way.is_taken()).cost.waited > NOTABLE_CPU * without => {
                "saved next to nothing: waking up costs this program about as much CPU as spinning, or more.".into()
            }
            None if blocked > NOTABLE_CPU * self.wall => {
                "cannot help this program as it is: its waits block already. Without its blocking flag, \
                 gpunap would end them sooner."
                    .into()
            }
            None if self.waits() == 0 => "has seen no wait come to its end.".into(),
            None => "cannot help this program: it hardly waits for the GPU, and its CPU goes to its own work."
                .into(),
        }
    }

    /// A time as a share of the wall time.
    pub(super) fn percent(&self, time: f64) -> f64 {
        100.0 * time / self.wall.max(f64::MIN_POSITIVE)
    }
}
