//! A function for each row of the table. It makes the program's call at once, and only watches.
//!
//! A hook is handed out only in place of the very function that bears its name. So a version of a function that is
//! unknown here is left alone.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;

use gpunap_report::Kind;

use super::blocking;
use super::setup::start;
use super::symbol::{Address, Symbol};
use crate::calls::Call;
use crate::calls::cuda::{LaunchConfig, table};
use crate::{current, process};

const SUCCESS: u32 = 0;
const NOT_INITIALIZED: u32 = 3;
const NOT_READY: u32 = 600;

pub struct Hook {
    pub symbol: &'static Symbol,
    /// Our function of that name, for programs that link to the driver. It calls whatever comes next,
    /// which may be another preloaded library.
    pub export: fn() -> *mut c_void,
    /// The function to hand out in place of the driver's. It calls the driver's, so that another
    /// preloaded library that asks for the driver's does not get back to itself.
    pub stand_in: fn() -> *mut c_void,
}

/// What each word of the table does around the real call.
macro_rules! around {
    ($real:expr, watch($call:expr)) => {
        current::watch($call, || $real)
    };
    ($real:expr, query()) => {
        current::query(|| $real, |status| status == NOT_READY)
    };
    ($real:expr, find($name:ident, $place:ident)) => {{
        let status = $real;
        if status == SUCCESS {
            // SAFETY: these are the arguments of a call that has succeeded.
            unsafe { substitute($name as _, $place as _) }
        }
        status
    }};
    ($real:expr, primary($device:ident)) => {{
        blocking::primary($device);
        $real
    }};
    ($real:expr, $made:ident($flags:ident)) => {{
        $flags = blocking::$made($flags);
        $real
    }};
}

macro_rules! hooks {
    ($($($name:ident),+ ($($parameters:tt)*) => $word:ident $meaning:tt;)*) => {
        $(hooks!(@each $($name)+; ($($parameters)*) $word $meaning);)*
        pub static HOOKS: &[&Hook] = &[$($(&$name::HOOK,)+)*];
    };
    (@each $($name:ident)+; $parameters:tt $word:ident $meaning:tt) => {
        $(hooks!(@one $name $parameters $word $meaning);)+
    };
    (@one $name:ident ($($argument:ident: $type:ty),*) $word:ident $meaning:tt) => {
        mod $name {
            use super::*;

            type Real = unsafe extern "C" fn($($type),*) -> u32;

            static SYMBOL: Symbol = Symbol::new(concat!(stringify!($name), "\0"));
            pub static HOOK: Hook =
                Hook { symbol: &SYMBOL, export: || $name as _, stand_in: || stand_in as _ };

            #[unsafe(no_mangle)]
            extern "C" fn $name($($argument: $type),*) -> u32 {
                call(SYMBOL.next_to_call(), $($argument),*)
            }

            extern "C" fn stand_in($($argument: $type),*) -> u32 {
                call(SYMBOL.in_driver(), $($argument),*)
            }

            #[allow(unused_mut)]
            fn call(address: Option<Address>, $(mut $argument: $type),*) -> u32 {
                let Some(address) = address else { return NOT_INITIALIZED };
                // SAFETY: the type is that of the function's declaration in `cuda.h`, and the
                // arguments are the program's own.
                let real = |$($argument: $type),*| unsafe {
                    std::mem::transmute::<Address, Real>(address)($($argument),*)
                };
                around!(real($($argument),*), $word $meaning)
            }
        }
    };
}

table!(hooks);

/// Replaces what a successful `cuGetProcAddress` has found for `name`, if there is a hook for it.
///
/// # Safety
/// The arguments must be those of that call.
unsafe fn substitute(name: *const c_char, place: *mut *mut c_void) {
    start();
    // SAFETY: the driver has just read the one and written the other.
    let (name, place) = unsafe { (CStr::from_ptr(name).to_bytes(), &mut *place) };
    let Some(found) = NonNull::new(*place).filter(|_| process::running().is_some()) else { return };
    let forms = || HOOKS.iter().filter(|hook| hook.symbol.name.to_bytes().starts_with(name));
    if let Some(hook) = forms().find(|hook| hook.symbol.in_driver() == Some(found)) {
        *place = (hook.stand_in)();
    } else if let Some(hook) = forms().find(|hook| hook.symbol.next() == Some(found)) {
        // Another preloaded library has put in its own export, which ours calls.
        *place = (hook.export)();
    } else if let Some(hook) = forms().find(|hook| hook.symbol.is_forwarded_to(found)) {
        *place = (hook.stand_in)();
    }
}
