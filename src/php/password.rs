//! A Closure as the option `password`.

use std::rc::{Rc, Weak};

use ext_php_rs::zend::ce;

use super::errors;
use super::zend::exception::throw;
use super::zend::{Kept, Php, call, owned};
use crate::client::{BorrowError, Passwords};
use crate::config::{Secret, Value};

/// The closure belongs to the `RustPool` object, which a PDO may outlive. What it throws stays pending.
pub fn source(closure: Weak<Kept>) -> Rc<Passwords> {
    Rc::new(move || {
        let Some(closure) = closure.upgrade().map(|closure| owned(&closure)) else { return Ok(None) };
        call(&closure, &[])
            .and_then(|answer| read(answer.zend_str().map(|text| text.as_bytes())))
            .map(Some)
            .map_err(|_| BorrowError::Cancelled)
    })
}

fn read(answer: Option<&[u8]>) -> Php<Secret> {
    let text =
        answer.ok_or_else(|| throw(ce::type_error(), "the Closure in option \"password\" must return a string"))?;
    let refuse = |allowed| errors::invalid(&format!("the Closure in option \"password\" must return {allowed}"));
    Secret::new(&Value::Text(text.into())).map_err(refuse)
}
