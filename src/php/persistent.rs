//! `PDO::ATTR_PERSISTENT` under the takeover: handles with one key share a session, as in pdo_mysql.
//! It lasts to the end of the request. In a coroutine it is that one's own, and lasts while a handle does.

use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use ext_php_rs::types::Zval;
use ext_php_rs::zend::ExecuteData;

use super::coroutine;
use super::pdo::hooks::Original;
use super::pdo::{PDO, Pdo, Shared, attributes};
use super::zend::{Arguments, Kept, Php, owned, value};
use crate::config::Value;
use crate::sys::scope::{PerRequest, Visit};

/// The coroutine; and the DSN, the user, the password, and the name that the attribute may give.
type Name = (Option<coroutine::Id>, [Vec<u8>; 4]);

pub struct Key {
    name: Name,
    coroutine: Option<Kept>,
}

struct Session {
    shared: Weak<Shared>,
    _coroutine: Option<Kept>,
    _until_request_ends: Option<Rc<Shared>>,
}

thread_local! {
    static SESSIONS: PerRequest<BTreeMap<Name, Session>> = const { PerRequest::new() };
}

static GET_ATTRIBUTE: Original = Original::new();
static SET_ATTRIBUTE: Original = Original::new();

pub fn register() {
    extern "C" fn on_get(frame: &mut ExecuteData, result: &mut Zval) {
        GET_ATTRIBUTE.run(frame, result, |arguments| Ok(read_back(arguments)));
    }
    extern "C" fn on_set(frame: &mut ExecuteData, result: &mut Zval) {
        let this = owned(&frame.This);
        SET_ATTRIBUTE.call(frame, result);
        Pdo::of(&this).inspect(|pdo| pdo.spread_attributes());
    }
    GET_ATTRIBUTE.replace(PDO.get(), "getattribute", on_get);
    SET_ATTRIBUTE.replace(PDO.get(), "setattribute", on_set);
}

/// PDO's own flag would have it free the object's memory in the wrong way.
fn read_back(arguments: &Arguments) -> Option<Zval> {
    let is_asked =
        Pdo::of(arguments.this())?.is_shared() && attributes::name(arguments.raw(0)?.long()?) == "PDO::ATTR_PERSISTENT";
    is_asked.then(|| value(true))
}

impl Key {
    /// `None` if the attribute's value does not ask for persistence.
    pub fn new([dsn, user, password]: [&[u8]; 3], attribute: &Value) -> Php<Option<Self>> {
        let is_number =
            |text: &[u8]| str::from_utf8(text).is_ok_and(|text| text.trim().parse::<f64>().is_ok_and(f64::is_finite));
        let name = match attribute {
            Value::Text(name) if !name.is_empty() && !is_number(name) => name,
            _ if attribute.integer() != 0 => &b""[..],
            _ => return Ok(None),
        };
        let (id, coroutine) = coroutine::id()?.unzip();
        Ok(Some(Self { name: (id, [dsn, user, password, name].map(Vec::from)), coroutine }))
    }

    /// Its session, if that still answers.
    pub fn find(&self) -> Php<Option<Rc<Shared>>> {
        let Some(shared) = SESSIONS.visit(|sessions| sessions.get(&self.name)?.shared.upgrade()) else {
            return Ok(None);
        };
        Ok(shared.handle.is_alive()?.then_some(shared))
    }

    pub fn keep(self, shared: &Rc<Shared>) {
        let _until_request_ends = self.coroutine.is_none().then(|| shared.clone());
        let session = Session { shared: Rc::downgrade(shared), _coroutine: self.coroutine, _until_request_ends };
        forget_ended();
        SESSIONS.visit(|sessions| sessions.insert(self.name, session));
    }
}

pub fn forget_ended() {
    SESSIONS.visit(|sessions| sessions.retain(|_, session| session.shared.strong_count() > 0));
}
