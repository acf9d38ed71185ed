//! What programs and files from released versions rely on.

use std::time::Duration;

use gpunap_sim::{Host, Sim};

#[test]
fn a_host_that_an_earlier_version_calibrated_still_loads_whole_and_runs() {
    let files = [
        include_str!("fixtures/calibrated-0.1.0.json"),
        include_str!("fixtures/calibrated-with-busy-core.json"),
        include_str!("fixtures/calibrated-with-stale-launches.json"),
    ];
    for file in files {
        let host: Host = serde_json::from_str(file).unwrap();
        assert!(host.name().ends_with("(measured)"));
        let loaded = serde_json::to_value(&host).unwrap();
        for (field, value) in serde_json::from_str::<serde_json::Map<_, _>>(file).unwrap() {
            assert_eq!(loaded[&field], value, "{field}");
        }
        let sim = Sim::with_host(host, 1);
        let stream = sim.stream();
        stream.launch(Duration::from_millis(1));
        sim.waiter().build().unwrap().wait(&stream).unwrap();
        assert!(sim.now() >= Duration::from_millis(1));
    }
}
