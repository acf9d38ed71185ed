//! The forecast, its curve, its sizes and its levels.

use crate::control::curve::Curve;
use crate::control::sizing::Sizing;
use crate::control::{Forecast, Levels, Span};

fn uniform_from_100_to_200() -> Curve {
    let mut curve = Curve::new(10.0);
    curve.set([(100.0, 1.0), (200.0, 1e-9)].into_iter(), 10.0);
    curve
}

#[test]
fn chances_are_conditioned_on_the_miss() {
    let curve = uniform_from_100_to_200();
    assert!((curve.when_ended(0.0, 0.5) - 150.0).abs() < 1e-3);
    assert!((curve.when_ended(180.0, 0.5) - 190.0).abs() < 1e-3);
    assert!((curve.overdue(150.0, 175.0) - 6.25).abs() < 1e-3);
}

#[test]
fn the_gap_for_a_given_lateness_is_that_of_the_inspection_problem() {
    let curve = uniform_from_100_to_200();
    // The hazard is 1/100 at the start, and 1/50 halfway.
    assert!((curve.when_late_by(0.0, 2.0) - 120.0).abs() < 1e-3);
    assert!((curve.when_late_by(150.0, 1.0) - 160.0).abs() < 1e-3);
}

#[test]
fn gaps_grow_in_the_tail() {
    let curve = uniform_from_100_to_200();
    let gap = |time| curve.when_late_by(time, 2.0) - time;
    assert!(gap(1e3) > 50.0 && gap(1e5) > 5.0 * gap(1e3) && gap(1e7) > 5.0 * gap(1e5));
}

fn taught(times: impl IntoIterator<Item = f64>) -> Forecast {
    let mut forecast = Forecast::default();
    times.into_iter().for_each(|time| _ = forecast.learn(Span::exact(time)));
    forecast
}

fn quantile(forecast: &Forecast, chance: f64) -> f64 {
    forecast.curve().when_ended(0.0, chance)
}

#[test]
fn a_late_wake_up_is_not_learned_as_the_run_time() {
    let mut forecast = taught([1000.0; 50]);
    (0..50).for_each(|_| _ = forecast.learn(Span { miss: 950.0, hit: 1500.0 }));
    assert!((quantile(&forecast, 0.5) - 1000.0).abs() < 10.0);
}

#[test]
fn a_cycle_is_predicted_step_by_step() {
    let cycle = [3000.0, 200.0, 200.0, 900.0, 40.0];
    let mut forecast = taught(cycle.into_iter().cycle().take(200));
    for time in cycle {
        assert!((quantile(&forecast, 0.2) - time).abs() < 3.0);
        assert!((quantile(&forecast, 0.8) - time).abs() < 3.0);
        forecast.learn(Span::exact(time));
    }
}

#[test]
fn a_ramp_is_followed_from_its_latest_waits() {
    let forecast = taught((0..300).map(|wait| 1000.0 + 5.0 * f64::from(wait)));
    assert!((quantile(&forecast, 0.5) - 2500.0).abs() < 15.0);
}

#[test]
fn one_spike_leaves_the_median_alone() {
    let forecast = taught([70.0; 60].into_iter().chain([90e3]));
    assert!((quantile(&forecast, 0.5) - 70.0).abs() < 2.0);
}

#[test]
fn a_new_level_takes_over_within_three_waits() {
    let forecast = taught([5000.0; 60].into_iter().chain([500.0; 3]));
    assert!((quantile(&forecast, 0.7) - 500.0).abs() < 2.0);
}

#[test]
fn no_run_time_is_ever_passed_by_2_ms_however_many_there_were() {
    let times = Vec::from_iter((1..100).map(|index| f64::from(index * index * 37 % 1009) * 300.0));
    let mut levels = Levels::default();
    times.iter().for_each(|&time| levels.add(time, time));
    for time in times {
        assert!([0.0, 0.5, 0.999].iter().all(|part| levels.poll_by(part * time, 0.0) < time + 2e3));
    }
}

#[test]
fn the_time_between_two_levels_is_free() {
    let mut levels = Levels::default();
    [200.0, 40e3].into_iter().for_each(|time| levels.add(time, time));
    assert!(levels.poll_by(1e3, 0.0) > 40e3);
}

/// After 200 sizes from 100 to 9,999, in no order.
fn sized(time: impl Fn(f32) -> f32) -> Sizing {
    let mut sizing = Sizing::EMPTY;
    for size in (1..200_u64).map(|n| 100 + (n * n * 7919 + n * 104_729) % 9900) {
        sizing.learn(size, time(size as f32), sizing.guess(size));
    }
    sizing
}

#[test]
fn lines_parabolas_roots_and_steps_are_followed() {
    let curves: [fn(f32) -> f32; 4] = [
        |size| 30.0 + size,
        |size| 50.0 + size * size / 1e4,
        |size| 20.0 * size.sqrt(),
        |size| 500.0 * (size / 2500.0).ceil(),
    ];
    for (index, time) in curves.into_iter().enumerate() {
        let sizing = sized(time);
        for size in [1234, 4321, 8765] {
            let error = sizing.guess(size).unwrap() / time(size as f32) - 1.0;
            assert!(sizing.is_telling && error.abs() < 0.01, "{index}: {error}");
        }
    }
}

#[test]
fn a_size_tells_nothing_of_flat_or_unrelated_times() {
    assert!(
        !sized(|_| 700.0).is_telling && !sized(|size| 100.0 + (size * 977.0) % 1013.0).is_telling
    );
}

#[test]
fn any_size_has_a_finite_guess() {
    let mut sizing = sized(|size| size);
    for size in [0, u64::MAX, 1, u64::MAX - 1, 0] {
        assert!((1.0..=1e10).contains(&sizing.guess(size).unwrap()));
        sizing.learn(size, 0.0, sizing.guess(size));
    }
}
