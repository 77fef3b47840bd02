//! malloc, but for large blocks, which get a mapping of their own with huge pages.
//!
//! With small pages, a large result's page faults cost nearly as much as reading it. Keeping such blocks would leave
//! each worker as large as its largest result, and huge pages in malloc's heap would make that grow.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

use rustix::mm::{Advice, MapFlags, MremapFlags, ProtFlags, madvise, mmap_anonymous, mremap, munmap};

/// glibc reuses blocks up to the largest size that it has seen freed, and a login frees two of this size.
const MOST_FROM_MALLOC: usize = 4 << 20;
/// Every mapping is aligned to this.
const SMALLEST_PAGE: usize = 4096;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: a block's layout alone says whose it is, and the caller gives the same one each time.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        if is_mapped(layout) { map(layout.size()) } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`, and a new mapping is all zeros.
        if is_mapped(layout) { map(layout.size()) } else { unsafe { System.alloc_zeroed(layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that this is a layout, and that `block` has `old`. Null leaves it as it was.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, old.align());
            let remap = |flags| mremap(block.cast(), old.size(), size, flags);
            match (is_mapped(old), is_mapped(new)) {
                (false, false) => System.realloc(block, old, size),
                (true, true) => remap(MremapFlags::MAYMOVE).map_or(null_mut(), |moved| moved.cast()),
                (false, true) => {
                    let moved = map(size);
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, old.size());
                        System.dealloc(block, old);
                    }
                    moved
                }
                (true, false) => {
                    // No caller survives a failure to shrink, so the spare room is given back first.
                    let length = if remap(MremapFlags::empty()).is_ok() { size } else { old.size() };
                    let moved = System.alloc(new);
                    if moved.is_null() {
                        std::process::abort();
                    }
                    moved.copy_from_nonoverlapping(block, size);
                    _ = munmap(block.cast(), length);
                    moved
                }
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from the same one of the two, with this layout.
        unsafe {
            if is_mapped(layout) { _ = munmap(block.cast(), layout.size()) } else { System.dealloc(block, layout) }
        }
    }
}

fn is_mapped(layout: Layout) -> bool {
    layout.size() > MOST_FROM_MALLOC && layout.align() <= SMALLEST_PAGE
}

#[cold]
fn map(size: usize) -> *mut u8 {
    // SAFETY: the mapping is new, and the advice changes no content.
    unsafe {
        mmap_anonymous(null_mut(), size, ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE)
            .inspect(|block| _ = madvise(*block, size, Advice::LinuxHugepage))
            .map_or(null_mut(), |block| block.cast())
    }
}

#[cfg(test)]
mod tests {
    use super::MOST_FROM_MALLOC;

    #[test]
    fn a_block_keeps_its_content_from_size_to_size() {
        let pattern: Vec<u8> = (0..251).cycle().take(3 * MOST_FROM_MALLOC).collect();
        let sizes = [1, MOST_FROM_MALLOC, MOST_FROM_MALLOC + 1, 2 * MOST_FROM_MALLOC + 7, 3 * MOST_FROM_MALLOC];
        for (from, to) in sizes.into_iter().flat_map(|from| sizes.map(|to| (from, to))) {
            let mut block = pattern[..from.min(to)].to_vec();
            for size in [from, to] {
                block.reserve_exact(size - block.len());
                block.shrink_to(size);
                assert_eq!(block.capacity(), size);
            }
            block.extend_from_slice(&pattern[block.len()..to]);
            assert!(block == pattern[..to], "from {from} to {to}");
            assert!(vec![0u8; to].iter().all(|byte| *byte == 0));
        }
    }

    #[test]
    fn a_size_that_cannot_be_had_leaves_the_block_whole() {
        for size in [1, MOST_FROM_MALLOC + 1] {
            let mut block = vec![7u8; size];
            assert!(block.try_reserve_exact(1 << 62).is_err());
            assert!(block.iter().all(|byte| *byte == 7));
        }
    }
}
