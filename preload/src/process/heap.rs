//! Memory that can be had where the program's allocator must not be called.
//!
//! A yield of the program's may come from within that allocator, or from a signal handler that has interrupted it.
//! There, each block is mapped by itself, which takes no lock in the process. The byte before a block says which it is.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;

thread_local! {
    /// Whether this thread is in our part of a yield of the program's.
    pub static IS_IN_YIELD: Cell<bool> = const { Cell::new(false) };
}

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

/// The block with its mark, and where the block lies in that.
fn marked(layout: Layout) -> Option<(Layout, usize)> {
    Layout::new::<bool>().extend(layout).ok()
}

// SAFETY: a block lies within a zeroed allocation of its marked layout, and goes back to where that came from. No type
// of this library's is aligned to more than a page.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as required of the caller.
        unsafe { self.alloc_zeroed(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some((whole, offset)) = marked(layout) else { return null_mut() };
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the size is not zero, and the mark lies within it.
        unsafe {
            let start = match IS_IN_YIELD.get() {
                true => libc::mmap(null_mut(), whole.size(), access, flags, -1, 0).cast(),
                false => System.alloc_zeroed(whole),
            };
            if start.is_null() || start == libc::MAP_FAILED.cast() {
                return null_mut();
            }
            start.add(offset - 1).write(IS_IN_YIELD.get().into());
            start.add(offset)
        }
    }

    /// One of the allocator's blocks is given up for lost if that cannot be called.
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let Some((whole, offset)) = marked(layout) else { return };
        // SAFETY: the block is one of ours, with this layout.
        unsafe {
            if block.sub(1).read() != 0 {
                libc::munmap(block.sub(offset).cast(), whole.size());
            } else if !IS_IN_YIELD.get() {
                System.dealloc(block.sub(offset), whole);
            }
        }
    }
}
