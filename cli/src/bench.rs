//! `gpunap bench`: its flags, and choosing the device and the workloads.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use gpunap::Waiter;
use gpunap_bench::{Figures, Gpu, Plan, SimRig, Strategy, measure, parse_host, shapes};
use gpunap_report::printable;
use gpunap_sim::Host;
use gpunap_trace::{Profile, Workload};
use humantime::parse_duration;
use indicatif::{ProgressBar, ProgressStyle};

use crate::plot;
use crate::report::Report;
use crate::verdict::{Shares, Verdict};

/// The run times, in microseconds, of the workloads used when no trace is given.
const STEADY: [u64; 7] = [20, 100, 300, 1_000, 3_000, 10_000, 50_000];

/// The time for each steady workload and strategy that keeps a whole run under a minute.
const STEADY_TIME: Duration = Duration::from_millis(600);

/// The time for each strategy on several streams, of which there is only one workload.
const STREAMS_TIME: Duration = Duration::from_secs(3);

/// Five rounds need this many times the depth in launches, for filling the pipeline to be a small part.
const LEAST_DEPTHS: u64 = 20;

/// The target latencies, in microseconds, of the curve in a plot.
const CURVE: [u64; 4] = [5, 20, 50, 200];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum DeviceChoice {
    /// The GPU if there is one, and otherwise the simulator.
    Auto,
    /// The first GPU.
    Cuda,
    /// The simulator.
    Sim,
}

#[derive(clap::Args)]
pub struct Args {
    /// What to replay: PyTorch profiler exports (.json, .json.gz), the CSV of `nsys stats --report
    /// cuda_api_trace,cuda_gpu_trace` in one file or two, or traces with a column duration_us
    /// [default: steady kernels]
    #[arg(value_name = "FILE")]
    traces: Vec<PathBuf>,
    /// Where to run
    #[arg(long, value_enum, default_value = "auto")]
    device: DeviceChoice,
    /// spin, block, poll100, cudaminer, john, reactor, silentarmy, oracle, gpunap, or gpunap with a
    /// target of its own as in gpunap@50us. Also gpunap-set, gpunap-unsized, spin-deep for --depth, and
    /// gpunap-threads for --streams. spin always runs [default: spin, block and gpunap; all that apply
    /// with --all, --json, --plot, --depth or --streams]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    strategy: Vec<Strategy>,
    /// Run the other projects' strategies too, and print every column
    #[arg(long, conflicts_with = "strategy")]
    all: bool,
    /// The mean latency for gpunap to hold, such as 20us
    #[arg(long, value_name = "TIME", env = "GPUNAP_TARGET_LATENCY", value_parser = parse_duration)]
    target_latency: Option<Duration>,
    /// Hold each target for this share of the waits, from 50 to 99.9, and not for their mean
    #[arg(
        long,
        value_name = "PERCENT",
        env = "GPUNAP_TARGET_PERCENTILE",
        allow_negative_numbers = true
    )]
    target_percentile: Option<f64>,
    /// The simulator's seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The most time for each workload and strategy, after warm-up. The simulator replays whole
    /// traces [default: 0.6 for steady kernels, 3 for streams, no limit for traces]
    #[arg(long, value_name = "N", value_parser = parse_seconds, allow_negative_numbers = true)]
    seconds: Option<Duration>,
    /// Keep this many launches in flight. gpunap is then a pipeline, and spin stays at depth 1
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    depth: u16,
    /// Run this many streams side by side. gpunap is then one set, and the others have a thread a
    /// stream [default workload: kernels of 1 to 10 ms]
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    streams: u16,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Draw CPU against latency, with a curve for gpunap's targets
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Simulate this host: cloud, noisy, desktop, tick-1ms, tick-15.6ms, crowded, or a file from
    /// `gpunap calibrate` [default: cloud]
    #[arg(long, value_name = "NAME|FILE", value_parser = parse_host)]
    host: Option<Host>,
    /// Also replay generated workloads that are hard to predict: stalls, cycles, early exits
    #[arg(long)]
    shapes: bool,
}

impl Args {
    /// Whether to run and show only what a newcomer chooses between.
    fn is_brief(&self) -> bool {
        let asks_for_more = self.all || self.json || self.plot.is_some();
        !asks_for_more && self.strategy.is_empty() && self.depth == 1 && self.streams == 1
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| (0.001..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number from 0.001 to 3600")
}

enum Device {
    Gpu(Gpu),
    Sim(Box<Host>),
}

impl Device {
    fn choose(args: &Args) -> Result<Self> {
        match (args.device, &args.host) {
            (DeviceChoice::Cuda, Some(_)) => {
                bail!("--host is for the simulator, not --device cuda")
            }
            (DeviceChoice::Cuda, None) => Ok(Self::Gpu(Gpu::open()?)),
            (DeviceChoice::Auto, None) => Ok(Gpu::open().map_or_else(
                |error| {
                    let _ = writeln!(io::stderr(), "Using the simulator: {error}.");
                    Self::Sim(Box::default())
                },
                Self::Gpu,
            )),
            (_, host) => Ok(Self::Sim(Box::new(host.clone().unwrap_or_default()))),
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Gpu(gpu) => format!("cuda: {}", gpu.name()),
            Self::Sim(host) => format!("simulator: {}", host.name()),
        }
    }
}

fn plan(args: &Args) -> Result<Plan> {
    use Strategy::{Block, Gpunap, GpunapThreads, Poll100, SpinDeep};
    let (depth, streams) = (usize::from(args.depth), usize::from(args.streams));
    let mut strategies = match (depth, streams) {
        (2.., 2..) => bail!("--depth and --streams cannot both be above 1"),
        _ if !args.strategy.is_empty() => args.strategy.clone(),
        (2.., _) => vec![SpinDeep, Block, Poll100, Gpunap],
        (_, 2..) => vec![Block, Poll100, GpunapThreads, Gpunap],
        _ if args.is_brief() => vec![Block, Gpunap],
        _ => Strategy::all(),
    };
    if let Some(strategy) = strategies.iter().find(|strategy| depth > 1 && !strategy.can_go_deep())
    {
        bail!("{strategy} has no form for --depth; use spin, spin-deep, block, poll100 or gpunap");
    }
    if args.plot.is_some() && strategies.contains(&Gpunap) {
        strategies.extend(CURVE.map(|target| Strategy::GpunapAt(Duration::from_micros(target))));
    }
    let own_target = |strategy: &Strategy| match strategy {
        Strategy::GpunapAt(target) => Some(*target),
        _ => None,
    };
    let Args { target_latency, target_percentile, .. } = *args;
    Waiter::new()
        .set_target(target_latency.or(strategies.iter().find_map(own_target)), target_percentile)?;
    Ok(Plan { target_latency, target_percentile, depth, streams, ..Plan::new(strategies) })
}

/// An idle stream, and steady kernels, with enough rows to fill the time.
fn steady(plan: &Plan, time: Duration) -> Vec<(Workload, Plan)> {
    let job = |micros: u64| {
        let rows = 101 + time.as_micros() as usize / (micros as usize + 200);
        let workload = shapes::steady(Duration::from_micros(micros), rows);
        (workload, Plan { time_limit: Some(time), launches: micros > 0, ..plan.clone() })
    };
    (plan.depth == 1).then_some(0).into_iter().chain(STEADY).map(job).collect()
}

/// A steady kernel for each stream, evenly spaced from 1 to 10 ms.
fn spread_out(plan: Plan, time: Duration) -> (Workload, Plan) {
    let (first, gaps) = (Duration::from_millis(1), plan.streams as u32 - 1);
    let kernels = (0..=gaps).map(|stream| first + 9 * first * stream / gaps);
    (Workload::new("streams-1-10ms", kernels), Plan { time_limit: Some(time), ..plan })
}

fn measure_all(
    device: &mut Device,
    jobs: &[(&Workload, &Plan)],
    seed: u64,
) -> Result<Vec<Vec<Figures>>> {
    // It draws only where standard error is a terminal, and only between timed stretches.
    let bar = ProgressBar::new(100 * jobs.len() as u64)
        .with_style(ProgressStyle::with_template("{bar:30} {percent:>3}% {msg}")?);
    let results = jobs.iter().enumerate().map(|(index, (workload, plan))| {
        bar.set_message(printable(workload.name()));
        let progress = |share: f64| bar.set_position((100.0 * (index as f64 + share)) as u64);
        match device {
            Device::Gpu(gpu) => measure(gpu, workload, plan, progress),
            Device::Sim(host) => {
                measure(&mut SimRig::new(Host::clone(host), seed), workload, plan, progress)
            }
        }
    });
    let results = results.collect::<Result<_, _>>();
    bar.finish_and_clear();
    Ok(results?)
}

/// One verdict for each profile that has a run or waits that blocking does not reach, and one for each other workload.
fn verdicts(profiles: &[Profile], mut results: &[Vec<Figures>]) -> Vec<Verdict> {
    let each = |results: &[Vec<Figures>]| -> Vec<_> {
        results.iter().filter_map(|rows| Verdict::of_workload(rows)).collect()
    };
    let mut verdicts = Vec::new();
    for profile in profiles {
        let own = results.split_off(..profile.workloads.len()).unwrap_or_default();
        if profile.run.is_some() || Shares::of(profile).is_beyond_blocking() {
            verdicts.extend(Verdict::of_profile(profile, own));
        } else {
            verdicts.extend(each(own));
        }
    }
    verdicts.extend(each(results));
    verdicts
}

pub fn run(args: &Args) -> Result<()> {
    let plan = plan(args)?;
    let profiles = Profile::read_all(&args.traces)?;
    let mut device = Device::choose(args)?;
    let time_limit = args.seconds.filter(|_| matches!(device, Device::Gpu(_)));
    let replay = Plan { time_limit, ..plan.clone() };
    let generated = if args.shapes {
        shapes::all(args.seed).into_iter().map(|shape| (shape, replay.clone())).collect()
    } else if !profiles.is_empty() {
        Vec::new()
    } else if plan.streams > 1 {
        vec![spread_out(plan, args.seconds.unwrap_or(STREAMS_TIME))]
    } else {
        steady(&plan, args.seconds.unwrap_or(STEADY_TIME))
    };
    let read = profiles.iter().flat_map(|it| &it.workloads).map(|workload| (workload, &replay));
    let jobs: Vec<_> = read.chain(generated.iter().map(|job| (&job.0, &job.1))).collect();

    let results = measure_all(&mut device, &jobs, args.seed)?;
    let spins = results.iter().filter_map(|rows| rows.first());
    for spin in spins
        .filter(|spin| args.depth > 1 && spin.iterations < LEAST_DEPTHS * u64::from(args.depth))
    {
        let name = printable(&spin.workload);
        let _ = writeln!(
            io::stderr(),
            "{name} had too few launches to stay at that depth, so its CPU reads low; raise --seconds or use a longer trace."
        );
    }
    let report = Report {
        device: &device.describe(),
        is_simulated: matches!(device, Device::Sim(_)),
        profiles: &profiles,
        verdicts: &verdicts(&profiles, &results),
        results: &results,
    };
    let text = if args.json { report.json()? } else { report.text(args.is_brief()) };
    let printed = writeln!(io::stdout(), "{text}");
    if let Some(path) = &args.plot {
        let svg = plot::draw(report.device, &results)?;
        std::fs::write(path, svg).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(printed?)
}
