//! Stands in front of each of mysqli's functions and methods: it keeps a waiting link's objects from being freed, and
//! a pooled `p:` link from being cached.

use std::collections::HashMap;

use ext_php_rs::ffi::zend_function;
use ext_php_rs::types::Zval;
use ext_php_rs::zend::{ExecuteData, ce};
use foldhash::fast::RandomState;

use super::attached::Attached;
use super::busy;
use super::library;
use super::objects::{self, LINK, RESULT, STATEMENT, conn_of};
use crate::php::zend::bindings::{MY_MYSQL, MYSQLI_STATUS_VALID};
use crate::php::zend::{class, directives, entries, exception, owned};
use crate::sys::scope::PerStartup;

const IN_USE: &str = "RustPool: this mysqli link is in use by another coroutine; each needs its own";
const CONNECTS: [&[u8]; 5] = [b"mysqli_connect", b"mysqli_real_connect", b"__construct", b"connect", b"real_connect"];
/// mysqlnd reads their text after the wait, when `ini_set()` may have replaced it.
const DEFAULTS: [&str; 4] =
    ["mysqli.default_host", "mysqli.default_user", "mysqli.default_pw", "mysqli.default_socket"];

type Handler = unsafe extern "C" fn(*mut ExecuteData, *mut Zval);

struct Original {
    handler: Handler,
    may_connect: bool,
}

static ORIGINALS: PerStartup<HashMap<(usize, u64), Original, RandomState>> = PerStartup::new();

pub fn wrap() {
    let mut tables = vec![class::function_table()];
    for (class, name) in [(&LINK, "mysqli"), (&STATEMENT, "mysqli_stmt"), (&RESULT, "mysqli_result")] {
        class.set(class::find(name));
        // A child has its own copy of an inherited method.
        tables.extend(class::descendants(class.get()).into_iter().map(|class| &class.function_table));
    }
    let mut originals = HashMap::default();
    for (_, entry) in tables.into_iter().flat_map(entries) {
        // SAFETY: at start-up these tables point to internal functions, which have names, and which nothing runs.
        unsafe {
            let function = entry.value.func;
            if (*function).internal_function.module != library::get().mysqli {
                continue;
            }
            let Some(handler) = (*function).internal_function.handler else { continue };
            let may_connect = CONNECTS.contains(&(*(*function).common.function_name).as_bytes());
            originals.insert(key(function), Original { handler, may_connect });
            (*function).internal_function.handler = Some(enter);
        }
    }
    ORIGINALS.set(originals);
}

/// The same for all copies of a function, as in a closure or a child class.
///
/// # Safety
/// It must be one of mysqli's.
unsafe fn key(function: *const zend_function) -> (usize, u64) {
    // SAFETY: its name is interned, and so has its hash.
    unsafe { ((*function).common.scope.addr(), (*(*function).common.function_name).h) }
}

unsafe extern "C" fn enter(frame: *mut ExecuteData, result: *mut Zval) {
    // SAFETY: the engine passes the frame of one of mysqli's functions, and the original is called as it would be.
    unsafe {
        let Some(original) = ORIGINALS.get().get(&key((*frame).func)) else {
            exception::throw(ce::error(), "RustPool does not know this function of mysqli");
            return;
        };
        if busy::has_any() && objects::subjects(&*frame).any(is_busy) {
            exception::throw(ce::error(), IN_USE);
            return;
        }
        // Called as a callback, a method has no hold on $this, and other code could end the last one during a wait.
        let this = (*frame).This.is_object().then(|| owned(&(*frame).This));
        if original.may_connect {
            let _defaults = DEFAULTS.map(directives::hold);
            (original.handler)(frame, result);
            objects::subjects(&*frame).chain([&*result]).for_each(after_connect);
        } else {
            (original.handler)(frame, result);
        }
        drop(this);
        if let Some(thrown) = busy::take_interruption() {
            exception::replace(thrown);
        }
    }
}

fn is_busy(object: &Zval) -> bool {
    let own = object.object().map(|object| std::ptr::from_ref(object).addr());
    own.into_iter().chain(conn_of(object).map(|conn| conn.addr())).any(busy::has)
}

fn after_connect(object: &Zval) {
    let Some((resource, conn)) = objects::resource(object, &LINK).zip(conn_of(object)) else { return };
    // SAFETY: the object owns the link, and that its connection.
    unsafe {
        let Some(attached) = Attached::of((*conn).vio) else { return };
        // After an init command has failed, mysqlnd keeps its stream until the object goes.
        if (*resource).status != MYSQLI_STATUS_VALID {
            return Attached::detach((*conn).vio);
        }
        // mysqli would keep a `p:` link open after its close, and give it to a later connect with all of its options.
        if std::mem::take(&mut (*(*resource).ptr.cast::<MY_MYSQL>()).persistent) {
            attached.is_counted_as_persistent.set(true);
        }
    }
}
