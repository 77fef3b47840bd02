//! A file mapped as atomic words.
//!
//! To touch a mapping whose file has been truncated is a SIGBUS. A handler then puts private memory in its place,
//! which reads as zeros, and the mapping's owner finds it lost.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Once, OnceLock};

use rustix::mm::{self, MapFlags, ProtFlags};

const ACCESS: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);
/// Four for each of the most pools that a process can have, and as many again.
const MOST_MAPPINGS: usize = 8192;

/// What the handler knows of a mapping. It is free while its start is zero, and counts while its length is not.
struct Mapping {
    start: AtomicUsize,
    length: AtomicUsize,
    is_lost: AtomicBool,
}

static MAPPINGS: [Mapping; MOST_MAPPINGS] =
    [const { Mapping { start: AtomicUsize::new(0), length: AtomicUsize::new(0), is_lost: AtomicBool::new(false) } };
        MOST_MAPPINGS];
static FORMER_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

pub struct Words {
    words: NonNull<[AtomicU64]>,
    mapping: Option<&'static Mapping>,
}

// SAFETY: the mapping belongs to the process, so any thread may use it or unmap it.
unsafe impl Send for Words {}
// SAFETY: the mapping is only ever seen as atomics.
unsafe impl Sync for Words {}

impl Words {
    pub(super) fn map(file: &File, count: usize) -> io::Result<Self> {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(install_handler);
        let length = count * size_of::<u64>();
        // SAFETY: a new mapping at an address that the kernel picks.
        let start = unsafe { mm::mmap(ptr::null_mut(), length, ACCESS, MapFlags::SHARED, file, 0) }?;
        let first = NonNull::new(start.cast()).ok_or(io::ErrorKind::AddrNotAvailable)?;
        let mapping = MAPPINGS.iter().find(|it| it.start.compare_exchange(0, start.addr(), SeqCst, SeqCst).is_ok());
        let words = Self { words: NonNull::slice_from_raw_parts(first, count), mapping };
        let mapping = mapping.ok_or_else(|| io::Error::other("this process has mapped too many files"))?;
        mapping.is_lost.store(false, SeqCst);
        mapping.length.store(length, SeqCst);
        Ok(words)
    }

    /// Gives this word a random value unless it has one. If it changes, the file has been emptied.
    pub fn stamp(&self, word: usize) -> io::Result<u64> {
        let mut bytes = [0; 8];
        rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
        let _the_first_one_stays = self[word].compare_exchange(0, u64::from_ne_bytes(bytes) | 1, SeqCst, SeqCst);
        Ok(self[word].load(SeqCst))
    }

    /// False once the file has been emptied, after `stamp` has given this value.
    pub fn has_stamp(&self, word: usize, stamp: u64) -> bool {
        self[word].load(SeqCst) == stamp && !self.is_lost()
    }

    /// Whether other processes no longer see it.
    pub fn is_lost(&self) -> bool {
        self.mapping.is_some_and(|mapping| mapping.is_lost.load(SeqCst))
    }
}

impl std::ops::Deref for Words {
    type Target = [AtomicU64];

    fn deref(&self) -> &[AtomicU64] {
        // SAFETY: mapped until drop, page aligned, and any bits are a valid atomic.
        unsafe { self.words.as_ref() }
    }
}

impl Drop for Words {
    fn drop(&mut self) {
        if let Some(mapping) = self.mapping {
            mapping.length.store(0, SeqCst);
            mapping.start.store(0, SeqCst);
        }
        // SAFETY: the mapping is ours, and no borrow of it outlives `self`.
        let _only_fails_for_a_bad_range =
            unsafe { mm::munmap(self.words.as_ptr().cast(), self.words.len() * size_of::<u64>()) };
    }
}

fn install_handler() {
    // SAFETY: zeros are a valid `sigaction`, both outlive the calls, and the library is never unloaded.
    unsafe {
        let mut action: libc::sigaction = MaybeUninit::zeroed().assume_init();
        libc::sigaction(libc::SIGBUS, ptr::null(), &mut action);
        FORMER_ACTION.get_or_init(|| action);
        action.sa_sigaction = on_sigbus as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        libc::sigaction(libc::SIGBUS, &action, ptr::null_mut());
    }
}

extern "C" fn on_sigbus(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, which has an address if a fault has raised the signal.
    let fault = unsafe { ((*info).si_code > 0).then(|| (*info).si_addr().addr()) };
    if fault.is_some_and(replace_mapping_at) {
        return;
    }
    let Some(former) = FORMER_ACTION.get() else { return };
    // SAFETY: the former handler is called in the way that its flags ask for. The other calls are safe in a handler.
    unsafe {
        if former.sa_flags & libc::SA_RESETHAND != 0 {
            libc::signal(signal, libc::SIG_DFL);
        }
        match former.sa_sigaction {
            libc::SIG_IGN if fault.is_none() => {}
            // The process ends as this handler returns.
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            handler if former.sa_flags & libc::SA_SIGINFO != 0 => std::mem::transmute::<
                usize,
                extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void),
            >(handler)(signal, info, context),
            handler => std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

/// False if the address is in none of ours.
fn replace_mapping_at(address: usize) -> bool {
    for mapping in &MAPPINGS {
        let start = mapping.start.load(SeqCst);
        let length = mapping.length.load(SeqCst);
        // The start again, as another thread may have given the entry to another mapping in between.
        if (start..start + length).contains(&address) && mapping.start.load(SeqCst) == start {
            mapping.is_lost.store(true, SeqCst);
            let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
            // SAFETY: the faulting thread has borrowed this mapping, so it is still ours. It holds atomics alone.
            return unsafe { mm::mmap_anonymous(ptr::without_provenance_mut(start), length, ACCESS, flags) }.is_ok();
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::fork::holds_in_child;

    #[test]
    fn a_truncated_file_reads_as_zeros_and_is_lost() {
        let files = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let [cut, whole] = files.each_ref().map(|file| {
            file.set_len(1 << 16).unwrap();
            let words = Words::map(file, 1 << 13).unwrap();
            words[5000].store(7, SeqCst);
            words
        });
        files[0].set_len(0).unwrap();
        assert_eq!((cut[5000].fetch_add(1, SeqCst), cut[5000].load(SeqCst), cut.is_lost()), (0, 1, true));
        assert_eq!((whole[5000].load(SeqCst), whole.is_lost()), (7, false));
    }

    #[test]
    fn a_fault_in_another_mapping_still_ends_the_process() {
        let file = tempfile::tempfile().unwrap();
        let words = Words::map(&file, 1).unwrap();
        words.mapping.unwrap().length.store(0, SeqCst);
        assert!(!holds_in_child(|| words[0].load(SeqCst) == 0));
    }
}
