//! Threads: telling them apart, and starting ours. Those block every signal, or PHP's handlers would run on them.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::panic::{self, UnwindSafe};
use std::ptr;
use std::sync::Once;

/// Tells the living threads apart. Unlike that of `std`, it can be had at no cost and until a thread's very end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadId(libc::pthread_t);

impl ThreadId {
    pub fn current() -> Self {
        // SAFETY: it has no preconditions.
        Self(unsafe { libc::pthread_self() })
    }
}

struct Restore(libc::sigset_t);

impl Drop for Restore {
    fn drop(&mut self) {
        // SAFETY: the set was filled in by `pthread_sigmask`.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// Threads started inside `spawn` are born with all signals blocked, but for the one that `Words` has to handle.
pub fn without_signals<R>(spawn: impl FnOnce() -> R) -> R {
    let (mut all, mut before) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
    // SAFETY: both sets are ours and zeroed, which is a valid empty set.
    let _restore = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::sigdelset(all.as_mut_ptr(), libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        Restore(before.assume_init())
    };
    spawn()
}

/// For a crate that reports an ordinary failure by a panic. `None` after one, whose text is not printed.
pub fn catch_quietly<R>(work: impl FnOnce() -> R + UnwindSafe) -> Option<R> {
    thread_local! {
        static IS_QUIET: Cell<bool> = const { Cell::new(false) };
    }
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_QUIET.get() {
                print(info);
            }
        }));
    });
    let was_quiet = IS_QUIET.replace(true);
    let outcome = panic::catch_unwind(work);
    IS_QUIET.set(was_quiet);
    outcome.ok()
}
