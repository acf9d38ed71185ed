//! What the Python package calls, and the suite of real programs.

use std::ffi::{CString, c_char};

use gpunap_protocol::{Control, Tuning};
use gpunap_report::{Cost, Kind, Way};

use crate::watch::Job;
use crate::{current, loader, process};

#[unsafe(export_name = "gpunap_control_2")]
static CONTROL: Control = Control { tuning, enable, pause, step_aside, count, report };

/// Switches the library off for all threads, or on again, so that one process can be timed both ways.
#[unsafe(no_mangle)]
extern "C" fn gpunap_suspend(is_suspended: bool) {
    current::stop_looking();
    process::suspend(is_suspended);
}

extern "C" fn tuning() -> Tuning {
    Tuning::of(loader::start().settings())
}

extern "C" fn enable(tuning: Tuning) {
    loader::start().tune(tuning);
    loader::enter_loaded_driver();
}

extern "C" fn pause(is_paused: bool) {
    current::pause(is_paused);
}

extern "C" fn step_aside(is_aside: bool) {
    current::step_aside(is_aside);
}

extern "C" fn count(kind: Kind, way: Way, calls: u64, cost: Cost) {
    let lateness = (way == Way::Polled && calls > 0).then_some(cost.added);
    process::guarded(|| {
        let process = loader::start();
        process.add(kind, way, calls, cost, lateness);
        process.count_use(cost.waited);
    });
}

extern "C" fn report(take: extern "C" fn(*const c_char)) {
    current::stop_looking();
    process::guarded(|| {
        let _uncancellable = process::Uncancellable::new();
        let report = loader::start().report();
        take(CString::new(format!("{}\n{report}", report.to_json())).unwrap_or_default().as_ptr());
    });
}
