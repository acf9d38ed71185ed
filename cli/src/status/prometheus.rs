//! Jobs' figures in Prometheus's text format.

use gpunap_report::{Mode, Report, printable};

use crate::jobs::Job;

/// A name that ends in `_total` is a counter's, and any other a gauge's.
type Metric = (&'static str, &'static str, fn(&Job, &Report) -> Option<f64>);

const METRICS: [Metric; 7] = [
    ("waits_total", "Waits for the GPU.", |_, report| Some(report.waits() as f64)),
    ("cpu_saved_seconds_total", "CPU time that spinning would have taken besides.", |job, _| {
        Some(job.ledgers.iter().map(|it| it.counters()[0]).sum())
    }),
    ("cpu_seconds_total", "CPU time of the processes that have used the GPU.", |_, report| {
        Some(report.noted_cpu())
    }),
    ("added_seconds_total", "Estimated lateness of the waits, summed over threads.", |job, _| {
        Some(job.ledgers.iter().map(|it| it.counters()[1]).sum())
    }),
    (
        "gpu_seconds_total",
        "Time in which the job used the GPU, summed over threads.",
        |_, report| Some(report.gpu_time()),
    ),
    ("throttled_seconds_total", "Time held back by a CPU quota, summed over cores.", |job, _| {
        job.ledger().throttling.time().map(|time| time.as_secs_f64())
    }),
    ("napping", "1 in the mode nap, and 0 in any other.", |_, report| {
        Some((report.mode == Mode::Nap).into())
    }),
];

pub fn text(jobs: &[(&Job, Report)]) -> String {
    let mut text = String::new();
    for (name, help, value) in METRICS {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        text += &format!("# HELP gpunap_{name} {help}\n# TYPE gpunap_{name} {kind}\n");
        for (job, report) in jobs {
            let Some(value) = value(job, report) else { continue };
            let command =
                printable(&job.ledger().command()).replace('\\', r"\\").replace('"', "\\\"");
            text +=
                &format!("gpunap_{name}{{pid=\"{}\",command=\"{command}\"}} {value}\n", job.pid);
        }
    }
    text
}
