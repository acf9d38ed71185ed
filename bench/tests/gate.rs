//! The gate's rules, and its command.

use std::process::Command;

use gpunap_bench::gate::{Cell, Rule, report};

#[test]
fn a_cell_that_breaks_a_rule_is_reported_under_that_rule_alone() {
    let good = Cell {
        workload: "good".into(),
        latency: 40.0,
        cpu: 50.0,
        block_latency: 100.0,
        block_cpu: 100.0,
        estimate: 45.0,
        bound: 200.0,
        ..Cell::default()
    };
    assert!(report(std::slice::from_ref(&good), 1).contains("0 of 1 cells fail"));
    let bad = || Cell { workload: "bad".into(), ..good.clone() };
    let cells = [
        Cell { latency: 106.0, estimate: 106.0, ..bad() },
        Cell { cpu: 326.0, ..bad() },
        Cell { bound: 39.0, ..bad() },
        Cell { estimate: 29.0, ..bad() },
    ];
    for (rule, cell) in Rule::ALL.into_iter().zip(cells) {
        assert_eq!(Rule::broken_by(&cell), [rule]);
        let text = report(&[good.clone(), cell], 1);
        let title = format!("Worst by {rule}");
        let worst = text.lines().skip_while(|line| !line.starts_with(&title)).nth(2).unwrap();
        assert!(worst.contains("bad") && worst.ends_with(&rule.to_string()), "{text}");
        assert!(text.contains("1 of 2 cells fail"), "{text}");
    }
}

#[test]
fn the_command_saves_and_compares_runs_and_its_status_is_its_verdict() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("one.csv"), "duration_us\n500\n").unwrap();
    let gate = |flags: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gate"));
        let output = command.args(flags.split(' ')).current_dir(&folder).output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let narrow = "one.csv --quick --host cloud,crowded --workload steady-1ms,one.csv";
    let (status, text) = gate(&format!("{narrow} --save run"));
    assert_eq!(status, Some(i32::from(!text.contains("\n0 of 16 cells fail"))), "{text}");
    let (_, text) = gate(&format!("{narrow} --against run"));
    assert!(
        text.contains("16 cells that it has at the same length, geometric mean: 1.000"),
        "{text}"
    );
    assert!(text.contains("0 cells fail by costing"), "{text}");

    // As if gpunap had once taken half the CPU in one cell.
    let one = "--quick --host cloud --workload steady-1ms --form waiter";
    assert_eq!(gate(&format!("{one} --save run")).0, Some(0));
    let mut cell: Cell = csv::Reader::from_path(folder.path().join("run"))
        .unwrap()
        .deserialize()
        .next()
        .unwrap()
        .unwrap();
    cell.cpu /= 2.0;
    csv::Writer::from_path(folder.path().join("better")).unwrap().serialize(cell).unwrap();
    assert_eq!(
        ["run", "better"].map(|file| gate(&format!("{one} --against {file}")).0),
        [Some(0), Some(1)]
    );
    for flags in ["--host moon", "--workload none", "--against one.csv", "--seeds 0", "absent.csv"]
    {
        assert_eq!(gate(flags).0, Some(2), "{flags}");
    }
}
