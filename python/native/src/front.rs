//! Standing in front of the driver in a process that is already running, but has yet to load it. That gives its waits
//! their keys and sizes.
//!
//! A *front* is a library with no code, which needs the preload library and then the driver. A search in it finds our
//! hook where there is one, and otherwise the driver's function. The loader gives out the first loaded library
//! that has the name asked for, and a front is loaded before the driver that it needs.
//!
//! It cannot need a name that it bears itself. So `cli/build.rs` gives it the driver's name behind a prefix, and the
//! loader finds the driver by its own rules. Then the prefix is taken off, and the need is changed to the path
//! that was found, since the loader looks it up again for each library that links to the driver.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{NonNull, null_mut};

const DRIVER: &CStr = c"libcuda.so.1";

/// Each front's file, and the name that it comes to bear.
const FRONTS: [(&str, &CStr); 2] = [("front1.so", DRIVER), ("front0.so", c"libcuda.so")];
const PREFIX: &str = "gpunap-";

const CANNOT: &str = "this system's loader cannot be hooked from inside; use `gpunap run`";

const DT_NULL: usize = 0;
const DT_NEEDED: usize = 1;
const DT_STRTAB: usize = 5;
const DT_SONAME: usize = 14;

/// The start of a `struct link_map`.
#[repr(C)]
struct LinkMap {
    base: usize,
    path: *const c_char,
    /// Pairs of a tag and a value.
    dynamic: *mut [usize; 2],
}

type Library = NonNull<c_void>;

/// Whether the driver is loaded already.
pub fn is_too_late() -> bool {
    open(DRIVER, libc::RTLD_NOLOAD).is_ok()
}

/// `prepare` is called once the driver is loaded, while its name still leads to it.
pub fn install(folder: &CStr, prepare: impl FnOnce()) -> Result<(), String> {
    let load = |(file, _): (&str, _)| {
        let path = CString::new([folder.to_bytes(), b"/", file.as_bytes()].concat());
        open(&path.unwrap_or_default(), 0).map_err(|why| gpunap::Error::NoDriver(why).to_string())
    };
    let fronts = FRONTS.into_iter().map(load).collect::<Result<Vec<_>, _>>()?;
    let driver = open(DRIVER, libc::RTLD_NOLOAD)?;
    prepare();
    for (front, (_, name)) in fronts.into_iter().zip(FRONTS) {
        // SAFETY: it is a front that has just been loaded, and the driver never is unloaded.
        unsafe { rename(front, driver) }.ok_or(CANNOT)?;
        (open(name, libc::RTLD_NOLOAD) == Ok(front)).then_some(()).ok_or(CANNOT)?;
    }
    Ok(())
}

fn open(name: &CStr, flags: i32) -> Result<Library, String> {
    // SAFETY: the name is terminated, and loading runs only the driver's own initialisers. The message is read
    // before the next call.
    unsafe {
        NonNull::new(libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags)).ok_or_else(|| {
            let reason = NonNull::new(libc::dlerror()).map(|it| CStr::from_ptr(it.as_ptr()));
            reason.unwrap_or_default().to_string_lossy().into_owned()
        })
    }
}

fn map_of(library: Library) -> Option<&'static LinkMap> {
    let mut map: *mut LinkMap = null_mut();
    // SAFETY: the call writes one pointer, and no library here is ever closed.
    unsafe {
        libc::dlinfo(library.as_ptr(), libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
        map.as_ref()
    }
}

/// # Safety
/// The first must be a front that still has its prefix. Its dynamic section is writable.
unsafe fn rename(front: Library, driver: Library) -> Option<()> {
    let (front, path) = (map_of(front)?, map_of(driver)?.path as usize);
    // SAFETY: the section ends in a null tag. A name in it is an offset from its strings, which the loader adds
    // without a check.
    unsafe {
        let all = (0..).map(|index| &mut *front.dynamic.add(index));
        let mut entries = Vec::from_iter(all.take_while(|entry| entry[0] != DT_NULL));
        let strings = entries.iter().find(|entry| entry[0] == DT_STRTAB)?[1];
        // Whether the loader has relocated the entry depends on its version.
        let strings = if strings < front.base { strings + front.base } else { strings };
        for [tag, name] in entries.iter_mut().map(|entry| &mut **entry) {
            if *tag == DT_SONAME {
                *name += PREFIX.len();
            } else if *tag == DT_NEEDED && CStr::from_ptr((strings + *name) as _) == DRIVER {
                *name = path.wrapping_sub(strings);
            }
        }
    }
    Some(())
}
