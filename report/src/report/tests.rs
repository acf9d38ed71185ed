use super::*;

/// A job of ten seconds with this CPU, whose processes each had these calls.
fn job(cpu: f64, processes: usize, calls: &[(Kind, Way, Cost)]) -> Report {
    let entries = calls.iter().map(|&(kind, way, cost)| Entry { kind, way, calls: 100, cost });
    let process = Process { gpu_time: 10.0, entries: entries.collect(), ..Process::default() };
    let (wall, cpu) = (Duration::from_secs(10), Duration::from_secs_f64(cpu));
    Report::new(None, wall, cpu, vec![process; processes])
}

fn slept(waited: f64, added: f64) -> (Kind, Way, Cost) {
    let cpu = waited / 20.0;
    let cost = Cost { waited, cpu, saved: waited - cpu - added, added, added_bound: 2.0 * added };
    (Kind::Stream, Way::Polled, cost)
}

#[test]
fn the_verdict_names_the_gain_or_the_cause_and_the_remedy() {
    let spun = |kind, way| (kind, way, Cost::spinning(9.0));
    let blocked = (Kind::Stream, Way::OwnBlock, Cost { waited: 9.0, ..Cost::default() });
    let dear = Cost { waited: 5.0, saved: -1.0, ..Cost::default() };
    for (cpu, calls, verdict, remedy) in [
        (
            1.5,
            vec![slept(9.0, 0.05)],
            "saved 85% of the CPU, and added about 0.5% to the time in which it used the GPU.",
            "",
        ),
        (1.5, vec![slept(9.0, 2.5)], "added about 25.0%", "--target-latency"),
        (1.5, vec![slept(9.0, 4.0)], "not worth it", "--target-latency"),
        (10.0, vec![(Kind::Stream, Way::Blocked, dear)], "as much CPU as spinning", ""),
        (9.3, vec![slept(0.7, 0.0), spun(Kind::Launch, Way::FullQueue)], "9.00s still", "Wait for"),
        (
            10.0,
            vec![spun(Kind::Query, Way::OwnLoop)],
            "90% of the CPU went to spinning",
            "--damp-polling",
        ),
        (10.0, vec![spun(Kind::Copy, Way::Brief)], "cannot help", "read results back less"),
        (10.0, vec![spun(Kind::Event, Way::Mode)], "in cuEventSynchronize", "--mode nap"),
        (10.0, vec![spun(Kind::Stream, Way::NotCovered)], "not covered", "--mode block"),
        (10.0, vec![slept(0.1, 0.0)], "its CPU goes to its own work", ""),
        (1.0, vec![blocked], "block already", ""),
    ] {
        let text = job(cpu, 1, &calls).to_string();
        assert!(text.lines().next().unwrap().contains(verdict) && text.contains(remedy), "{text}");
        let names_an_option = text.replace("--pid", "").replace("-- COMMAND", "").contains("--");
        assert_eq!(names_an_option, remedy.starts_with("--"), "{text}");
    }
}

#[test]
fn the_uses_add_up_to_the_cpu_even_where_spinning_threads_shared_a_core() {
    for processes in [1, 8] {
        let calls = [slept(2.0, 0.0), (Kind::Copy, Way::Brief, Cost::spinning(5.0))];
        let cpu: f64 = job(10.0, processes, &calls).uses().iter().map(|it| it.cpu).sum();
        assert!((cpu - 10.0).abs() < 1e-9);
    }
}

#[test]
fn ranks_that_wait_side_by_side_delay_the_job_once_but_all_save_cpu() {
    let total = job(4.0, 8, &[slept(10.0, 0.1)]).total();
    let expected = [80.0, 4.0, 75.2, 0.1, 1.6];
    assert!(total.to_array().iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{total:?}");
}

#[test]
fn a_command_stays_text() {
    let mut report = job(1.0, 2, &[]);
    report.processes[0].identity.command = "a \"b\"\n\u{1b}[2J".into();
    assert!(report.to_string().contains("  a \"b\"\u{fffd}\u{fffd}[2J\n"));
    let json: serde_json::Value = serde_json::from_str(&report.to_json().to_string()).unwrap();
    assert_eq!(json["processes"][0]["command"], report.processes[0].identity.command);
}

#[test]
fn a_mostly_idle_job_is_judged_by_the_time_in_which_it_used_the_gpu() {
    let mut report = job(0.1, 1, &[slept(0.12, 0.01)]);
    report.processes[0].gpu_time = 0.2;
    let text = report.to_string();
    assert!(text.contains("added about 5.0%") && text.contains("compare --pid"), "{text}");
    assert!(!text.contains("at most"), "{text}");
}

#[test]
fn inferred_figures_are_called_so_and_lead_to_a_comparison_that_takes_the_mode_block() {
    for way in [Way::Blocked, Way::Polled] {
        let text = job(1.0, 1, &[(Kind::Stream, way, slept(9.0, 0.1).2)]).to_string();
        let says = ["inferred", "compare -- COMMAND"].map(|words| text.contains(words));
        assert_eq!(says, [way == Way::Blocked; 2], "{text}");
    }
}

#[test]
fn throttling_and_lateness_get_a_line_only_where_there_was_any() {
    let ledger = crate::SharedLedger::create("", Mode::Nap).unwrap();
    let mut report = job(1.0, 1, &[slept(9.0, 0.0)]);
    report.throttled = Some(0.0);
    assert!(!["throttled", "p99"].iter().any(|word| report.to_string().contains(word)));
    let page = ledger.open(crate::Identity { pid: 1, ..Default::default() });
    (0..100).for_each(|wait| page.add_lateness(if wait < 90 { 15e-6 } else { 970e-6 }));
    (report.processes, report.throttled) = (ledger.read(), Some(2.5));
    let text = report.to_string();
    assert!(text.contains("15µs  for the median wait, and 977µs at p99"), "{text}");
    assert!(
        text.contains("throttled      2.50s") && report.to_json()["throttled_s"] == 2.5,
        "{text}"
    );
}
