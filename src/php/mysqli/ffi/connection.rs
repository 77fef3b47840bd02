//! Our hooks in the methods that all of mysqlnd's connections share. Each leaves an unpooled one to the original.

use std::ffi::{c_char, c_uint};
use std::rc::Rc;
use std::{ptr, slice};

use ext_php_rs::zend::{ExecuteData, ce};
use mysql_common::constants::StatusFlags;

use super::attached::Attached;
use super::library::{self, Conn};
use super::{busy, objects, packets};
use crate::client::Server;
use crate::client::relay::Failure;
use crate::conn::Error;
use crate::php::mysqli::link::{Link, Waiting};
use crate::php::mysqli::login::{self, Login, Refused};
use crate::php::zend::bindings::{
    CONN_QUIT_SENT, CONN_READY, FAIL, MYSQLI_STATUS_INITIALIZED, MYSQLND_CONN_DATA, MYSQLND_CSTRING, PASS,
    enum_func_status, st_mysqlnd_conn_data_methods as Methods,
};
use crate::php::zend::{class, copy_c_string, exception, guarded, string, value};
use crate::php::{errors, ini};
use crate::sql::Charset;
use crate::sys::scope::PerStartup;

const PROTOCOL_VERSION: c_uint = 10;
/// What mysqlnd takes if it does not know the greeting's collation.
const UTF8MB4: c_uint = 45;
const NO_BACKSLASH_ESCAPES: c_uint = StatusFlags::SERVER_STATUS_NO_BACKSLASH_ESCAPES.bits() as c_uint;

static ORIGINAL: PerStartup<Methods> = PerStartup::new();

pub fn hook() {
    // SAFETY: mysqlnd has started, so its table is there, and at start-up no connection uses it.
    unsafe {
        let methods = &mut *(*library::get().tables).connection_data.get.expect("part of mysqlnd")();
        // If modules start a second time, the table may still have our hooks.
        if methods.connect_handshake.is_some_and(|own| own as *const () == connect_handshake as *const ()) {
            return;
        }
        ORIGINAL.set(*methods);
        methods.connect_handshake = Some(connect_handshake);
        methods.change_user = Some(change_user);
        methods.escape_string = Some(escape_string);
        methods.get_thread_id = Some(thread_id);
    }
}

fn original() -> &'static Methods {
    ORIGINAL.get()
}

unsafe extern "C" fn connect_handshake(
    conn: Conn,
    address: *const MYSQLND_CSTRING,
    user: *const MYSQLND_CSTRING,
    password: *const MYSQLND_CSTRING,
    database: *const MYSQLND_CSTRING,
    flags: c_uint,
) -> enum_func_status {
    // SAFETY: mysqlnd passes a connection and four strings. While we wait, no call can free that connection.
    unsafe {
        let vio = (*conn).vio;
        (*(*vio).data).m.close_stream.expect("part of mysqlnd")(vio, (*conn).stats, (*conn).error_info);
        // pdo_mysql connects here too.
        if let Some(call) = objects::mysqli_call()
            && ini::mysqli() != Ok(false)
        {
            let strings = [address, user, password, database].map(|it| bytes((*it).s, (*it).l).to_vec());
            let login = read_login(conn, strings, flags);
            match open(call, conn, login) {
                Some(Ok(Some(link))) => {
                    show_greeting(conn, &link.server());
                    (*conn).thread_id = link.present_id().unwrap_or_default().into();
                    packets::set_methods(conn, true);
                    Attached::attach(conn, link);
                    return PASS;
                }
                Some(Ok(None)) => {}
                Some(Err(Refused::Unfit(why))) => login::report_unfit(why),
                Some(Err(Refused::Failed(error))) => {
                    library::set_error((*conn).error_info, Some(&error));
                    return FAIL;
                }
                None => return FAIL,
            }
        }
        packets::set_methods(conn, false);
        original().connect_handshake.expect("part of mysqlnd")(conn, address, user, password, database, flags)
    }
}

/// Waits for the pool. `None` after a panic.
fn open(call: &ExecuteData, conn: Conn, login: Login) -> Option<Result<Option<Rc<Link>>, Refused>> {
    for resource in objects::subjects(call).filter_map(|object| objects::resource(object, &objects::LINK)) {
        // Before PHP 8.4 a link that connects again counts as connected, and its properties would read what is gone.
        // SAFETY: the call holds the object, which owns this.
        unsafe { (*resource).status = MYSQLI_STATUS_INITIALIZED };
    }
    // A new or closed object does not point to the connection yet.
    let object = call.This.object().filter(|_| call.This.is_object());
    let address = object.map_or(conn.addr(), |object| ptr::from_ref(object).addr());
    busy::during(address, || busy::during(conn.addr(), || Link::open(login))).flatten()
}

/// # Safety
/// `conn` must be alive.
unsafe fn read_login(conn: Conn, [address, user, password, database]: [Vec<u8>; 4], flags: u32) -> Login {
    // SAFETY: a connection has its parts from the start, and their options are null or C strings.
    unsafe {
        let options = &(*(*(*conn).vio).data).options;
        let tls = [
            ("PDO::MYSQL_ATTR_SSL_KEY", options.ssl_key),
            ("PDO::MYSQL_ATTR_SSL_CERT", options.ssl_cert),
            ("PDO::MYSQL_ATTR_SSL_CA", options.ssl_ca),
            ("PDO::MYSQL_ATTR_SSL_CAPATH", options.ssl_capath),
            ("PDO::MYSQL_ATTR_SSL_CIPHER", options.ssl_cipher),
        ];
        Login {
            address,
            user,
            password,
            database,
            flags,
            charset: copy_c_string((*(*conn).options).charset_name),
            connect_timeout: options.timeout_connect,
            read_timeout: options.timeout_read,
            tls: tls.into_iter().filter_map(|(name, value)| Some((name, copy_c_string(value)?))).collect(),
            server_public_key: copy_c_string((*(*(*conn).protocol_frame_codec).data).sha256_server_public_key),
        }
    }
}

/// Sets what mysqlnd's own login would have.
///
/// # Safety
/// `conn` must be alive, and not connected.
unsafe fn show_greeting(conn: Conn, server: &Server) {
    let library = library::get();
    let version = library::c_string(server.greeting_version.as_bytes());
    // SAFETY: mysqlnd frees the version with its own allocator. It has checked the name of the character set.
    unsafe {
        let conn = &mut *conn;
        conn.protocol_version = PROTOCOL_VERSION;
        conn.server_version =
            (*library.allocator).m_pestrdup.expect("part of mysqlnd")(version.as_ptr(), conn.persistent);
        conn.greet_charset = (library.charset_by_number)(server.greeting_collation.into());
        if conn.greet_charset.is_null() {
            conn.greet_charset = (library.charset_by_number)(UTF8MB4);
        }
        let asked = (*conn.options).charset_name;
        conn.charset = if asked.is_null() { conn.greet_charset } else { (library.charset_by_name)(asked) };
        clear_status(conn);
    }
}

/// # Safety
/// `conn` must be alive.
unsafe fn clear_status(conn: Conn) {
    // SAFETY: a connection has its status from the start. The message is null or mysqlnd's, for this request.
    unsafe {
        let status = (*conn).upsert_status;
        (*(*status).m).reset.expect("part of mysqlnd")(status);
        let message = ptr::replace(&raw mut (*conn).last_message, std::mem::zeroed());
        if !message.s.is_null() {
            (*library::get().allocator).m_efree.expect("part of mysqlnd")(message.s.cast());
        }
    }
}

unsafe extern "C" fn change_user(
    conn: Conn,
    user: *const c_char,
    password: *const c_char,
    database: *const c_char,
    is_silent: bool,
    password_length: usize,
) -> enum_func_status {
    // SAFETY: mysqlnd passes a connection, and null or C strings. The call's object keeps that connection alive.
    unsafe {
        let Some(attached) = Attached::of((*conn).vio) else {
            let original = original().change_user.expect("part of mysqlnd");
            return original(conn, user, password, database, is_silent, password_length);
        };
        let charset = (*conn).charset;
        let change = |login: &mut Login| {
            login.user = copy_c_string(user).unwrap_or_default();
            login.password = bytes(password, password_length).into();
            login.database = copy_c_string(database).unwrap_or_default();
            if login.charset.is_some() || charset != (*conn).greet_charset {
                login.charset = copy_c_string((*charset).name);
            }
        };
        let outcome = if (*conn).state.state == CONN_READY {
            attached.wait(|link| link.change_user(change)).unwrap_or_else(|| Err(Error::gone_away()))
        } else {
            // As in mysqlnd, an unread result makes that the end of the link.
            (*conn).state.state = CONN_QUIT_SENT;
            Attached::detach((*conn).vio);
            Err(Error::gone_away())
        };
        library::set_error((*conn).error_info, None);
        if let Err(error) = outcome {
            (*(*conn).upsert_status).affected_rows = u64::MAX;
            library::set_error((*conn).error_info, Some(&error));
            return FAIL;
        }
        clear_status(conn);
        PASS
    }
}

/// mysqlnd goes by the flags of the last reply, which may be a kept one, and by the last `set_charset()`.
unsafe extern "C" fn escape_string(conn: Conn, escaped: *mut c_char, text: *const c_char, length: usize) -> u64 {
    // SAFETY: mysqlnd passes a connection, the text, and room for twice its length and a NUL. No PHP code runs.
    unsafe {
        let original = move || original().escape_string.expect("part of mysqlnd")(conn, escaped, text, length);
        let Some(attached) = Attached::of((*conn).vio).filter(|_| !(*conn).charset.is_null()) else {
            return original();
        };
        let text = bytes(text, length);
        let Ok(Some(escaping)) = guarded(|| attached.link.escaping(text)) else {
            exception::throw(ce::error(), errors::MODE_IN_DOUBT);
            escaped.write(0);
            return 0;
        };
        if Charset::named(&copy_c_string((*(*conn).charset).name).unwrap_or_default()) != escaping.charset {
            let literal = escaping.quote(text, "");
            let inside = &literal[1..literal.len() - 1];
            assert!(inside.len() <= 2 * length, "an escape has two bytes");
            escaped.cast::<u8>().copy_from(inside.as_ptr(), inside.len());
            escaped.add(inside.len()).write(0);
            return inside.len() as u64;
        }
        let flags = &raw mut (*(*conn).upsert_status).server_status;
        let shown = flags.replace(if escaping.backslashes { 0 } else { NO_BACKSLASH_ESCAPES });
        let count = original();
        flags.write(shown);
        count
    }
}

unsafe extern "C" fn thread_id(conn: *const MYSQLND_CONN_DATA) -> u64 {
    let conn = conn.cast_mut();
    // SAFETY: mysqlnd passes a connection. Nothing else holds it while a property is read, so this does.
    unsafe {
        let known = original().get_thread_id.expect("part of mysqlnd")(conn);
        let Some(attached) = Attached::of((*conn).vio).filter(|_| !busy::has(conn.addr())) else { return known };
        // A function like `print_r()` goes on with the object, which another coroutine could free.
        let is_dumped = objects::internal_call().is_some() && objects::call_on(conn).is_none();
        original().get_reference.expect("part of mysqlnd")(conn);
        let outcome = attached.wait(|link| link.pin_id(if is_dumped { Waiting::Blocks } else { Waiting::Suspends }));
        original().free_reference.expect("part of mysqlnd")(conn);
        match outcome {
            Some(Ok(id)) => id.into(),
            // Any id would be another's. A property has no error mode.
            Some(Err(Failure::Error(error))) => {
                let class = class::find("mysqli_sql_exception").expect("part of mysqli");
                let properties = [("code", value(error.code)), ("sqlstate", string(error.state))];
                exception::throw_with(class, error.message, properties);
                0
            }
            Some(Err(Failure::Lost)) | None => known,
        }
    }
}

/// # Safety
/// `start` must be null, or have `length` bytes for as long as the slice is used.
unsafe fn bytes<'a>(start: *const c_char, length: usize) -> &'a [u8] {
    // SAFETY: as the caller has vouched.
    if start.is_null() { &[] } else { unsafe { slice::from_raw_parts(start.cast(), length) } }
}
