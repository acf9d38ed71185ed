//! Keeping `pthread_cancel` out of our code, where its unwinding would abort the process.

use std::ffi::c_int;
use std::marker::PhantomData;

const DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, before: *mut c_int) -> c_int;
}

/// While this lives, the thread is not cancelled. A request stays pending for the program's own next
/// cancellation point.
pub struct Uncancellable {
    before: c_int,
    _of_this_thread: PhantomData<*const ()>,
}

impl Uncancellable {
    pub fn new() -> Self {
        Self { before: exchange(DISABLE), _of_this_thread: PhantomData }
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        if self.before != DISABLE {
            exchange(self.before);
        }
    }
}

/// Says one line about a problem.
pub fn complain(problem: &str) {
    let _uncancellable = Uncancellable::new();
    gpunap_protocol::complain(problem);
}

fn exchange(state: c_int) -> c_int {
    let mut before = state;
    // SAFETY: the call writes one integer. It acts on a request only under asynchronous cancellation,
    // with which a thread may not call the driver at all.
    unsafe { pthread_setcancelstate(state, &mut before) };
    before
}
