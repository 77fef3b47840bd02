//! Gives the pages of an idle connection's buffers back to the kernel.
//!
//! The mysql crate gives each connection two private 4 MiB buffers, and reads its way through all
//! of one before it starts again. Only the allocator can tell where they are.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::seam::Io;

const CRATE_BUFFER_BYTES: usize = mysql_common::constants::DEFAULT_MAX_ALLOWED_PACKET;
/// A multiple of every page size that Linux has.
const PAGE: usize = 64 << 10;

/// The owner and length of each live buffer, by address. A fork waits for the housekeeper, and so for this.
static LIVE: Mutex<BTreeMap<usize, (Buffers, usize)>> = Mutex::new(BTreeMap::new());

#[global_allocator]
static ALLOCATOR: Watchful = Watchful;

/// The buffers that were made under an `Io` with this in its `buffers`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Buffers(u64);

impl Buffers {
    pub fn unique() -> Self {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Self(ISSUED.fetch_add(1, Ordering::Relaxed))
    }

    /// # Safety
    /// Nothing may be using the buffers, or need what is in them: they turn to zeros.
    pub(super) unsafe fn discard_contents(self) {
        for (&address, &(_, length)) in live().iter().filter(|(_, (owner, _))| *owner == self) {
            let (start, end) = (address.next_multiple_of(PAGE), (address + length) / PAGE * PAGE);
            // SAFETY: these pages lie inside an allocation, which the lock keeps alive.
            unsafe { libc::madvise(std::ptr::with_exposed_provenance_mut(start), end - start, libc::MADV_DONTNEED) };
        }
    }
}

fn live() -> MutexGuard<'static, BTreeMap<usize, (Buffers, usize)>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cold]
fn watch(buffer: *mut u8, length: usize, owner: Option<Buffers>) {
    if let Some(owner) = owner.filter(|_| !buffer.is_null() && length >= CRATE_BUFFER_BYTES) {
        live().insert(buffer.expose_provenance(), (owner, length));
    }
}

#[inline]
fn unwatch(buffer: *mut u8, layout: Layout) -> Option<Buffers> {
    (layout.size() >= CRATE_BUFFER_BYTES).then(|| live().remove(&buffer.addr()))?.map(|(owner, _)| owner)
}

struct Watchful;

// SAFETY: the system's allocator does all the work. The map's own allocations are small, so they
// do not come back for its lock.
unsafe impl GlobalAlloc for Watchful {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the arguments are the caller's, here and below.
        let buffer = unsafe { System.alloc(layout) };
        if layout.size() == CRATE_BUFFER_BYTES {
            watch(buffer, layout.size(), Io::current(Io::claim_buffer).flatten());
        }
        buffer
    }

    #[inline]
    unsafe fn dealloc(&self, buffer: *mut u8, layout: Layout) {
        unwatch(buffer, layout);
        // SAFETY: as above.
        unsafe { System.dealloc(buffer, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, buffer: *mut u8, layout: Layout, length: usize) -> *mut u8 {
        let owner = unwatch(buffer, layout);
        // SAFETY: as above.
        let moved = unsafe { System.realloc(buffer, layout, length) };
        if owner.is_some() {
            watch(moved, length, owner);
        }
        moved
    }
}
