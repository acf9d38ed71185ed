//! The one line that says which mode to use.

use gpunap_report::{Choice, Effect, Estimate, Mode, Rate, choose};

/// The seconds that the same work took under one mode, in each round.
pub struct Row {
    pub mode: Mode,
    pub wall: Vec<f64>,
    pub cpu: Vec<f64>,
}

impl Row {
    pub fn cores(&self) -> f64 {
        self.cpu.iter().sum::<f64>() / self.wall.iter().sum::<f64>()
    }

    /// Its CPU and its wall time, as shares of another's.
    fn ratios(&self, other: &Self) -> [Estimate; 2] {
        [(&self.cpu, &other.cpu), (&self.wall, &other.wall)].map(|(own, others)| {
            let rate = |&amount| Rate { amount, per: 1.0 };
            Estimate::of_ratio(own.iter().zip(others).map(|(a, b)| [rate(a), rate(b)]))
        })
    }

    fn against(&self, other: &Self) -> String {
        let [cpu, wall] = self.ratios(other);
        let (cpu, wall) = (change("CPU", cpu), change("wall time", wall));
        format!("against {}, {cpu} and {wall}", other.mode.name())
    }
}

/// The effect of a mode that takes these shares of spinning's CPU and time.
pub fn effect([cpu, time]: [Estimate; 2]) -> Effect {
    Effect { saved: cpu.scaled(-1.0, 1.0), added: time.scaled(1.0, -1.0) }
}

/// A ratio in words.
pub fn change(name: &str, ratio: Estimate) -> String {
    let way = if ratio.mean < 1.0 { "less" } else { "more" };
    match ratio.differs_from(1.0) {
        true => format!("{:.1}% {way} {name}", 100.0 * (ratio.mean - 1.0).abs()),
        false => format!("{name} within the noise"),
    }
}

/// The mode to use, if the runs can tell, and a sentence.
pub fn recommend(rows: &[Row], used_cuda: bool) -> (Option<Mode>, String) {
    let [spin, between @ .., nap] = rows else { return (None, String::new()) };
    if !used_cuda {
        return (
            None,
            "The command made no CUDA wait, so any difference is within the noise.".into(),
        );
    } else if spin.wall.len() < 2 {
        return (
            None,
            "One run cannot tell a difference from the noise: use --runs 3 or more.".into(),
        );
    }
    let [blocking, napping] = [between.first(), Some(nap)]
        .map(|row| row.map(|row| effect(row.ratios(spin))).unwrap_or_default());
    let (best, other) = match (choose(blocking, napping, spin.cores()), between.first()) {
        (Choice::Spin, _) => {
            let text = format!("No mode is clearly worth it here; nap has, {}.", nap.against(spin));
            return (Some(Mode::Spin), text);
        }
        (Choice::Block, Some(block)) => (block, block.against(nap)),
        // Where either would do, nap leaves the program's flags alone.
        (_, Some(block)) => (nap, nap.against(block)),
        (_, None) => (nap, "the mode block does not apply to OpenCL".into()),
    };
    (Some(best.mode), format!("Use --mode {}: {}; {other}.", best.mode.name(), best.against(spin)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each mode's wall time and CPU, with 1% of noise.
    fn advice(times: [(f64, f64); 3]) -> (Option<Mode>, String) {
        let modes = [Mode::Spin, Mode::Block, Mode::Nap];
        let row = |at: usize| {
            let noisy =
                |time: f64| [0.99, 1.0, 1.01, 0.99, 1.0].map(|it| it * time)[at..at + 3].to_vec();
            Row { mode: modes[at], wall: noisy(times[at].0), cpu: noisy(times[at].1) }
        };
        recommend(&[0, 1, 2].map(row), true)
    }

    #[test]
    fn the_faster_of_the_modes_that_save_cpu_is_chosen_and_else_the_cheaper() {
        let spin = (10.0, 10.0);
        for (block, nap, mode) in [
            ((12.0, 0.5), (10.0, 1.0), Mode::Nap),
            ((10.0, 0.5), (10.0, 1.1), Mode::Block),
            ((10.0, 1.0), (10.0, 1.0), Mode::Nap),
            ((10.0, 2.0), (13.0, 1.0), Mode::Block),
            ((10.0, 9.9), (10.0, 3.0), Mode::Nap),
            ((25.0, 24.0), (10.0, 10.1), Mode::Spin),
        ] {
            assert_eq!(advice([spin, block, nap]).0, Some(mode), "{block:?} {nap:?}");
        }
    }

    #[test]
    fn the_sentence_gives_each_difference_or_says_that_it_is_noise() {
        assert_eq!(
            advice([(10.0, 10.0), (12.5, 1.0), (10.05, 1.0)]).1,
            "Use --mode nap: against spin, 90.0% less CPU and wall time within the noise; \
             against block, CPU within the noise and 19.6% less wall time."
        );
    }
}
