//! The table of NVIDIA's OpenCL. Other vendors' drivers are left alone.

use std::ffi::CStr;

pub const LIBRARY: &CStr = c"libnvidia-opencl.so.1";

pub fn is_driver(path: &CStr) -> bool {
    super::is_named(path, b"libnvidia-opencl.so")
}

/// Gives the table to a macro. Each row has a function's place in the dispatch table that every OpenCL object points
/// to, its parameters, and its meaning.
macro_rules! table {
    ($declare:ident) => { $declare! {
        41 clWaitForEvents(count, events) => Call { is_event: true, ..Call::wait(Kind::OpenCl) };
        47 clFinish(queue) => Call::wait(Kind::OpenCl);
        48 clEnqueueReadBuffer(queue, buffer, blocks, offset, bytes, to, count, events, event) => copy(bytes);
        49 clEnqueueWriteBuffer(queue, buffer, blocks, offset, bytes, from, count, events, event) => copy(bytes);
        56 clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, bytes, count, events, event, error) => copy(bytes);
        59 clEnqueueNDRangeKernel(queue, kernel, dimensions, offsets, sizes, groups, count, events, event)
            => launch(kernel, dimensions, sizes);
    }};
}

pub(crate) use table;
