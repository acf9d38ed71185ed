//! CUDA's table. A wait in a function that is not listed is slept in all the same, but has no key or size to go by.

use std::ffi::CStr;

/// Whether the library at this path is one that spins. Under WSL 2, two have such a name.
pub fn is_driver(path: &CStr) -> bool {
    super::is_named(path, b"libcuda.so")
}

/// The start of a `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
}

/// Gives the table to a macro. Functions with the same parameters and meaning share a row. A parameter that is only
/// passed on is a whole register, whatever its type.
///
/// - `watch` takes the call's meaning.
/// - `query` is a look of the program's own.
/// - `find` hands out functions.
/// - `context`, `event` and `primary` name what the mode `block` changes: flags, or a device's primary context.
macro_rules! table {
    ($declare:ident) => { $declare! {
        cuGetProcAddress(name: usize, place: usize, version: usize, flags: usize) => find(name, place);
        cuGetProcAddress_v2(name: usize, place: usize, version: usize, flags: usize, why: usize) => find(name, place);

        cuStreamSynchronize, cuStreamSynchronize_ptsz(stream: usize) => watch(Call::wait(Kind::Stream));
        cuEventSynchronize(event: usize) => watch(Call::wait(Kind::Event));
        cuCtxSynchronize() => watch(Call::wait(Kind::Context));
        cuCtxSynchronize_v2(context: usize) => watch(Call::wait(Kind::Context));
        cuMemFree_v2, cuMemFreeHost(address: usize) => watch(Call::wait(Kind::Free));
        cuStreamQuery, cuStreamQuery_ptsz, cuEventQuery(handle: usize) => query();

        cuMemcpy, cuMemcpy_ptds, cuMemcpyDtoH_v2, cuMemcpyDtoH_v2_ptds, cuMemcpyHtoD_v2, cuMemcpyHtoD_v2_ptds,
        cuMemcpyDtoD_v2, cuMemcpyDtoD_v2_ptds(to: usize, from: usize, bytes: usize) => watch(Call::copy(Some(bytes)));
        cuMemcpyAsync, cuMemcpyAsync_ptsz, cuMemcpyDtoHAsync_v2, cuMemcpyDtoHAsync_v2_ptsz, cuMemcpyHtoDAsync_v2,
        cuMemcpyHtoDAsync_v2_ptsz, cuMemcpyDtoDAsync_v2, cuMemcpyDtoDAsync_v2_ptsz(
            to: usize, from: usize, bytes: usize, stream: usize
        ) => watch(Call::copy(Some(bytes)));
        cuMemcpy2D_v2, cuMemcpy2D_v2_ptds, cuMemcpy2DUnaligned_v2, cuMemcpy2DUnaligned_v2_ptds, cuMemcpy3D_v2,
        cuMemcpy3D_v2_ptds(copy: usize) => watch(Call::copy(None));
        cuMemcpy2DAsync_v2, cuMemcpy2DAsync_v2_ptsz, cuMemcpy3DAsync_v2, cuMemcpy3DAsync_v2_ptsz(
            copy: usize, stream: usize
        ) => watch(Call::copy(None));

        cuLaunchKernel, cuLaunchKernel_ptsz(
            kernel: usize, x: u32, y: u32, z: u32, block_x: u32, block_y: u32, block_z: u32, shared_bytes: u32,
            stream: usize, arguments: usize, extra: usize
        ) => watch(Call::launch(kernel, [x, y, z]));
        cuLaunchCooperativeKernel, cuLaunchCooperativeKernel_ptsz(
            kernel: usize, x: u32, y: u32, z: u32, block_x: u32, block_y: u32, block_z: u32, shared_bytes: u32,
            stream: usize, arguments: usize
        ) => watch(Call::launch(kernel, [x, y, z]));
        cuLaunchKernelEx, cuLaunchKernelEx_ptsz(
            config: Option<&LaunchConfig>, kernel: usize, arguments: usize, extra: usize
        ) => watch(Call::launch(kernel, config.map_or([0; 3], |config| config.grid)));
        cuGraphLaunch, cuGraphLaunch_ptsz(graph: usize, stream: usize) => watch(Call::launch(graph, [1; 3]));

        cuEventCreate(place: usize, flags: u32) => event(flags);
        cuDevicePrimaryCtxRetain(place: usize, device: i32) => primary(device);
        cuCtxSetFlags(flags: u32) => context(flags);
        cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32) => context(flags);
        cuCtxCreate_v2(place: usize, flags: u32, device: i32) => context(flags);
        cuCtxCreate_v3(place: usize, affinities: usize, count: usize, flags: u32, device: i32) => context(flags);
        cuCtxCreate_v4(place: usize, parameters: usize, flags: u32, device: i32) => context(flags);
    }};
}

pub(crate) use table;
