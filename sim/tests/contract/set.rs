use gpunap::Set;

use super::*;

contract! {
    fn members_on_several_devices_each_end_after_their_work(device) {
        let second = device.neighbour();
        let devices = [device, &second, &second.neighbour()];
        let mut set = Set::new(device.waiter().build().unwrap());
        let mut left = [20, 10, 5];
        for (index, device) in devices.iter().enumerate() {
            device.launch(MS);
            set.insert(device.stream(), index);
        }
        while let Some(finished) = set.wait_any().unwrap() {
            let (index, device) = (finished.owner, devices[finished.owner]);
            assert!(finished.result.is_ok() && device.is_finished());
            if left[index] > 0 {
                left[index] -= 1;
                device.launch((1 + index as u32) * MS);
                set.insert(device.stream(), index);
            }
        }
        let stats = set.waiter().stats();
        assert_eq!(Vec::from_iter(stats.keys().map(|key| key.1.waits())), [21, 11, 6]);
    }

    fn a_fault_is_reported_with_its_owner_and_the_others_go_on(device) {
        let faulty = device.neighbour();
        let mut set = Set::new(device.waiter().build().unwrap());
        faulty.launch_fault(5 * MS);
        set.insert(faulty.stream(), "faulty");
        device.launch_held();
        set.insert(device.stream(), "sound");
        for _ in 0..2 {
            let finished = set.wait_any().unwrap().unwrap();
            assert!(finished.owner == "faulty" && matches!(finished.result, Err(Error::Cuda { code: 700, .. })));
            assert_eq!(Vec::from_iter(set.running()), [&"sound"]);
            set.insert(faulty.stream(), "faulty");
        }
        device.release();
        let all = set.wait_all().unwrap();
        let is_ok = |owner| all.iter().any(|finished| finished.owner == owner && finished.result.is_ok());
assert!(all.len() == 2 && !is_ok("faulty"));
// On one GPU, a fault takes down the process's other contexts too.
assert!(if is_ok("sound") { device.is_finished() } else { !device.is_apart_from(&faulty) });
    }

    fn a_timeout_or_cancel_leaves_the_set_whole(device) {
        let mut set = Set::new(device.waiter().build().unwrap());
        device.launch(MS);
        set.insert_as(device.stream(), 1, "quick");
        device.launch_held();
        set.insert_as(device.stream(), 2, "held");
        for timeout in [Duration::ZERO, 30 * MS] {
            set.set_timeout(Some(timeout));
            assert!(matches!(set.wait_all(), Err(Error::TimedOut { .. })));
        }
        set.set_timeout(Some(Duration::MAX));
        device.cancel_after(20 * MS, set.waiter().canceller());
        assert!(matches!(set.wait_all(), Err(Error::Cancelled)));
        assert_eq!(set.wait_any().unwrap().unwrap().owner, 1);
        device.release();
        assert_eq!(Vec::from_iter(set.wait_all().unwrap().iter().map(|finished| finished.owner)), [2]);
        assert!(device.is_finished() && set.wait_any().unwrap().is_none());
    }
}
