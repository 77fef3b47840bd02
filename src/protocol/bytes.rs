//! Received bytes: on the heap while they are few, and otherwise in a mapping of their own with huge pages.
//!
//! With small pages, a large result's page faults cost nearly as much as reading it. Keeping such blocks would leave
//! each worker as large as its largest result, and huge pages in malloc's heap would make that grow.

use std::ops::{Deref, DerefMut, Range};

use mmap_rs::{MmapFlags, MmapMut, MmapOptions};
use once_cell::sync::Lazy;

use super::error::Violation;

const HUGE_PAGE: usize = 2 << 20;
/// The steps of growth on the heap. They are few because each may leave a copy behind, while room that is never
/// touched costs no memory.
const HEAP_CAPACITIES: [usize; 3] = [16 << 10, 256 << 10, HUGE_PAGE];
/// A mapping cannot grow in place, so it starts large.
const FIRST_MAPPING: usize = 64 << 20;

/// A kernel without huge pages refuses the whole request, so it is asked once.
static FLAGS: Lazy<MmapFlags> = Lazy::new(|| {
    let has_huge_pages = map(MmapOptions::page_size(), MmapFlags::TRANSPARENT_HUGE_PAGES).is_ok();
    if has_huge_pages { MmapFlags::TRANSPARENT_HUGE_PAGES } else { MmapFlags::empty() }
});

#[derive(Default)]
pub struct Bytes {
    /// Empty while there is a mapping.
    heap: Vec<u8>,
    /// With the length that is in use.
    mapped: Option<(MmapMut, usize)>,
}

impl Bytes {
    pub fn clear(&mut self) {
        self.heap.clear();
        self.mapped = None;
    }

    pub fn capacity(&self) -> usize {
        self.mapped.as_ref().map_or(self.heap.capacity(), |(mapping, _)| mapping.size())
    }

    /// Gives back the room beyond the content, but may keep up to `capacity` bytes in all.
    pub fn shrink_to(&mut self, capacity: usize) {
        match &mut self.mapped {
            None => self.heap.shrink_to(capacity),
            Some((mapping, length)) if *length <= HEAP_CAPACITIES[1] => {
                self.heap = mapping[..*length].to_vec();
                self.mapped = None;
            }
            // It fails only if no page is spare.
            Some((mapping, length)) => drop(mapping.split_off(length.next_multiple_of(MmapOptions::page_size()))),
        }
    }

    /// Replaces the content with a few bytes.
    pub fn set(&mut self, content: &[u8]) {
        self.clear();
        self.heap.extend_from_slice(content);
    }

    /// Drops all but this part, and gives back the room.
    pub(super) fn keep_only(&mut self, part: Range<usize>) {
        if part.start > 0 {
            self.copy_within(part.clone(), 0);
        }
        match &mut self.mapped {
            None => self.heap.truncate(part.len()),
            Some((_, length)) => *length = part.len(),
        }
        self.shrink_to(0);
    }

    /// Adds bytes of any value, up to this length. On failure the content is as before.
    pub(super) fn grow_to(&mut self, wanted: usize) -> Result<(), Violation> {
        if wanted <= self.len() {
            return Ok(());
        }
        let heap_capacity = HEAP_CAPACITIES.into_iter().find(|capacity| *capacity >= wanted);
        match (&mut self.mapped, heap_capacity) {
            (Some((mapping, length)), _) if wanted <= mapping.size() => *length = wanted,
            (None, Some(capacity)) => {
                self.heap.try_reserve_exact(capacity - self.heap.len())?;
                self.heap.resize(wanted, 0);
            }
            _ => self.move_to_new_mapping(wanted)?,
        }
        Ok(())
    }

    #[cold]
    fn move_to_new_mapping(&mut self, wanted: usize) -> Result<(), Violation> {
        let ample = FIRST_MAPPING.max(wanted.saturating_mul(4));
        // For when addresses are short, as under `ulimit -v`.
        let modest = wanted.saturating_add(wanted / 4);
        let mut new = map(ample, *FLAGS).or_else(|_| map(modest, *FLAGS))?;
        new[..self.heap.len()].copy_from_slice(&self.heap);
        if let Some((mut old, length)) = self.mapped.take() {
            // Piece by piece from the end, so that the content is never in memory twice.
            for start in (0..length).step_by(HUGE_PAGE).rev() {
                let piece = start..length.min(start + HUGE_PAGE);
                new[piece.clone()].copy_from_slice(&old[piece]);
                if start > 0 {
                    drop(old.split_off(start));
                }
            }
        }
        self.heap = Vec::new();
        self.mapped = Some((new, wanted));
        Ok(())
    }
}

fn map(size: usize, flags: MmapFlags) -> Result<MmapMut, Violation> {
    // The kernel aligns a mapping for huge pages if its size is a multiple of theirs.
    let size = size.checked_next_multiple_of(HUGE_PAGE).ok_or(Violation::OutOfMemory)?;
    let mapping = MmapOptions::new(size).and_then(|options| options.with_flags(flags).map_mut());
    mapping.map_err(|_| Violation::OutOfMemory)
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match &self.mapped {
            None => &self.heap,
            Some((mapping, length)) => &mapping[..*length],
        }
    }
}

impl DerefMut for Bytes {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.mapped {
            None => &mut self.heap,
            Some((mapping, length)) => &mut mapping[..*length],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_content_stays_from_size_to_size_and_spare_room_goes() {
        let sizes = [100, HUGE_PAGE, HUGE_PAGE + 1, 3 * HUGE_PAGE + 7, FIRST_MAPPING + 1];
        let pattern = Vec::from_iter(0..251).repeat(FIRST_MAPPING / 250);
        for kept in sizes.map(|size| 3..size) {
            let mut bytes = Bytes::default();
            for size in sizes {
                let before = bytes.len();
                bytes.grow_to(size).unwrap();
                bytes[before..].copy_from_slice(&pattern[before..size]);
            }
            bytes.keep_only(kept.clone());
            assert!(bytes.capacity() < kept.len() + MmapOptions::page_size());
            bytes.grow_to(kept.len() + HUGE_PAGE).unwrap();
            assert!(bytes[..kept.len()] == pattern[kept.clone()], "{kept:?}");
        }
    }

    #[test]
    fn a_size_that_cannot_be_had_leaves_the_content_whole() {
        for size in [1, HUGE_PAGE + 1] {
            let mut bytes = Bytes::default();
            bytes.grow_to(size).unwrap();
            bytes.fill(7);
            assert_eq!(bytes.grow_to(1 << 60), Err(Violation::OutOfMemory));
            assert!(*bytes == *vec![7; size]);
        }
    }
}
