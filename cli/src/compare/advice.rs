//! The one line that says which mode to use.

use gpunap_protocol::Mode;

use super::sample::Sample;

/// A mode must save at least this share of spinning's CPU to be worth using.
const WORTHWHILE: f64 = 0.05;

/// The runs under one mode.
pub struct Row {
    pub mode: Mode,
    pub wall: Sample,
    pub cpu: Sample,
}

impl Row {
    fn saves_cpu_over(&self, other: &Self) -> bool {
        self.cpu.change_from(&other.cpu).is_some_and(|change| change < -WORTHWHILE)
    }

    fn is_slower_than(&self, other: &Self) -> bool {
        self.wall.change_from(&other.wall).is_some_and(|change| change > 0.0)
    }

    fn against(&self, other: &Self) -> String {
        let part = |name: &str, change: Option<f64>| match change {
            None => format!("{name} within the noise"),
            Some(change) => {
                let way = if change < 0.0 { "less" } else { "more" };
                format!("{:.1}% {way} {name}", 100.0 * change.abs())
            }
        };
        let cpu = part("CPU", self.cpu.change_from(&other.cpu));
        format!(
            "against {}, {cpu} and {}",
            other.mode.name(),
            part("wall time", self.wall.change_from(&other.wall))
        )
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
    } else if spin.wall.spread().is_none() {
        return (
            None,
            "One run cannot tell a difference from the noise: use --runs 3 or more.".into(),
        );
    }
    let Some(block) = between.first() else {
        let mode = if nap.saves_cpu_over(spin) { Mode::Nap } else { Mode::Spin };
        let text = format!(
            "Use --mode {}. The mode block does not apply to OpenCL, and nap has, {}.",
            mode.name(),
            nap.against(spin)
        );
        return (Some(mode), text);
    };
    // Speed comes first, and then CPU.
    let is_block_better =
        nap.is_slower_than(block) || (!block.is_slower_than(nap) && block.saves_cpu_over(nap));
    let (best, other) = match [block, nap].map(|row| row.saves_cpu_over(spin)) {
        [false, false] => {
            let text =
                format!("Neither mode clearly saves CPU here; nap has, {}.", nap.against(spin));
            return (Some(Mode::Spin), text);
        }
        [true, nap_saves] if !nap_saves || is_block_better => (block, nap),
        _ => (nap, block),
    };
    (
        Some(best.mode),
        format!(
            "Use --mode {}: {}; {}.",
            best.mode.name(),
            best.against(spin),
            best.against(other)
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each mode's wall time and CPU, with 1% of noise.
    fn advice(times: [(f64, f64); 3]) -> (Option<Mode>, String) {
        let sample = |time: f64| Sample(vec![0.99 * time, time, 1.01 * time]);
        let modes = [Mode::Spin, Mode::Block, Mode::Nap];
        let row = |at: usize| Row {
            mode: modes[at],
            wall: sample(times[at].0),
            cpu: sample(times[at].1),
        };
        recommend(&[0, 1, 2].map(row), true)
    }

    #[test]
    fn the_faster_of_the_modes_that_save_cpu_is_chosen_and_else_the_cheaper() {
        let spin = (10.0, 10.0);
        for (block, nap, mode) in [
            ((12.0, 0.5), (10.0, 1.0), Mode::Nap),
            ((10.0, 0.5), (10.0, 1.0), Mode::Block),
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
