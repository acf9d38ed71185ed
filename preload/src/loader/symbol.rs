//! Finding the functions that this library stands in front of.
//!
//! Nothing here takes a lock of its own or allocates. It runs under the loader's lock, and
//! [`next_dlsym`] runs inside allocators and sanitizers that look up the real `malloc`.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use super::elf::find_library;
use super::glibc;
use crate::calls::cuda::is_driver;
use crate::process::Uncancellable;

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

/// # Safety
/// The address must be that of a `dlsym`.
unsafe fn as_dlsym(address: Option<Address>) -> Dlsym {
    unsafe extern "C" fn finds_nothing(_: *mut c_void, _: *const c_char) -> *mut c_void {
        null_mut()
    }
    // SAFETY: as required of the caller.
    address.map_or(finds_nothing, |it| unsafe { std::mem::transmute::<Address, Dlsym>(it) })
}

/// The C library's `dlsym`. Preloaded ones have no version, so this search passes them by. musl has no
/// versions, and is read directly.
fn real_dlsym() -> Dlsym {
    static REAL: Found = Found::new();
    let oldest = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };
    let find = || match glibc::dlvsym() {
        Some(dlvsym) => {
            // SAFETY: the names are terminated.
            NonNull::new(unsafe { dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), oldest.as_ptr()) })
        }
        None => {
            let mark = libc::dladdr as *const () as usize;
            let found = find_library(|it| it.holds(mark).then(|| it.export(c"dlsym")).flatten());
            NonNull::new(found? as _)
        }
    };
    // SAFETY: whatever is called `dlsym` has its type.
    unsafe { as_dlsym(REAL.or_find(find)) }
}

/// The `dlsym` that the program would call without us: the C library's, or another preloaded one.
pub fn next_dlsym() -> Dlsym {
    static NEXT: Found = Found::new();
    let find = || search(real_dlsym(), libc::RTLD_NEXT, c"dlsym");
    // SAFETY: whatever is called `dlsym` has its type.
    unsafe { as_dlsym(NEXT.or_find(|| find().or(NonNull::new(real_dlsym() as _)))) }
}

fn search(dlsym: Dlsym, library: *mut c_void, name: &CStr) -> Option<Address> {
    // SAFETY: every handle here is open or a pseudo-handle, and the name is terminated.
    quietly(unsafe { dlsym(library, name.as_ptr()) })
}

fn library_at(address: *const c_void) -> Option<libc::Dl_info> {
    // SAFETY: the call fills in plain data, and does not read from the address.
    unsafe {
        let mut info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then_some(info)
    }
}

pub fn in_same_library(one: *const c_void, other: *const c_void) -> bool {
    library_at(one).zip(library_at(other)).is_some_and(|(a, b)| a.dli_fbase == b.dli_fbase)
}

fn is_ours(address: Address) -> bool {
    in_same_library(address.as_ptr(), gpunap_find_next as _)
}

/// The export by which copies of this library know each other.
const FIND_NEXT: &CStr = c"gpunap_find_next";

/// `dlsym(RTLD_NEXT, name)`, but past any other copy of this library.
///
/// # Safety
/// The name must be terminated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpunap_find_next(name: *const c_char) -> *mut c_void {
    type FindNext = unsafe extern "C" fn(*const c_char) -> *mut c_void;
    let copy = search(real_dlsym(), libc::RTLD_NEXT, FIND_NEXT);
    // SAFETY: the name is terminated, and the copy's function is this one.
    unsafe {
        // The search starts after its caller, so it must not become a tail call.
        let found = std::hint::black_box(real_dlsym()(libc::RTLD_NEXT, name));
        match copy.filter(|copy| in_same_library(found, copy.as_ptr())) {
            Some(copy) => std::mem::transmute::<Address, FindNext>(copy)(name),
            None => found,
        }
    }
}

/// What a name leads to in the program and the libraries that it shares.
pub fn in_program(name: &CStr) -> Option<usize> {
    // SAFETY: this opens the program itself, which runs no code.
    let program = quietly(unsafe { libc::dlopen(std::ptr::null(), libc::RTLD_LAZY) })?;
    search(real_dlsym(), program.as_ptr(), name).map(|found| found.as_ptr() as usize)
}

/// Whether the program was started with this copy of the library, and with no other before it.
pub fn is_preloaded() -> bool {
    in_program(FIND_NEXT) == Some(gpunap_find_next as *const () as usize)
}

/// Of several copies of this library in a process, only the first does anything.
pub fn is_first_copy() -> bool {
    is_preloaded() || in_program(FIND_NEXT).is_none()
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
    DRIVER.or_find(|| {
        let _uncancellable = Uncancellable::new();
        // SAFETY: the name is terminated, and loading runs only the driver's own initialisers.
        quietly(unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), flags) })
    })
}

const IF_LOADED: i32 = libc::RTLD_LAZY | libc::RTLD_NOLOAD;

/// What the program would find in the driver without us. Another `dlsym` may answer with the address
/// of its own export, which the loader has bound to ours.
fn within_driver(name: &CStr) -> Option<Address> {
    let library = driver(IF_LOADED)?.as_ptr();
    let found = search(next_dlsym(), library, name)?;
    if is_ours(found) { search(real_dlsym(), library, name) } else { Some(found) }
}

/// Takes the driver's handle now, before its name comes to mean one of the Python package's libraries.
pub fn keep_driver() {
    driver(IF_LOADED);
}

/// Loads a driver's library for good, if there is one.
pub fn load(name: &CStr) {
    // SAFETY: the name is terminated, and loading runs only the driver's own initialisers.
    quietly(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) });
}

/// Notes the function that one of ours is to call. It returns `false` if another was noted before.
pub fn set_once(real: &AtomicUsize, function: usize) -> bool {
    let noted = real.compare_exchange(0, function, Ordering::AcqRel, Ordering::Acquire).err();
    noted.is_none_or(|noted| noted == function)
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

    /// The driver's own function, if the program has loaded a driver that has it.
    pub fn in_driver(&self) -> Option<Address> {
        self.in_driver.or_find(|| within_driver(self.name))
    }

    /// Whether this address is where a call of [`in_driver`](Self::in_driver) ends up. Under WSL 2, `libcuda.so.1`
    /// only forwards to another library.
    pub fn is_forwarded_to(&self, address: Address) -> bool {
        let exported = || {
            // SAFETY: the loader's file names are terminated, and opening a library that is loaded runs no code.
            let library = unsafe {
                let path = CStr::from_ptr(library_at(address.as_ptr())?.dli_fname);
                is_driver(path).then(|| quietly(libc::dlopen(path.as_ptr(), IF_LOADED)))??
            };
            search(real_dlsym(), library.as_ptr(), self.name)
        };
        self.in_driver().is_some() && exported() == Some(address)
    }

    /// What a caller that links to the name would get without us. A plug-in's libraries are not
    /// among those that come after ours, hence the second try.
    pub fn next(&self) -> Option<Address> {
        // SAFETY: the name is terminated.
        let after_us = || quietly(unsafe { gpunap_find_next(self.name.as_ptr()) });
        self.next.or_find(|| after_us().or_else(|| self.in_driver()))
    }

    /// Like [`next`](Self::next), for a call that has been made. It may have been meant for a stub
    /// that loads the driver at first use.
    #[inline]
    pub fn next_to_call(&self) -> Option<Address> {
        self.next().or_else(|| driver(libc::RTLD_LAZY).and_then(|_| self.next()))
    }
}
