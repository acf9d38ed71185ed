//! The report's first line: whether gpunap helped, and if not, why.

use super::Report;
use super::text::Seconds;
use crate::call::Way;

/// A saving or a spin is worth a word from this share of the CPU that the job would have used.
pub(super) const NOTABLE: f64 = 0.05;

impl Report {
    pub(super) fn verdict(&self) -> String {
        if self.processes.is_empty() {
            return "saw no CUDA wait, nor one of NVIDIA's OpenCL, so it cannot help here. If the program does use them, start gpunap \
                    in its container or on its node."
                .into();
        }
        let total = self.total();
        let without = self.cpu + total.saved;
        let is_notable = |time: f64| time > NOTABLE * without;
        let spin = self.uses().into_iter().find(|it| it.spins() && is_notable(it.cpu));
        if is_notable(total.saved) {
            let rest = spin.map(|spin| format!(" {} still went to spinning.", Seconds(spin.cpu)));
            return format!(
                "saved {:.0}% of the CPU, and added about {:.1}% to the time.{}",
                100.0 * total.saved / without,
                self.percent(total.added),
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
            None if blocked > NOTABLE * self.wall => {
                "cannot help this program as it is: its waits block already. Without its blocking flag, \
                 gpunap would end them sooner."
                    .into()
            }
            None => "cannot help this program: it hardly waits for the GPU, and its CPU goes to its own work."
                .into(),
        }
    }

    /// A time as a share of the wall time.
    pub(super) fn percent(&self, time: f64) -> f64 {
        100.0 * time / self.wall.max(f64::MIN_POSITIVE)
    }
}
