//! A text and a number in shared words, with one writer who never waits. The first word has a version and a length of
//! 16 bits each, and the number.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::table::{load_bytes, store_bytes};

/// How many bytes these words can hold.
fn room(words: &[AtomicU64]) -> usize {
    ((words.len() - 1) * 8).min(u16::MAX.into())
}

/// Of a long text it keeps the start.
pub fn store(words: &[AtomicU64], text: &[u8], number: u32) {
    let text = &text[..text.len().min(room(words))];
    // The text has no length while it is written.
    let version = (words[0].load(Relaxed) >> 48).wrapping_add(1) << 48;
    words[0].store(version, Relaxed);
    fence(Release);
    store_bytes(&words[1..], text);
    words[0].store(version | (text.len() as u64) << 32 | u64::from(number), Release);
}

/// `None` if it is empty, or its writer stays in the middle of it.
pub fn load(words: &[AtomicU64]) -> Option<(String, u32)> {
    for _ in 0..10 {
        let head = words[0].load(Acquire);
        if head == 0 {
            return None;
        }
        let text = load_bytes(&words[1..], usize::from((head >> 32) as u16));
        fence(Acquire);
        if !text.is_empty() && words[0].load(Relaxed) == head {
            return Some((String::from_utf8_lossy(&text).into(), head as u32));
        }
        std::thread::yield_now();
    }
    None
}

/// A text that does not fit ends in an ellipsis.
pub fn store_line(words: &[AtomicU64], line: &str) {
    if line.len() <= room(words) {
        return store(words, line.as_bytes(), 0);
    }
    let start = &line[..line.floor_char_boundary(room(words) - '…'.len_utf8())];
    store(words, format!("{start}…").as_bytes(), 0);
}

/// Of a long path it keeps the end.
pub fn store_site(words: &[AtomicU64], file: &[u8], line: u32) {
    store(words, &file[file.len().saturating_sub(room(words))..], line);
}

/// As `file:line`.
pub fn load_site(words: &[AtomicU64]) -> Option<String> {
    let (file, line) = load(words)?;
    Some(format!("{file}:{line}"))
}
