//! The unit tests of `src/wait/models.rs`, which includes this.

use super::*;
use crate::Key;

#[test]
fn most_of_a_cycle_that_is_a_little_too_long_is_remembered() {
    let (mut models, keys) = (Models::default(), MAX_KEYS as u64 * 21 / 20);
    let mut round = || {
        let is_known = |&key: &u64| {
            let key = models.find(Key::from(key).id());
            models.get(key).given_up.replace((0.0, 0.0)).is_some()
        };
        (0..keys).filter(is_known).count()
    };
    assert_eq!(round(), 0);
    assert!(round() > MAX_KEYS * 3 / 4);
    assert_eq!(models.models.len(), MAX_KEYS);
}
