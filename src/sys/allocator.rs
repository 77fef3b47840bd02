//! The system's allocator, with huge pages for large blocks.
//!
//! malloc maps a large block anew each time, and its page faults then cost as much as reading the rows into it. Keeping
//! the block instead would leave every worker as large as its largest result.

use std::alloc::{GlobalAlloc, Layout, System};

use rustix::mm::{Advice, madvise};
use rustix::param::page_size;

/// Several huge pages, so that the last one's waste is small.
const LARGE: usize = 8 << 20;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every block comes from `System` and goes back to it unchanged.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        advise(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`.
        advise(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}

fn advise(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE && !block.is_null() {
        // From the start of the first page: advice for a part would split the mapping, which could then not be moved.
        let offset = block.addr() % page_size();
        // SAFETY: each of the pages holds a part of the block, and this advice changes no content.
        let _only_advice = unsafe { madvise(block.wrapping_sub(offset).cast(), offset + size, Advice::LinuxHugepage) };
    }
    block
}
