//! What the present request is called.

use std::rc::Rc;

use ext_php_rs::ffi;

use super::{copy_c_string, engine};
use crate::sys::scope::{PerRequest, Visit};

/// Of a longer name, only this much is shown.
const MOST_BYTES: usize = 200;

thread_local! {
    static NAME: PerRequest<Option<Rc<[u8]>>> = const { PerRequest::new() };
}

/// The method and the path without its query, or else the script.
pub fn name() -> Rc<[u8]> {
    // A worker's loop serves many paths in what is one request to a module.
    if engine::is_threaded_server() {
        return read_name();
    }
    NAME.visit(|name| name.get_or_insert_with(read_name).clone())
}

fn read_name() -> Rc<[u8]> {
    // SAFETY: in a request, the SAPI's texts are null or C strings, and are copied at once.
    let (method, uri, script) = unsafe {
        let info = &(*ffi::ext_php_rs_sapi_globals()).request_info;
        let method = copy_c_string(info.request_method);
        // Under FPM, the engine's own `request_uri` is the script that the path was rewritten to.
        let uri = method.as_ref().and_then(|_| engine::server_variable(c"REQUEST_URI"));
        (method, uri.or_else(|| copy_c_string(info.request_uri)), copy_c_string(info.path_translated))
    };
    let (Some(mut name), Some(uri)) = (method, uri) else {
        let script = script.filter(|script| !script.is_empty()).unwrap_or_else(|| b"[no file]".into());
        return script[script.len().saturating_sub(MOST_BYTES)..].into();
    };
    name.push(b' ');
    name.extend(uri.iter().take_while(|byte| !b"?#".contains(byte)));
    name.truncate(MOST_BYTES);
    name.into()
}
