//! What things cost on a simulated machine. All figures are microseconds.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::units::micros;

/// What sleeping, blocking and driver calls cost on a machine.
///
/// It deserializes from the JSON that `gpunap calibrate` prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Host {
    pub(crate) name: String,
    /// A short sleep that the hypervisor polls through.
    pub(crate) nap: Sleep,
    /// The longest sleep that it can poll through, or zero.
    pub(crate) poll_window: f64,
    /// Any other sleep, by length.
    pub(crate) sleeps: Table<Sleep>,
    /// What an ordinary sleep is lengthened by. gpunap's own sleeps are not.
    pub(crate) timer_slack: f64,
    /// If not zero, sleeps end only at multiples of this.
    pub(crate) timer_tick: f64,
    /// What a blocking iteration takes beyond a spinning one, and its whole CPU, by kernel length.
    pub(crate) blocks: Table<Block>,
    /// What the next calls take extra, by how long the core was given up before them.
    pub(crate) cold: Table<Cold>,
    /// The share of a cold launch's extra time that remains after a warm-up.
    pub(crate) cold_after_warm_up: f64,
    pub(crate) launch: f64,
    /// What the device adds to each kernel's own time.
    pub(crate) device_overhead: f64,
    pub(crate) query_busy: f64,
    pub(crate) query_done: f64,
    /// Whether launched work starts only when it is first queried or waited for.
    pub(crate) batches_launches: bool,
    /// Whether other threads keep waking on the same core.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) crowded: bool,
}

/// What a sleep costs.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sleep {
    /// Lateness at the quantiles in [`SLEEP_QUANTILES`].
    pub late: [f64; 4],
    /// The CPU time of going to sleep and waking.
    pub cpu: f64,
}

/// The quantiles at which a sleep's lateness is given.
pub const SLEEP_QUANTILES: [f64; 4] = [0.1, 0.5, 0.9, 0.99];

/// What an iteration with a blocking wait costs.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    /// What it takes beyond a spinning one.
    pub late: f64,
    /// Its whole CPU time.
    pub cpu: f64,
}

/// What calls take extra on a cold core.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cold {
    /// The next launch.
    pub launch: f64,
    /// The next query.
    pub query: f64,
}

/// Rows in order of length. Between rows it is linear in the logarithm, and outside them flat.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Table<T>(pub Vec<(f64, T)>);

impl<T> Table<T> {
    /// One figure at one length. It is never negative.
    pub fn at(&self, length: f64, figure: impl Fn(&T) -> f64) -> f64 {
        let next = self.0.partition_point(|row| row.0 <= length);
        let value = match (next.checked_sub(1).map(|row| &self.0[row]), self.0.get(next)) {
            (Some((from, low)), Some((to, high))) => {
                let share = (length / from).ln() / (to / from).ln();
                figure(low) + (figure(high) - figure(low)) * share
            }
            (Some((_, only)), None) | (None, Some((_, only))) => figure(only),
            (None, None) => 0.0,
        };
        value.max(0.0)
    }
}

impl Sleep {
    /// The lateness at any quantile.
    pub(crate) fn late_at(&self, quantile: f64) -> f64 {
        let mut from = (0.0, 0.8 * self.late[0]);
        for to in SLEEP_QUANTILES.into_iter().zip(self.late).chain([(1.0, 1.5 * self.late[3])]) {
            if quantile <= to.0 {
                return from.1 + (to.1 - from.1) * (quantile - from.0) / (to.0 - from.0);
            }
            from = to;
        }
        from.1
    }
}

impl Default for Host {
    fn default() -> Self {
        Self::cloud()
    }
}

impl Host {
    /// The default: a KVM guest with an H100, Linux 6.18 and driver 580, as measured.
    pub fn cloud() -> Self {
        let sleep = |late, cpu| Sleep { late, cpu };
        let block = |late, cpu| Block { late, cpu };
        let cold = |launch, query| Cold { launch, query };
        Self {
            name: "cloud guest with an H100 (measured)".into(),
            nap: sleep([5.0, 5.0, 6.0, 17.0], 6.0),
            poll_window: 200.0,
            sleeps: Table(vec![
                (5.0, sleep([5.0, 9.0, 11.0, 18.0], 9.0)),
                (50.0, sleep([11.0, 17.0, 40.0, 55.0], 11.0)),
                (300.0, sleep([24.0, 33.0, 55.0, 98.0], 13.0)),
                (1e3, sleep([41.0, 59.0, 80.0, 111.0], 24.0)),
                (10e3, sleep([126.0, 149.0, 170.0, 189.0], 70.0)),
            ]),
            timer_slack: 50.0,
            timer_tick: 0.0,
            blocks: Table(vec![
                (20.0, block(43.0, 41.0)),
                (100.0, block(48.0, 46.0)),
                (300.0, block(134.0, 89.0)),
                (1e3, block(212.0, 159.0)),
                (10e3, block(510.0, 358.0)),
                (50e3, block(552.0, 455.0)),
            ]),
            cold: Table(vec![
                (200.0, cold(0.0, 0.0)),
                (1e3, cold(1.5, 0.5)),
                (3e3, cold(30.0, 14.0)),
                (10e3, cold(47.0, 22.0)),
            ]),
            cold_after_warm_up: 0.2,
            launch: 4.5,
            device_overhead: 4.0,
            query_busy: 0.15,
            query_done: 1.5,
            batches_launches: false,
            crowded: false,
        }
    }

    /// The default host, with assumed neighbours on the thread's core. One wakes about every 200 µs and
    /// runs for 5 to 20 µs, or once in a hundred times for 200 to 1000 µs. It preempts the thread, and
    /// holds up its wake-up from a sleep or a blocking wait.
    pub fn crowded() -> Self {
        Self {
            name: "cloud guest on a crowded core (assumed)".into(),
            crowded: true,
            ..Self::cloud()
        }
    }

    /// An assumed desktop. Blocking adds 35 µs and costs 15 µs of CPU. A sleep wakes 5 µs late and
    /// costs 3 µs, or 40 and 8 µs when it is over 1 ms. Nothing goes cold.
    pub fn desktop() -> Self {
        let sleep =
            |late: f64, cpu| Sleep { late: [0.8, 1.0, 1.2, 2.0].map(|share| share * late), cpu };
        let cloud = Self::cloud();
        Self {
            name: "desktop (assumed)".into(),
            poll_window: 0.0,
            sleeps: Table(vec![(1000.0, sleep(5.0, 3.0)), (1000.001, sleep(40.0, 8.0))]),
            blocks: Table(vec![(1.0, Block { late: 35.0, cpu: 15.0 + cloud.launch })]),
            cold: Table(Vec::new()),
            ..cloud
        }
    }

    /// An assumed desktop whose sleeps end only on a timer tick, and where launched work starts
    /// only at the first query, as is reported of Windows.
    pub fn coarse_timer(tick: Duration) -> Self {
        Self {
            name: format!("desktop with a {tick:?} timer tick (assumed)"),
            timer_tick: micros(tick),
            timer_slack: 0.0,
            batches_launches: true,
            ..Self::desktop()
        }
    }

    /// An assumed noisy form of this host: sleeps and blocking cost twice the CPU, sleeps wake three
    /// times as late and blocking twice, and the core goes cold three times as soon.
    pub fn noisy(mut self) -> Self {
        self.name = format!("{}, made noisy (assumed)", self.name);
        for sleep in self.sleeps.0.iter_mut().map(|row| &mut row.1).chain([&mut self.nap]) {
            *sleep = Sleep { late: sleep.late.map(|late| 3.0 * late), cpu: 2.0 * sleep.cpu };
        }
        for (_, block) in &mut self.blocks.0 {
            *block = Block { late: 2.0 * block.late, cpu: 2.0 * block.cpu };
        }
        for (length, _) in self.cold.0.iter_mut().skip(1) {
            *length /= 3.0;
        }
        self
    }

    /// What the host is, and whether its figures are measured or assumed.
    pub fn name(&self) -> &str {
        &self.name
    }
}
