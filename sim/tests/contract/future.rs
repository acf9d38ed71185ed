use std::pin::pin;
use std::task::Poll;

use super::*;

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

contract! {
    fn a_future_is_ready_only_after_the_work_in_one_runtime_after_another(device) {
        let mut waiter = device.waiter().build().unwrap();
        for micros in [1000, 1000, 8000, 0, 20, 3000, 100, 20_000].repeat(4) {
            device.launch(Duration::from_micros(micros));
            block_on(waiter.wait_async(device.stream())).unwrap();
            assert!(device.is_finished());
        }
        assert_eq!(waiter.stats().total().waits(), 32);
    }

    fn a_future_covers_only_the_work_before_its_call(device) {
        let mut waiter = device.waiter().build().unwrap();
        device.launch(5 * MS);
        let future = waiter.wait_async(device.stream());
        device.launch_held();
        block_on(future).unwrap();
        assert_eq!(device.finished(), 1);
    }

    fn after_a_drop_a_timeout_or_a_cancel_the_wait_can_be_taken_up_again(device) {
        let mut waiter = device.trained(MS, 5);
        device.launch_held();
        block_on(async {
            drop(waiter.wait_async(device.stream()));
            {
                let mut future = pin!(waiter.wait_async(device.stream()));
                for _ in 0..5 {
                    let poll = std::future::poll_fn(|context| Poll::Ready(future.as_mut().poll(context)));
                    assert!(poll.await.is_pending());
                }
            }
            let timed = waiter.wait_async_with(device.stream(), WaitOptions::new().timeout(5 * MS));
            assert!(matches!(timed.await, Err(Error::TimedOut { .. })));
            device.cancel_after(30 * MS, waiter.canceller());
            assert!(matches!(waiter.wait_async(device.stream()).await, Err(Error::Cancelled)));
            device.release();
            waiter.wait_async(device.stream()).await.unwrap();
        });
        assert!(device.is_finished());
        assert_eq!(waiter.stats().total().waits(), 6);
    }

    fn another_task_of_the_same_thread_runs_during_a_wait(device) {
        let mut waiter = device.waiter().build().unwrap();
        device.launch_held();
        let release = async {
            for _ in 0..20 {
                tokio::task::yield_now().await;
            }
            device.release();
        };
        block_on(async { tokio::join!(waiter.wait_async(device.stream()), release) }).0.unwrap();
        assert!(device.is_finished());
    }

    fn a_loop_of_zero_timeouts_lets_other_tasks_run(device) {
        let mut waiter = device.waiter().build().unwrap();
        device.launch_held();
        let once = WaitOptions::new().timeout(Duration::ZERO);
        let retry = async { while waiter.wait_async_with(device.stream(), once).await.is_err() {} };
        block_on(async { tokio::join!(retry, async { device.release() }) });
        assert!(device.is_finished());
    }

    fn a_fault_ends_a_future(device) {
        let mut waiter = device.waiter().build().unwrap();
        device.launch_fault(5 * MS);
        let result = block_on(waiter.wait_async(device.stream()));
        assert!(matches!(result, Err(Error::Cuda { code: 700, .. })));
    }
}
