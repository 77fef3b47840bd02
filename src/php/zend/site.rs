//! Where in the user's code the running call was made.

use std::rc::Rc;

use super::{bindings, engine, request};
use crate::client::{Site, Source};
use crate::sys::scope::{PerThread, Visit};

/// How far up the stack the application's own code is looked for.
const MOST_FRAMES: usize = 64;
const LIBRARY_PATHS: [&str; 9] = [
    // Composer's, Debian's, and our adapters in a checkout.
    "/vendor/",
    "/usr/share/php/",
    "/integrations/src/Laravel/",
    "/integrations/src/Doctrine/",
    // The database layers of WordPress from and before 6.1, MediaWiki, Drupal and Kanboard.
    "/wp-includes/class-wpdb.php",
    "/wp-includes/wp-db.php",
    "/includes/libs/rdbms/",
    "/core/lib/Drupal/Core/Database/",
    "/libs/picodb/",
];

thread_local! {
    /// The application's file that was found last, which is most often the next one too.
    static LAST_FILE: PerThread<Rc<[u8]>> = const { PerThread::new() };
}

/// For a borrowing in the present request.
pub fn source(taken_at: Site) -> Source {
    Source { request: request::name(), site: taken_at, locate: site }
}

/// The innermost line outside libraries, whose own would be the same for all callers. Failing that, the innermost.
pub fn site() -> Site {
    // SAFETY: the frames of the running stack, their functions and the names of those live while this call runs, which
    // only reads. A frame with user code points at one of its own instructions or at the engine's, if at any.
    unsafe {
        let current = (*engine::globals()).current_execute_data.as_ref();
        let frames = std::iter::successors(current, |frame| frame.prev_execute_data.as_ref()).take(MOST_FRAMES);
        let mut lines = frames.filter_map(|frame| {
            let function = frame.func.as_ref().filter(|it| u32::from(it.type_) != bindings::ZEND_INTERNAL_FUNCTION)?;
            Some((function.op_array.filename.as_ref()?.as_bytes(), frame.opline.as_ref()?.lineno))
        });
        let own = lines.find_map(|(file, line)| Some(Site { file: own_file(file).filter(|_| line > 0)?, line }));
        own.unwrap_or_else(|| {
            let file = bindings::zend_get_executed_filename_ex().as_ref().map_or(&b"[no file]"[..], |it| it.as_bytes());
            Site { file: file.into(), line: bindings::zend_get_executed_lineno() }
        })
    }
}

/// `None` for a library's.
fn own_file(file: &[u8]) -> Option<Rc<[u8]>> {
    let is_library = || str::from_utf8(file).is_ok_and(|file| LIBRARY_PATHS.iter().any(|it| file.contains(it)));
    LAST_FILE.visit(|last| {
        if **last != *file {
            *last = (!is_library()).then(|| file.into())?;
        }
        Some(last.clone())
    })
}
