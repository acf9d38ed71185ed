//! Finding the functions that this library stands in front of.
//!
//! Nothing here takes a lock or allocates. It runs under the loader's lock, and inside allocators
//! that look up the real `malloc`.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering};

pub type Address = NonNull<c_void>;
pub type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// An address that is looked for until it is found.
struct Found(AtomicPtr<c_void>);

impl Found {
    const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    fn or_find(&self, find: impl FnOnce() -> Option<Address>) -> Option<Address> {
        NonNull::new(self.0.load(Ordering::Acquire))
            .or_else(|| find().inspect(|found| self.0.store(found.as_ptr(), Ordering::Release)))
    }
}

/// The `dlsym` that the program would call without us: the C library's, or another preloaded one.
pub fn next_dlsym() -> Dlsym {
    static NEXT: Found = Found::new();
    unsafe extern "C" fn finds_nothing(_: *mut c_void, _: *const c_char) -> *mut c_void {
        null_mut()
    }
    // SAFETY: the names are terminated, and whatever is called `dlsym` has its type.
    unsafe {
        let as_function = |address: Address| std::mem::transmute::<Address, Dlsym>(address);
        let next = NEXT.or_find(|| {
            let name = c"dlsym".as_ptr();
            let own = NonNull::new(libc::dlvsym(libc::RTLD_NEXT, name, c"GLIBC_2.2.5".as_ptr()))?;
            NonNull::new(as_function(own)(libc::RTLD_NEXT, name)).or(Some(own))
        });
        next.map_or(finds_nothing, as_function)
    }
}

/// A failed search of ours must not show in the program's `dlerror`.
fn quietly(result: *mut c_void) -> Option<Address> {
    if result.is_null() {
        // SAFETY: the call only clears this thread's message.
        unsafe { libc::dlerror() };
    }
    NonNull::new(result)
}

/// The driver's library. The handle is never closed, so the addresses from it stay good.
fn driver(flags: i32) -> Option<Address> {
    static DRIVER: Found = Found::new();
    // SAFETY: the name is terminated, and loading runs only the driver's own initialisers.
    DRIVER.or_find(|| quietly(unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), flags) }))
}

/// A way to look up the driver's own functions, if the program has loaded it.
pub fn driver_functions() -> Option<impl Fn(&CStr) -> *mut c_void> {
    let library = driver(libc::RTLD_LAZY | libc::RTLD_NOLOAD)?;
    // SAFETY: the handle is open, and the name is terminated.
    let find = move |name: &CStr| quietly(unsafe { next_dlsym()(library.as_ptr(), name.as_ptr()) });
    Some(move |name: &CStr| find(name).map_or(null_mut(), NonNull::as_ptr))
}

/// One of the driver's exported functions.
pub struct Symbol {
    pub name: &'static CStr,
    in_driver: Found,
    next: Found,
}

impl Symbol {
    /// The name must end in a zero.
    pub const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!("no terminator") };
        Self { name, in_driver: Found::new(), next: Found::new() }
    }

    fn within(&self, library: *mut c_void) -> Option<Address> {
        // SAFETY: the handle is open or a pseudo-handle, and the name is terminated.
        quietly(unsafe { next_dlsym()(library, self.name.as_ptr()) })
    }

    /// The driver's own function, if the program has loaded a driver that has it.
    pub fn in_driver(&self) -> Option<Address> {
        let library = || driver(libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        self.in_driver.or_find(|| self.within(library()?.as_ptr()))
    }

    /// What a caller that links to the name would get without us. A plug-in's libraries are not
    /// among those that come after ours, hence the second try.
    pub fn next(&self) -> Option<Address> {
        self.next.or_find(|| self.within(libc::RTLD_NEXT).or_else(|| self.in_driver()))
    }

    /// Like [`next`](Self::next), for a call that has been made. It may have been meant for a stub
    /// that loads the driver at first use.
    pub fn next_to_call(&self) -> Option<Address> {
        self.next().or_else(|| driver(libc::RTLD_LAZY).and_then(|_| self.next()))
    }
}
