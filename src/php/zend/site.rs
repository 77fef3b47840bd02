//! Where in the user's code the running call was made.

use ext_php_rs::ffi::zend_op_array;

use super::{bindings, engine};
use crate::pool::Site;

/// How far up the stack the application's own code is looked for.
const MOST_FRAMES: usize = 64;
/// Those that stand between an application and PDO, and need not lie in `vendor/`.
const LIBRARY_NAMESPACES: [&[u8]; 4] =
    [b"Illuminate\\", b"Doctrine\\", b"RustPool\\Laravel\\", b"RustPool\\Doctrine\\"];

/// The innermost line outside libraries, whose own would be the same for all callers. Failing that, the innermost.
pub fn site() -> Site {
    // SAFETY: the frames of the running stack, their functions and the names of those live while this call runs, which
    // only reads. A frame with user code points at one of its own instructions or at the engine's, if at any.
    unsafe {
        let current = (*engine::globals()).current_execute_data.as_ref();
        let frames = std::iter::successors(current, |frame| frame.prev_execute_data.as_ref()).take(MOST_FRAMES);
        let mut lines = frames.filter_map(|frame| {
            let function = frame.func.as_ref().filter(|it| u32::from(it.type_) != bindings::ZEND_INTERNAL_FUNCTION)?;
            let code: &zend_op_array = &function.op_array;
            let class = code.scope.as_ref().and_then(|class| class.name.as_ref()).map_or(&[][..], |it| it.as_bytes());
            Some((code.filename.as_ref()?.as_bytes(), class, frame.opline.as_ref()?.lineno))
        });
        let own = lines.find(|(file, class, line)| *line > 0 && !is_library(file, class));
        let innermost = || {
            let file = bindings::zend_get_executed_filename_ex().as_ref().map_or(&b"[no file]"[..], |it| it.as_bytes());
            (file, bindings::zend_get_executed_lineno())
        };
        let (file, line) = own.map_or_else(innermost, |(file, _, line)| (file, line));
        Site { file: file.into(), line }
    }
}

fn is_library(file: &[u8], class: &[u8]) -> bool {
    LIBRARY_NAMESPACES.iter().any(|namespace| class.starts_with(namespace))
        || file.array_windows().any(|part| part == b"/vendor/")
}
