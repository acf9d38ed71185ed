//! A stand-in for `libcuda.so.1` or `nvcuda.dll`, with the calls that cudarc, gpunap and their tests make.
//!
//! It runs no PTX. It knows the tests' kernels `task` and `say` and the benchmark's `replay` by name.
//!
//! With `STANDIN_LOG`, it adds a line to that file for each call: the thread, and the function. With `STANDIN_UNSEEN`,
//! it spins without showing its looks. With `STANDIN_LIMITED`, it has no concurrent managed access, and does not tell a
//! stream's context.

#![allow(unsafe_code, non_snake_case, clippy::too_many_arguments)]

#[macro_use]
mod export;
mod batch;
mod copies;
mod device;
mod spin;
mod waits;

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use copies::wait_for_staging;
use device::{
    CAPTURE_MODE, CONTEXTS, Effect, INVALID_CONTEXT, Op, Status, current_context, device,
};
use export::{find, give, like, per_thread};
use waits::{
    wait_alone, wait_for_context, wait_for_event, wait_for_frees, wait_for_room, wait_for_stream,
};

const DEVICES: i32 = 3;
const FIRST_CONTEXT: usize = 0xc0;
const TASK: usize = 1;
const REPLAY: usize = 2;
const SAY: usize = 3;
const CONCURRENT_MANAGED_ACCESS: u32 = 89;

const INVALID_VALUE: u32 = 1;
const NO_DEVICE: u32 = 100;
const NOT_FOUND: u32 = 500;
const NOT_SUPPORTED: u32 = 801;

fn is_limited() -> bool {
    std::env::var_os("STANDIN_LIMITED").is_some()
}

export! {
    fn cuInit(_: u32) {
        let is_hidden = std::env::var_os("CUDA_VISIBLE_DEVICES").is_some_and(|list| list.is_empty());
        if is_hidden { Err(NO_DEVICE) } else { Ok(()) }
    }
    fn cuGetProcAddress(name: *const c_char, place: &mut *const (), version: i32, flags: u64) {
        give(place, find(name, version, flags))
    }
    fn cuGetProcAddress_v2(name: *const c_char, place: &mut *const (), version: i32, flags: u64, _: usize) {
        give(place, find(name, version, flags))
    }
    fn cuGetErrorName(code: u32, name: &mut *const c_char) {
        let known = match code {
            device::ILLEGAL_ADDRESS => c"CUDA_ERROR_ILLEGAL_ADDRESS",
            INVALID_CONTEXT => c"CUDA_ERROR_INVALID_CONTEXT",
            _ => return Err(INVALID_VALUE),
        };
        give(name, known.as_ptr())
    }
    fn cuGetErrorString(_: u32, text: &mut *const c_char) { give(text, c"an error".as_ptr()) }

    fn cuDeviceGetCount(count: &mut i32) { give(count, DEVICES) }
    fn cuDeviceGet(device: &mut i32, ordinal: i32) { give(device, ordinal) }
    fn cuDeviceGetName(name: &mut [u8; 9], _: i32, _: i32) { give(name, *b"stand-in\0") }
    fn cuDeviceGetAttribute(value: &mut i32, name: u32, _: i32) {
        give(value, (name != CONCURRENT_MANAGED_ACCESS || !is_limited()).into())
    }
    fn cuDevicePrimaryCtxRetain(context: &mut usize, device: i32) {
        give(context, FIRST_CONTEXT + device as usize)
    }
    // It is the primary context, with these flags.
    fn cuCtxCreate_v2(context: &mut usize, flags: u32, ordinal: i32) {
        *context = FIRST_CONTEXT + ordinal as usize;
        give(device().context_flags.entry(*context).or_default(), flags)
    }
    fn cuDevicePrimaryCtxRelease_v2(_: i32) { Ok(()) }
    fn cuDevicePrimaryCtxReset_v2(ordinal: i32) {
        let (context, mut device) = (FIRST_CONTEXT + ordinal as usize, device());
        device.events.retain(|_, event| event.context != context);
        device.resets += 1;
        Ok(())
    }
    fn cuCtxGetId(context: usize, id: &mut u64) { give(id, context as u64 + (device().resets << 32)) }

    fn cuCtxGetCurrent(context: &mut usize) { give(context, current_context().unwrap_or(0)) }
    fn cuCtxSetCurrent(context: usize) {
        CONTEXTS.with_borrow_mut(|stack| **stack = vec![context]);
        Ok(())
    }
    fn cuCtxPushCurrent_v2(context: usize) {
        CONTEXTS.with_borrow_mut(|stack| stack.push(context));
        Ok(())
    }
    fn cuCtxPopCurrent_v2(context: &mut usize) {
        give(context, CONTEXTS.with_borrow_mut(|stack| stack.pop()).ok_or(INVALID_CONTEXT)?)
    }
    fn cuCtxSynchronize() { wait_for_context(current_context()?) }
    fn cuCtxSynchronize_v2(context: usize) {
        let context = if context == 0 { current_context()? } else { context };
        wait_for_context(context)
    }
    fn cuCtxRecordEvent(context: usize, event: usize) { device().record_all(event, context) }
    fn cuCtxGetDevice(ordinal: &mut i32) { give(ordinal, (current_context()? - FIRST_CONTEXT) as i32) }
    fn cuCtxGetFlags(flags: &mut u32) { give(flags, *device().context_flags.entry(current_context()?).or_default()) }
    fn cuCtxSetFlags(flags: u32) {
        wait_for_staging();
        give(device().context_flags.entry(current_context()?).or_default(), flags)
    }
    fn cuDevicePrimaryCtxGetState(ordinal: i32, flags: &mut u32, is_active: &mut i32) {
        *is_active = 1;
        give(flags, *device().context_flags.entry(FIRST_CONTEXT + ordinal as usize).or_default())
    }
    fn cuDevicePrimaryCtxSetFlags_v2(ordinal: i32, flags: u32) {
        give(device().context_flags.entry(FIRST_CONTEXT + ordinal as usize).or_default(), flags)
    }
    fn cuThreadExchangeStreamCaptureMode(mode: &mut u32) { give(mode, CAPTURE_MODE.replace(*mode)) }

    // As in the real driver, these two wait for all work in the context.
    fn cuModuleLoadData(module: &mut usize, _: usize) {
        wait_alone()?;
        give(module, device().new_handle())
    }
    fn cuModuleUnload(_: usize) { wait_alone() }
    fn cuModuleGetFunction(function: &mut usize, _: usize, name: *const c_char) {
        // SAFETY: the caller passes a terminated string.
        match unsafe { CStr::from_ptr(name) }.to_bytes() {
            b"task" => give(function, TASK),
            b"replay" => give(function, REPLAY),
            b"say" => give(function, SAY),
            _ => Err(NOT_FOUND),
        }
    }
    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: &mut i32, _: usize, _: i32, _: usize, _: u32
    ) {
        give(blocks, 1)
    }
    fn cuLaunchKernel(
        function: usize, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32,
        stream: usize, arguments: *const &u64, _: usize
    ) {
        current_context()?;
        wait_for_frees();
        wait_for_room(stream)?;
        if function == SAY {
            return device().submit(stream, Op::Kernel { run_time: Duration::ZERO, gate: None, effect: Effect::Print });
        }
        // SAFETY: `task` has four arguments and `replay` one, all of 64 bits.
        let arguments = unsafe { std::slice::from_raw_parts(arguments, if function == TASK { 4 } else { 1 }) };
        // SAFETY: the tests pass words from `cuMemHostAlloc`, which are never freed.
        let word = |address: u64| unsafe { (address as *const AtomicU32).as_ref() };
        let (gate, effect) = match *arguments {
            [_, &gate, &out, &value] => {
                (word(gate), word(out).map_or(Effect::Fault, |out| Effect::Store(out, value as u32)))
            }
            _ => (None, Effect::None),
        };
        device().submit(stream, Op::Kernel { run_time: Duration::from_nanos(*arguments[0]), gate, effect })
    }

    fn cuLaunchKernel_ptsz(
        function: usize, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32,
        stream: usize, arguments: *const &u64, _: usize
    ) {
        like(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, per_thread(stream), arguments, 0))
    }

    fn cuMemsetD2D32Async(_: u64, _: usize, _: u32, _: usize, _: usize, stream: usize) {
        let mut device = device();
        device.memsets += 1;
        device.submit(stream, Op::Kernel { run_time: Duration::ZERO, gate: None, effect: Effect::None })
    }

    fn cuStreamCreate(stream: &mut usize, flags: u32) {
        wait_for_staging();
        let mut device = device();
        *stream = device.new_stream()?;
        give(&mut device.stream(*stream)?.flags, flags)
    }
    fn cuStreamGetFlags(stream: usize, flags: &mut u32) { give(flags, device().stream(stream)?.flags) }
    fn cuStreamDestroy_v2(stream: usize) {
        device().streams.remove(&stream).map(drop).ok_or(device::INVALID_HANDLE)
    }
    fn cuStreamGetCtx(stream: usize, context: &mut usize) {
        if is_limited() { Err(NOT_SUPPORTED) } else { give(context, device().stream(stream)?.context) }
    }
    fn cuStreamQuery(stream: usize) { device().query_stream(stream) }
    fn cuStreamSynchronize(stream: usize) { wait_for_stream(device(), stream) }
    fn cuStreamSynchronize_ptsz(stream: usize) { like(cuStreamSynchronize(per_thread(stream))) }
    fn cuStreamSynchronize_v9(_: u64, stream: usize) { like(cuStreamSynchronize(stream)) }
    fn cuStreamWaitEvent(stream: usize, event: usize, _: u32) {
        let mut device = device();
        let serial = device.events.get(&event).ok_or(device::INVALID_HANDLE)?.serial;
        device.submit(stream, Op::Await { event, serial })
    }
    fn cuLaunchHostFunc(stream: usize, function: extern "C" fn(usize), data: usize) {
        waits::call_back(stream, move || function(data))
    }
    fn cuStreamIsCapturing(stream: usize, status: &mut u32) {
        give(status, device().stream(stream)?.capture.map_or(0, |valid| if valid { 1 } else { 2 }))
    }
    fn cuStreamBeginCapture_v2(stream: usize, _: u32) {
        give(&mut device().stream(stream)?.capture, Some(true))
    }
    fn cuStreamEndCapture(stream: usize, graph: &mut usize) {
        let is_valid = device().stream(stream)?.capture.take() == Some(true);
        if is_valid { give(graph, 1) } else { Err(device::CAPTURE_INVALIDATED) }
    }

    // A graph is an event, and launching it records that.
    fn cuGraphLaunch(graph: usize, stream: usize) { device().record(graph, stream) }

    fn cuEventCreate(event: &mut usize, flags: u32) {
        wait_for_staging();
        let (context, mut device) = (current_context()?, device());
        *event = device.new_handle();
        device.events.insert(*event, device::Event { context, flags, ..Default::default() });
        Ok(())
    }
    fn cuEventDestroy_v2(event: usize) {
        wait_for_staging();
        device().events.remove(&event).map(drop).ok_or(device::INVALID_HANDLE)
    }
    fn cuEventRecord(event: usize, stream: usize) {
        wait_for_frees();
        device().record(event, stream)
    }
    fn cuEventRecord_ptsz(event: usize, stream: usize) { device().record(event, per_thread(stream)) }
    fn cuEventQuery(event: usize) {
        device().flush_event(event);
        device().query_event(event)
    }
    fn cuEventSynchronize(event: usize) {
        device().flush_event(event);
        wait_for_event(event)
    }
    fn cuEventElapsedTime(millis: &mut f32, start: usize, end: usize) {
        let device = device();
        let time = |event| device.events.get(&event).and_then(|event| event.time).ok_or(device::NOT_READY);
        give(millis, time(end)?.saturating_sub(time(start)?).as_secs_f32() * 1e3)
    }

    // Not CUDA's: what tests can ask of the stand-in alone.
    fn standin_live_handles(count: &mut u64) { give(count, device().live_handles() as u64) }
    fn standin_waits(all: &mut u64, spun: &mut u64) {
        (*all, *spun) = waits::WAITS.get();
        Ok(())
    }
    fn standin_sleeps(count: &mut u64) { give(count, waits::SLEPT.get()) }
    fn standin_batched(count: &mut u64) { give(count, device().batched() as u64) }
    fn standin_looks(count: &mut u64) { give(count, device().looks) }
    fn standin_blocks(count: &mut u64) { give(count, device().blocks) }
    fn standin_memsets(count: &mut u64) { give(count, device().memsets) }
}
