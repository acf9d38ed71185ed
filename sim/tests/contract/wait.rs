//! The plain wait.

use super::*;

contract! {
    fn an_idle_stream_is_done_at_the_first_poll(device) {
        let mut waiter = device.waiter().build().unwrap();
        device.wait(&mut waiter).unwrap();
        let stats = waiter.stats();
        assert_eq!((stats.total().already_done(), stats.total().polls()), (1, 1));
    }

    fn a_wait_returns_only_after_the_work_however_its_length_changes(device) {
        let mut waiter = device.trained(MS, 20);
        for micros in [8000, 0, 20, 3000, 3000, 100, 20_000, 500].repeat(4) {
            device.launch(Duration::from_micros(micros));
            device.wait(&mut waiter).unwrap();
            assert!(device.is_finished());
        }
        assert_eq!(waiter.stats().total().waits(), 52);
    }

    fn a_wait_covers_every_launch_before_it(device) {
        let mut waiter = device.trained(MS, 10);
        (0..10).for_each(|_| device.launch(MS));
        device.wait(&mut waiter).unwrap();
        assert!(device.is_finished());
    }

    fn a_marked_wait_learns_the_run_time_from_the_launch(device) {
        let mut waiter = device.waiter().build().unwrap();
        for _ in 0..10 {
            let mark = waiter.mark();
            device.launch(20 * MS);
            device.wait_with(&mut waiter, WaitOptions::new().launched(mark)).unwrap();
            assert!(device.is_finished());
        }
        assert!(waiter.stats().total().run_time().quantile(1.0) >= 19 * MS);
    }

    fn a_long_first_wait_is_handed_to_the_driver(device) {
        let waiter = device.trained(300 * MS, 1);
        assert_eq!(waiter.stats().total().blocked(), 1);
    }

    fn a_fault_ends_a_wait_that_sleeps_on_an_alarm(device) {
        let mut waiter = device.waiter().build().unwrap();
        let _canceller = waiter.canceller();
        device.launch_fault(150 * MS);
        assert!(matches!(device.wait(&mut waiter), Err(Error::Cuda { code: 700, .. })));
    }

    fn keys_are_counted_apart(device) {
        let mut waiter = device.waiter().build().unwrap();
        for key in ["a", "b", "a"] {
            device.launch(MS);
            device.wait_with(&mut waiter, WaitOptions::new().key(key)).unwrap();
        }
        let stats = waiter.stats();
        assert_eq!(["a", "b"].map(|key| stats.key(key).unwrap().waits()), [2, 1]);
    }

    fn a_timeout_leaves_the_work_running_and_the_wait_can_be_taken_up_again(device) {
        let mut waiter = device.trained(MS, 5);
        device.launch_held();
        for timeout in [Duration::ZERO, MS, 20 * MS] {
            let error = device.wait_with(&mut waiter, WaitOptions::new().timeout(timeout)).unwrap_err();
            assert!(matches!(error, Error::TimedOut { .. }) && error.is_still_running());
            assert!(error.to_string().contains("still running"));
            assert!(!device.is_finished());
        }
        device.release();
        device.wait(&mut waiter).unwrap();
        assert!(device.is_finished());
        assert_eq!(waiter.stats().total().waits(), 6);
    }

    fn thousands_of_marked_retries_do_not_stall(device) {
        let mut waiter = device.trained(5 * MS, 5);
        device.launch_held();
        let options = WaitOptions::new().launched(waiter.mark()).timeout(MS / 100);
        for _ in 0..3000 {
            assert!(device.wait_with(&mut waiter, options).unwrap_err().is_still_running());
        }
        device.release();
        device.wait(&mut waiter).unwrap();
    }

    fn a_wait_that_is_taken_up_again_covers_what_was_launched_meanwhile(device) {
        let mut waiter = device.waiter().build().unwrap();
        device.launch_held();
        device.wait_with(&mut waiter, WaitOptions::new().timeout(MS)).unwrap_err();
        device.launch(20 * MS);
        device.release();
        device.wait(&mut waiter).unwrap();
        assert!(device.is_finished());
    }

    fn the_longest_timeouts_are_valid(device) {
        let mut waiter = device.waiter().max_latency(Duration::MAX).build().unwrap();
        for timeout in [Duration::MAX, Duration::MAX - MS] {
            device.launch(2 * MS);
            device.wait_with(&mut waiter, WaitOptions::new().timeout(timeout)).unwrap();
            assert!(device.is_finished());
        }
    }

    fn a_cancel_ends_one_wait_and_leaves_the_work_running(device) {
        let mut waiter = device.trained(MS, 5);
        device.launch_held();
        device.cancel_after(30 * MS, waiter.canceller());
        let error = device.wait(&mut waiter).unwrap_err();
        assert!(matches!(error, Error::Cancelled) && error.is_still_running());
        assert!(!device.is_finished());
        device.release();
        device.launch(2 * MS);
        device.wait(&mut waiter).unwrap();
        assert!(device.is_finished());
    }

    fn a_cancel_before_the_wait_is_not_lost(device) {
        let mut waiter = device.waiter().build().unwrap();
        waiter.canceller().cancel();
        device.launch_held();
        assert!(matches!(device.wait(&mut waiter), Err(Error::Cancelled)));
        device.release();
        device.wait(&mut waiter).unwrap();
    }

    fn a_fault_ends_the_wait_with_its_code_and_name_and_is_not_learned(device) {
        let mut waiter = device.trained(MS, 10);
        let before = waiter.stats();
        device.launch_fault(5 * MS);
        let error = device.wait(&mut waiter).unwrap_err();
        assert!(matches!(error, Error::Cuda { code: 700, .. }) && !error.is_still_running());
        assert_eq!(error.to_string(), "CUDA error 700 (CUDA_ERROR_ILLEGAL_ADDRESS)");
        let after = waiter.stats();
        assert_eq!(after.total().waits(), 10);
        assert_eq!(after.total().run_time().mean(), before.total().run_time().mean());
        assert!(device.wait(&mut waiter).is_err());
    }

    fn a_fault_also_ends_a_wait_that_was_handed_to_the_driver(device) {
        let mut waiter = device.waiter().build().unwrap();
        device.launch_fault(100 * MS);
        assert!(matches!(device.wait(&mut waiter), Err(Error::Cuda { code: 700, .. })));
    }
}
