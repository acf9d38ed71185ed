use gpunap::Pipeline;

use super::*;

contract! {
    fn slots_come_back_in_order_each_after_its_work_and_the_backlog_is_bounded(device) {
        for depth in [1, 2, 5] {
            let first = device.launched() + 1;
            let mut pipeline = Pipeline::new(device.waiter().build().unwrap(), vec![0; depth]).unwrap();
            let mut results = Vec::new();
            let mut take = |serial: u32| {
                assert!(device.finished() >= serial);
                results.push(serial);
            };
            for micros in [1000, 1000, 0, 20, 3000, 100, 8000, 500].repeat(4) {
                let mut slot = pipeline.next_slot().unwrap();
                if slot.has_result() {
                    take(*slot);
                }
                device.launch(Duration::from_micros(micros));
                assert!((device.launched() - device.finished()) as usize <= depth);
                *slot = device.launched();
                slot.launched(device.stream()).unwrap();
            }
            while let Some(&mut serial) = pipeline.drain().unwrap() {
                take(serial);
            }
            assert_eq!(results, Vec::from_iter(first..first + 32));
            assert_eq!(pipeline.waiter().stats().total().waits(), 32);
        }
    }

    fn a_slot_comes_back_while_the_next_still_runs_and_a_timeout_or_cancel_loses_none(device) {
        let mut pipeline = Pipeline::new(device.waiter().build().unwrap(), ["a", "b"]).unwrap();
        device.launch(20 * MS);
        pipeline.next_slot().unwrap().launched_as(device.stream(), "quick").unwrap();
        device.launch_held();
        pipeline.next_slot().unwrap().launched_as(device.stream(), "held").unwrap();
        assert_eq!(pipeline.drain().unwrap(), Some(&mut "a"));

        pipeline.set_timeout(Some(MS));
        assert!(matches!(pipeline.drain(), Err(Error::TimedOut { .. })));
        pipeline.set_timeout(None);
        device.cancel_after(20 * MS, pipeline.waiter().canceller());
        assert!(matches!(pipeline.drain(), Err(Error::Cancelled)));
        device.release();
        assert_eq!(pipeline.drain().unwrap(), Some(&mut "b"));
        assert!(device.is_finished() && pipeline.drain().unwrap().is_none());
        assert_eq!(pipeline.waiter().stats().key("held").unwrap().waits(), 1);
    }

    fn a_slot_that_is_not_launched_stays_free_and_offers_its_result_once(device) {
        let mut pipeline = Pipeline::new(device.waiter().build().unwrap(), [()]).unwrap();
        device.launch(MS);
        pipeline.next_slot().unwrap().launched(device.stream()).unwrap();
        assert!(pipeline.next_slot().unwrap().has_result());
        assert!(!pipeline.next_slot().unwrap().has_result());
    }

    fn a_fault_ends_its_launch_without_a_result(device) {
        let mut pipeline = Pipeline::new(device.waiter().build().unwrap(), [()]).unwrap();
        device.launch_fault(200 * MS);
        let launched = pipeline.next_slot().unwrap().launched(device.stream());
        let result = launched.and_then(|()| pipeline.next_slot().map(drop));
        assert!(matches!(result, Err(Error::Cuda { code: 700, .. })));
        assert!(!pipeline.next_slot().unwrap().has_result());
        assert_eq!(pipeline.waiter().stats().total().waits(), 0);
    }
}
