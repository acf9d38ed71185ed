//! Memory, and copies that block by the real driver's rules. Device memory is the host's underneath.
//!
//! A copy that does not block only takes its place in the stream, and moves no bytes.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::Duration;

use crate::device::{Effect, NOT_READY, Op, PER_THREAD, Status, current_context, device};
use crate::export::{give, per_thread};
use crate::waits::{wait_alone, wait_for_stream};

const PAGEABLE: u32 = 0;
const PINNED: u32 = 1;
const DEVICE: u32 = 2;
const MEMORY_TYPE: u32 = 2;

/// The largest upload from pageable memory that is taken without waiting.
const STAGED: usize = 64 << 10;

static ALLOCATIONS: Mutex<Vec<(std::ops::Range<usize>, u32)>> = Mutex::new(Vec::new());

static STAGING: RwLock<()> = RwLock::new(());

/// Waits until no copy of pageable memory is under way, as calls that change a context do.
pub fn wait_for_staging() {
    drop(STAGING.write());
}

fn allocate(bytes: usize, memory_type: u32) -> usize {
    let address = vec![0_u64; bytes.div_ceil(8)].leak().as_mut_ptr() as usize;
    let mut allocations = ALLOCATIONS.lock().unwrap_or_else(PoisonError::into_inner);
    allocations.push((address..address + bytes, memory_type));
    address
}

fn memory_type(address: usize) -> u32 {
    let allocations = ALLOCATIONS.lock().unwrap_or_else(PoisonError::into_inner);
    allocations.iter().find(|it| it.0.contains(&address)).map_or(PAGEABLE, |it| it.1)
}

fn copy(to: usize, from: usize, bytes: usize, stream: usize, blocks: bool) -> Status {
    if bytes == 0 {
        return Ok(());
    }
    let op = |effect| Op::Kernel { run_time: Duration::ZERO, gate: None, effect };
    if !blocks {
        return device().submit(stream, op(Effect::None));
    }
    let _staging = [to, from].map(memory_type).contains(&PAGEABLE).then(|| STAGING.read());
    let mut device = device();
    device
        .query_stream(stream)
        .or_else(|code| if code == NOT_READY { Ok(()) } else { Err(code) })?;
    device.submit(stream, op(Effect::Copy(to, from, bytes)))?;
    wait_for_stream(device, stream)
}

fn make(to: usize, from: usize, bytes: usize, stream: usize) -> Status {
    copy(to, from, bytes, stream, [to, from].map(memory_type) != [DEVICE; 2])
}

fn queue(to: usize, from: usize, bytes: usize, stream: usize) -> Status {
    copy(
        to,
        from,
        bytes,
        stream,
        memory_type(to) == PAGEABLE || (memory_type(from) == PAGEABLE && bytes > STAGED),
    )
}

/// One row of a `CUDA_MEMCPY2D` from the device to the host, given as the structure's words.
fn row(copy: &[usize; 16], how: fn(usize, usize, usize, usize) -> Status, stream: usize) -> Status {
    how(copy[10], copy[4], copy[14], stream)
}

export! {
    fn cuMemHostAlloc(address: &mut usize, bytes: usize, _: u32) { give(address, allocate(bytes, PINNED)) }
    fn cuMemAlloc_v2(address: &mut usize, bytes: usize) {
        device().unsafe_call(current_context()?)?;
        give(address, allocate(bytes, DEVICE))
    }
    // Memory is never given back, but its first byte is spoilt.
    fn cuMemFree_v2(address: Option<&AtomicU8>) {
        wait_alone()?;
        address.inspect(|first| first.store(0xdd, Relaxed));
        Ok(())
    }
    // The pool's memory is never used, so it is only counted.
    fn cuMemAllocAsync(address: &mut usize, bytes: u64, _: usize) {
        let pool = &mut device().pool;
        *pool = (pool.0 + bytes, bytes);
        give(address, 1)
    }
    fn cuMemFreeAsync(_: usize, stream: usize) {
        let mut device = device();
        let effect = Effect::Free(device.pool.1);
        device.submit(stream, Op::Kernel { run_time: Duration::ZERO, gate: None, effect })
    }
    fn cuDeviceGetDefaultMemPool(pool: &mut usize, _: i32) { give(pool, 1) }
    fn cuMemPoolGetAttribute(_: usize, _: u32, reserved: &mut u64) { give(reserved, device().pool.0) }
    fn cuPointerGetAttribute(value: &mut u64, _: u32, address: u64) { give(value, address) }
    fn cuPointerGetAttributes(_: u32, names: &[u32; 2], values: &mut [&mut u32; 2], address: usize) {
        for (&name, value) in names.iter().zip(values) {
            **value = if name == MEMORY_TYPE { memory_type(address) } else { 0 };
        }
        Ok(())
    }

    fn cuMemcpy(to: usize, from: usize, bytes: usize) { make(to, from, bytes, 0) }
    fn cuMemcpy_ptds(to: usize, from: usize, bytes: usize) { make(to, from, bytes, PER_THREAD) }
    fn cuMemcpyDtoH_v2(to: usize, from: usize, bytes: usize) { make(to, from, bytes, 0) }
    fn cuMemcpyDtoH_v2_ptds(to: usize, from: usize, bytes: usize) { make(to, from, bytes, PER_THREAD) }
    fn cuMemcpyHtoD_v2(to: usize, from: usize, bytes: usize) { make(to, from, bytes, 0) }
    fn cuMemcpyHtoD_v2_ptds(to: usize, from: usize, bytes: usize) { make(to, from, bytes, PER_THREAD) }
    fn cuMemcpy2D_v2(copy: &[usize; 16]) { row(copy, make, 0) }
    fn cuMemcpy2D_v2_ptds(copy: &[usize; 16]) { row(copy, make, PER_THREAD) }

    fn cuMemcpyPeer(to: usize, _: usize, from: usize, _: usize, bytes: usize) { copy(to, from, bytes, 0, true) }
    fn cuMemcpyBatchAsync_v2(
        to: &usize, from: &usize, bytes: &usize, _: usize, _: usize, _: usize, _: usize, stream: usize
    ) {
        queue(*to, *from, *bytes, stream)
    }

    fn cuMemcpyAsync(to: usize, from: usize, bytes: usize, stream: usize) { queue(to, from, bytes, stream) }
    fn cuMemcpyAsync_ptsz(to: usize, from: usize, bytes: usize, stream: usize) {
        queue(to, from, bytes, per_thread(stream))
    }
    fn cuMemcpyDtoHAsync_v2(to: usize, from: usize, bytes: usize, stream: usize) {
        queue(to, from, bytes, stream)
    }
    fn cuMemcpyDtoHAsync_v2_ptsz(to: usize, from: usize, bytes: usize, stream: usize) {
        queue(to, from, bytes, per_thread(stream))
    }
    fn cuMemcpy2DAsync_v2(copy: &[usize; 16], stream: usize) { row(copy, queue, stream) }
    fn cuMemcpy2DAsync_v2_ptsz(copy: &[usize; 16], stream: usize) { row(copy, queue, per_thread(stream)) }
}
