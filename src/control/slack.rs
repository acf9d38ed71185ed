//! How long the device has other work for, after the work that is waited for. Lateness within that is free.

const POINTS: usize = 5;

/// Work that did not outlast a wait's lateness, though it always had, is taken to have covered this share.
const SURPRISE_COVERS: f64 = 0.75;

/// The run time of the launch behind, at the quantiles 10%, 30% and so on. All are zero if there is none.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Slack([f32; POINTS]);

impl Slack {
    /// From run times, latest first. Work that has just become shorter is taken to stay so.
    pub fn of(run_times: &mut [f32]) -> Self {
        let latest = run_times.first().copied().unwrap_or(0.0);
        run_times.sort_unstable_by_key(|time| time.to_bits());
        let at =
            |point: usize| run_times.get(run_times.len() * (2 * point + 1) / (2 * POINTS)).copied();
        let most = |point| if point == 0 { latest } else { f32::MAX };
        Self(std::array::from_fn(|point| at(point).unwrap_or(0.0).min(most(point))))
    }

    /// What nine launches in ten last at least.
    pub fn short(self) -> f64 {
        self.0[0].into()
    }

    /// The expected time for which a wait this late leaves the device idle.
    pub fn idle_time(self, late: f64) -> f64 {
        self.0.iter().map(|&time| (late - f64::from(time)).max(0.0)).sum::<f64>() / POINTS as f64
    }

    /// The same, once the device is known to have run dry after work of this run time. The launch behind
    /// may have dropped to that level too.
    pub fn idle_time_when_dry(self, late: f64, run_time: f64) -> f64 {
        match self.0.iter().filter(|&&time| f64::from(time) < late).count() {
            0 => late - run_time.min(SURPRISE_COVERS * late),
            shorter => self.idle_time(late) * POINTS as f64 / shorter as f64,
        }
    }
}
