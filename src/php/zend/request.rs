//! What the present request is called.

use std::rc::Rc;

use ext_php_rs::ffi;

use super::{Local, Visit, copy_c_string};

/// Of a longer name, only this much is shown.
const MOST_BYTES: usize = 200;

thread_local! {
    static NAME: Local<Option<Rc<[u8]>>> = const { Local::new(None) };
}

/// The method and the path without its query, or else the script.
pub fn name() -> Rc<[u8]> {
    NAME.visit(|name| name.get_or_insert_with(read_name).clone())
}

pub fn forget_name() {
    NAME.visit(Option::take);
}

fn read_name() -> Rc<[u8]> {
    const URI: &std::ffi::CStr = c"REQUEST_URI";
    // SAFETY: on PHP's thread and in a request, the SAPI's texts are null or C strings, and are copied at once.
    let (method, uri, script) = unsafe {
        let info = &(*ffi::ext_php_rs_sapi_globals()).request_info;
        let method = copy_c_string(info.request_method);
        // Under FPM, the engine's own `request_uri` is the script that the path was rewritten to.
        let getenv = (*ffi::ext_php_rs_sapi_module()).getenv.filter(|_| method.is_some());
        let uri = getenv.and_then(|getenv| copy_c_string(getenv(URI.as_ptr(), URI.count_bytes())));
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
