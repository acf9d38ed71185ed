//! The driver's functions that are intercepted, and what each one means.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{c_char, c_void};

use gpunap_protocol::Kind;

use crate::copy::{Copy, Copy2d, Copy3d, Shaped};
use crate::driver::{Handle, NOT_INITIALIZED, SUCCESS, Status};
use crate::history::Submission;
use crate::symbol::{Address, Symbol};
use crate::watch::Target;
use crate::{hazards, lookup, process, thread};

pub struct Hook {
    pub symbol: &'static Symbol,
    /// Our function of that name, for programs that link to the driver. It calls whatever comes next,
    /// which may be another preloaded library.
    pub export: fn() -> *mut c_void,
    /// The function to hand out in place of the driver's. It calls the driver's, so that another
    /// preloaded library that asks for the driver's does not get back to itself.
    pub stand_in: fn() -> *mut c_void,
}

/// Declares hooks, each under its legacy name and perhaps a per-thread one. The body gets the real
/// call as a closure, and a function that says which stream a handle means.
macro_rules! hooks {
    (|$real:ident, $resolve:ident| $(
        $legacy:ident $(| $per_thread:ident)? ($($arguments:tt)*) => $body:expr;
    )*) => {
        $(
            hooks!(@one $legacy, LEGACY, $real, $resolve, ($($arguments)*), $body);
            hooks!(@one $($per_thread,)? PER_THREAD, $real, $resolve, ($($arguments)*), $body);
        )*
        pub static HOOKS: &[&Hook] = &[$(&$legacy::HOOK, $(&$per_thread::HOOK,)?)*];
    };
    (@one PER_THREAD, $($rest:tt)*) => {};
    (@one $name:ident, $default:ident, $real:ident, $resolve:ident,
        ($($argument:ident: $type:ty),*), $body:expr) => {
        mod $name {
            use super::*;

            static SYMBOL: Symbol = Symbol::new(concat!(stringify!($name), "\0"));
            pub static HOOK: Hook =
                Hook { symbol: &SYMBOL, export: || $name as _, stand_in: || stand_in as _ };

            #[unsafe(no_mangle)]
            extern "C" fn $name($($argument: $type),*) -> Status {
                call(SYMBOL.next_to_call(), $($argument),*)
            }

            extern "C" fn stand_in($($argument: $type),*) -> Status {
                call(SYMBOL.in_driver(), $($argument),*)
            }

            fn call(address: Option<Address>, $($argument: $type),*) -> Status {
                let Some(address) = address else { return NOT_INITIALIZED };
                // SAFETY: the type is that of the function's declaration in `cuda.h`, and the
                // arguments are the program's own.
                let $real = || unsafe {
                    std::mem::transmute::<Address, unsafe extern "C" fn($($type),*) -> Status>(
                        address,
                    )($($argument),*)
                };
                #[allow(unused_variables)]
                let $resolve =
                    |stream: Handle| if stream == Handle::NULL { Handle::$default } else { stream };
                if process::is_on() { $body } else { $real() }
            }
        }
    };
}

/// The start of a `CUlaunchConfig`.
#[repr(C)]
struct LaunchConfig {
    grid: [u32; 3],
    _block: [u32; 3],
    _shared_bytes: u32,
    stream: Handle,
}

type Opaque = *mut c_void;

hooks! { |real, resolve|
    cuGetProcAddress(name: *const c_char, place: *mut Opaque, version: i32, flags: u64) =>
        // SAFETY: these are the arguments of a call that has succeeded.
        after(real(), || unsafe { lookup::substitute(name, place) });
    cuGetProcAddress_v2(name: *const c_char, place: *mut Opaque, version: i32, flags: u64, why: Opaque) =>
        // SAFETY: as above.
        after(real(), || unsafe { lookup::substitute(name, place) });

    cuStreamSynchronize | cuStreamSynchronize_ptsz(stream: Handle) =>
        thread::wait(Kind::Stream, Target::Stream(resolve(stream)), real);
    cuEventSynchronize(event: Handle) => thread::wait(Kind::Event, Target::Event(event), real);
    cuCtxSynchronize() => thread::wait(Kind::Context, Target::Context(Handle::NULL), real);
    cuCtxSynchronize_v2(context: Handle) => thread::wait(Kind::Context, Target::Context(context), real);

    cuMemcpy | cuMemcpy_ptds(to: usize, from: usize, bytes: usize) =>
        Copy::between(Some(to), Some(from), bytes).make(resolve(Handle::NULL), real);
    cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds(to: usize, from: usize, bytes: usize) =>
        Copy::between(Some(to), None, bytes).make(resolve(Handle::NULL), real);
    cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds(to: usize, from: usize, bytes: usize) =>
        Copy::between(None, Some(from), bytes).make(resolve(Handle::NULL), real);
    cuMemcpyAtoH_v2 | cuMemcpyAtoH_v2_ptds(to: usize, array: Handle, offset: usize, bytes: usize) =>
        Copy::between(Some(to), None, bytes).make(resolve(Handle::NULL), real);
    cuMemcpyHtoA_v2 | cuMemcpyHtoA_v2_ptds(array: Handle, offset: usize, from: usize, bytes: usize) =>
        Copy::between(None, Some(from), bytes).make(resolve(Handle::NULL), real);
    cuMemcpy2D_v2 | cuMemcpy2D_v2_ptds(copy: Option<&Copy2d>) =>
        copy.copy().make(resolve(Handle::NULL), real);
    cuMemcpy2DUnaligned_v2 | cuMemcpy2DUnaligned_v2_ptds(copy: Option<&Copy2d>) =>
        copy.copy().make(resolve(Handle::NULL), real);
    cuMemcpy3D_v2 | cuMemcpy3D_v2_ptds(copy: Option<&Copy3d>) =>
        copy.copy().make(resolve(Handle::NULL), real);

    cuMemcpyAsync | cuMemcpyAsync_ptsz(to: usize, from: usize, bytes: usize, stream: Handle) =>
        Copy::between(Some(to), Some(from), bytes).queue(resolve(stream), real);
    cuMemcpyDtoHAsync_v2 | cuMemcpyDtoHAsync_v2_ptsz(to: usize, from: usize, bytes: usize, stream: Handle) =>
        Copy::between(Some(to), None, bytes).queue(resolve(stream), real);
    cuMemcpyHtoDAsync_v2 | cuMemcpyHtoDAsync_v2_ptsz(to: usize, from: usize, bytes: usize, stream: Handle) =>
        Copy::between(None, Some(from), bytes).queue(resolve(stream), real);
    cuMemcpyDtoDAsync_v2 | cuMemcpyDtoDAsync_v2_ptsz(to: usize, from: usize, bytes: usize, stream: Handle) =>
        Copy::between(None, None, bytes).queue(resolve(stream), real);
    cuMemcpyAtoHAsync_v2 | cuMemcpyAtoHAsync_v2_ptsz(
        to: usize, array: Handle, offset: usize, bytes: usize, stream: Handle
    ) => Copy::between(Some(to), None, bytes).queue(resolve(stream), real);
    cuMemcpy2DAsync_v2 | cuMemcpy2DAsync_v2_ptsz(copy: Option<&Copy2d>, stream: Handle) =>
        copy.copy().queue(resolve(stream), real);
    cuMemcpy3DAsync_v2 | cuMemcpy3DAsync_v2_ptsz(copy: Option<&Copy3d>, stream: Handle) =>
        copy.copy().queue(resolve(stream), real);

    cuLaunchKernel | cuLaunchKernel_ptsz(
        kernel: Handle, x: u32, y: u32, z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Handle, arguments: Opaque, extra: Opaque
    ) => submit(real(), Submission::kernel(kernel, [x, y, z], resolve(stream)));
    cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz(
        kernel: Handle, x: u32, y: u32, z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Handle, arguments: Opaque
    ) => submit(real(), Submission::kernel(kernel, [x, y, z], resolve(stream)));
    cuLaunchKernelEx | cuLaunchKernelEx_ptsz(
        config: Option<&LaunchConfig>, kernel: Handle, arguments: Opaque, extra: Opaque
    ) => match config {
        Some(config) => submit(real(), Submission::kernel(kernel, config.grid, resolve(config.stream))),
        None => real(),
    };
    cuGraphLaunch | cuGraphLaunch_ptsz(graph: Handle, stream: Handle) =>
        submit(real(), Submission::kernel(graph, [1; 3], resolve(stream)));

    cuEventRecord | cuEventRecord_ptsz(event: Handle, stream: Handle) => {
        hazards::recording(event);
        real()
    };
    cuEventRecordWithFlags | cuEventRecordWithFlags_ptsz(event: Handle, stream: Handle, flags: u32) => {
        hazards::recording(event);
        real()
    };

    cuStreamBeginCapture | cuStreamBeginCapture_ptsz(stream: Handle) => hazards::begin_capture(real);
    cuStreamBeginCapture_v2 | cuStreamBeginCapture_v2_ptsz(stream: Handle, mode: u32) =>
        hazards::begin_capture(real);
    cuStreamBeginCaptureToGraph | cuStreamBeginCaptureToGraph_ptsz(
        stream: Handle, graph: Handle, nodes: Opaque, edges: Opaque, count: usize, mode: u32
    ) => hazards::begin_capture(real);
    cuStreamEndCapture | cuStreamEndCapture_ptsz(stream: Handle, graph: Opaque) =>
        hazards::end_capture(resolve(stream), real);
}

fn after(status: Status, on_success: impl FnOnce()) -> Status {
    if status == SUCCESS {
        on_success();
    }
    status
}

fn submit(status: Status, submission: Submission) -> Status {
    after(status, || thread::submitted(submission))
}
