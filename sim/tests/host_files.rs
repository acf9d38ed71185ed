//! Host files that were edited by hand.

use std::time::Duration;

use gpunap_sim::{Host, Sim};
use serde_json::{Value, json};

fn file() -> Value {
    serde_json::from_str(include_str!("fixtures/calibrated-with-stale-launches.json")).unwrap()
}

fn edited(place: &str, value: Value) -> Result<Host, String> {
    let mut file = file();
    *file.pointer_mut(place).unwrap() = value;
    serde_json::from_str(&format!("{file:#}")).map_err(|error| error.to_string())
}

/// The places of all numbers.
fn places(value: &Value, at: String) -> Vec<String> {
    let within = |name: String, value| places(value, format!("{at}/{name}"));
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(k, v)| within(k.clone(), v)).collect(),
        Value::Array(items) => {
            (0..).zip(items).flat_map(|(n, v)| within(format!("{n}"), v)).collect()
        }
        Value::Number(_) => vec![at],
        _ => Vec::new(),
    }
}

#[test]
fn rows_may_stand_in_any_order() {
    for table in ["/sleeps", "/blocks", "/cold", "/stale", "/busy/blocks"] {
        let load = |rows: Value| serde_json::to_value(edited(table, rows).unwrap()).unwrap();
        let rows = file().pointer(table).unwrap().clone();
        let reversed = rows.as_array().unwrap().iter().rev().cloned().collect();
        assert_eq!(load(reversed), load(rows), "{table}");
    }
}

#[test]
fn a_number_out_of_range_is_refused_with_its_line_and_any_other_runs() {
    for place in places(&file(), String::new()) {
        let is_late = place.contains("/late");
        let is_length = place.ends_with("/0") && !is_late;
        for (value, loads) in [
            (-5.0, is_late),
            (0.0, !is_length),
            (1e-320, true),
            (10e6, place != "/cold_after_warm_up"),
            (1e18, is_length),
        ] {
            match edited(&place, json!(value)) {
                Err(message) => {
                    let names_it =
                        message.contains(&format!("{value:?}")) && message.contains("line");
                    assert!(!loads && names_it, "{place} = {value}: {message}");
                }
                Ok(host) => {
                    assert!(loads, "{place} = {value}");
                    let sim = Sim::with_host(host, 1);
                    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
                    for _ in 0..20 {
                        stream.launch(Duration::from_millis(1));
                        waiter.wait(&stream).unwrap();
                    }
                    let time = Duration::from_millis(20)..Duration::from_secs(86_400);
                    assert!(time.contains(&sim.now()), "{place} = {value}: {:?}", sim.now());
                }
            }
        }
    }
}
