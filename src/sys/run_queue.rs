//! How long this thread has been ready to run while others had the CPU.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::fork::{Private, Process};
use super::scope::{PerThread, Visit};

/// A reading is a system call, so it serves for this many microseconds.
const MAX_AGE: u64 = 2000;

struct Reading {
    /// `None` if the kernel does not tell.
    file: Option<Private<File>>,
    process: Process,
    at: u64,
    micros: u64,
}

thread_local! {
    static LAST: PerThread<Option<Reading>> = const { PerThread::new() };
}

/// In microseconds since the thread began, or always zero. `now` is by `clock()`.
pub fn time_waited(now: u64) -> u64 {
    LAST.visit(|last| {
        last.take_if(|reading| !reading.process.is_current());
        let reading = last.get_or_insert_with(|| {
            let file = File::open("/proc/thread-self/schedstat").ok().map(Private::new);
            Reading { file, process: Process::current(), at: 0, micros: 0 }
        });
        if now.abs_diff(reading.at) > MAX_AGE {
            reading.at = now;
            reading.micros = reading.file.as_deref().and_then(read).unwrap_or(reading.micros);
        }
        reading.micros
    })
}

/// The file has nanoseconds on a CPU, nanoseconds of waiting for one, and a count.
fn read(file: &File) -> Option<u64> {
    let mut bytes = [0; 64];
    let length = file.read_at(&mut bytes, 0).ok()?;
    let nanos: u64 = btoi::btou(bytes[..length].split(|byte| *byte == b' ').nth(1)?).ok()?;
    Some(nanos / 1000)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn it_is_the_second_number() {
        let mut file = tempfile::tempfile().unwrap();
        assert_eq!(read(&file), None);
        file.write_all(b"81000000 4500999 17\n").unwrap();
        assert_eq!(read(&file), Some(4500));
    }
}
