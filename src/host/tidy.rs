//! Removes the files of caps that no process uses, once there are many.

use std::collections::BTreeMap;
use std::io;

use crate::sys::shared::Directory;

/// Below this they stay, so that a process which comes back need not make them again.
const MOST_UNUSED: usize = 64;
/// An account's hash, in hexadecimal.
const ACCOUNT_LENGTH: usize = 32;

/// A process that is joining one of them just now finds its files gone, and joins again.
pub(super) fn remove_unused(directory: &Directory) -> io::Result<()> {
    let mut files_by_account = BTreeMap::<_, Vec<_>>::new();
    for name in directory.names()? {
        let account = name.split(['-', '.']).find(|part| part.len() == ACCOUNT_LENGTH);
        if let Some(account) = account.map(String::from) {
            files_by_account.entry(account).or_default().push(name);
        }
    }
    if files_by_account.len() <= MOST_UNUSED {
        return Ok(());
    }
    for files in files_by_account.values() {
        // Each member holds a row of the queue, and a connection on its way holds a permit.
        let with_locks = files.iter().filter(|name| !name.contains('.'));
        let locks = with_locks.map(|name| directory.lock_whole(name)).collect::<Option<Vec<_>>>();
        if let Some(_held) = locks {
            files.iter().for_each(|name| directory.remove(name));
        }
    }
    Ok(())
}
