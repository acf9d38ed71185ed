//! What things cost on a simulated machine. All figures are microseconds.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::checked;
use crate::costs::{Block, Cold, Costs, Sleep, Table};
use crate::units::micros;

/// What sleeping, blocking and driver calls cost on a machine.
///
/// It deserializes from the JSON that `gpunap calibrate` prints. A negative cost, or one over 10 s, is an error.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Host {
    pub(crate) name: String,
    /// A short sleep that the hypervisor polls through.
    pub(crate) nap: Sleep,
    /// The longest sleep that it can poll through, or zero.
    #[serde(deserialize_with = "checked::time")]
    pub(crate) poll_window: f64,
    /// Any other sleep, by length.
    pub(crate) sleeps: Table<Sleep>,
    /// What an ordinary sleep is lengthened by. gpunap's own sleeps are not.
    #[serde(deserialize_with = "checked::time")]
    pub(crate) timer_slack: f64,
    /// If not zero, sleeps end only at multiples of this.
    #[serde(deserialize_with = "checked::time")]
    pub(crate) timer_tick: f64,
    /// What a blocking iteration takes beyond a spinning one, and its whole CPU, by kernel length.
    pub(crate) blocks: Table<Block>,
    /// What the next calls take extra, by how long the core was given up before them.
    pub(crate) cold: Table<Cold>,
    /// Those three tables again for a core that has lately been busy, if they differ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) busy: Option<Costs>,
    /// What the time since the last launch adds to the next, even in a spin, where other guests use the same caches.
    /// The other tables count on top of it.
    #[serde(default, deserialize_with = "checked::times")]
    pub(crate) stale: Table<f64>,
    /// The share of a cold launch's extra time that remains after a warm-up.
    #[serde(deserialize_with = "checked::share")]
    pub(crate) cold_after_warm_up: f64,
    #[serde(deserialize_with = "checked::time")]
    pub(crate) launch: f64,
    /// What the device adds to each kernel's own time.
    #[serde(deserialize_with = "checked::time")]
    pub(crate) device_overhead: f64,
    #[serde(deserialize_with = "checked::time")]
    pub(crate) query_busy: f64,
    #[serde(deserialize_with = "checked::time")]
    pub(crate) query_done: f64,
    /// What gpunap's own code takes to begin a wait, to decide again after a sleep, and to synchronize and return. Real code
    /// takes no virtual time.
    #[serde(default = "planning", deserialize_with = "checked::time")]
    pub(crate) planning: f64,
    #[serde(default = "deciding", deserialize_with = "checked::time")]
    pub(crate) deciding: f64,
    #[serde(default, deserialize_with = "checked::time")]
    pub(crate) returning: f64,
    /// Whether launched work starts only when it is first queried or waited for.
    pub(crate) batches_launches: bool,
    /// Whether other threads keep waking on the same core.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) crowded: bool,
}

fn planning() -> f64 {
    3.0
}

fn deciding() -> f64 {
    2.0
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
            busy: Some(Costs {
                sleeps: Table(vec![
                    (5.0, sleep([5.0, 6.0, 10.0, 15.0], 6.5)),
                    (50.0, sleep([10.0, 11.0, 14.0, 35.0], 6.5)),
                    (1e3, sleep([11.0, 13.0, 17.0, 55.0], 7.0)),
                    (10e3, sleep([13.0, 16.0, 24.0, 90.0], 8.5)),
                ]),
                blocks: Table(vec![
                    (20.0, block(43.0, 41.0)),
                    (100.0, block(48.0, 46.0)),
                    (300.0, block(125.0, 83.0)),
                    (1e3, block(190.0, 145.0)),
                    (10e3, block(380.0, 300.0)),
                    (50e3, block(420.0, 380.0)),
                ]),
                cold: Table(vec![(200.0, cold(0.0, 0.0)), (10e3, cold(1.5, 0.6))]),
            }),
            stale: Table::default(),
            cold_after_warm_up: 0.2,
            launch: 4.5,
            device_overhead: 4.0,
            query_busy: 0.5,
            query_done: 1.5,
            planning: planning(),
            deciding: deciding(),
            returning: 2.5,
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
            busy: None,
            query_busy: 0.15,
            planning: 2.0,
            deciding: 0.3,
            returning: 1.8,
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
    /// times as late and blocking twice, and the core goes cold three times as soon, however busy it has been.
    pub fn noisy(mut self) -> Self {
        self.busy = None;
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

    pub(crate) fn sleeps(&self, is_busy: bool) -> &Table<Sleep> {
        self.busy.as_ref().filter(|_| is_busy).map_or(&self.sleeps, |busy| &busy.sleeps)
    }

    pub(crate) fn blocks(&self, is_busy: bool) -> &Table<Block> {
        self.busy.as_ref().filter(|_| is_busy).map_or(&self.blocks, |busy| &busy.blocks)
    }

    pub(crate) fn cold(&self, is_busy: bool) -> &Table<Cold> {
        self.busy.as_ref().filter(|_| is_busy).map_or(&self.cold, |busy| &busy.cold)
    }

    /// What the host is, and whether its figures are measured or assumed.
    pub fn name(&self) -> &str {
        &self.name
    }
}
