//! PDO holds pointers to a statement's parameters while it converts them, and that can run the user's code.
//! So the methods that free parameters refuse to run meanwhile.

use std::ptr;

use ext_php_rs::types::Zval;
use ext_php_rs::zend::ExecuteData;

use super::super::classes::STATEMENT;
use super::hooks::Original;
use super::stmt;
use crate::php::errors;
use crate::php::zend::{guarded, owned};

const METHODS: [&str; 3] = ["execute", "bindvalue", "bindparam"];
const REFUSAL: &str = "This statement cannot be bound or executed while its parameters are being read";

static ORIGINALS: [Original; 3] = [const { Original::new() }; 3];

pub fn register() {
    for (index, hook) in [enter::<0>, enter::<1>, enter::<2>].into_iter().enumerate() {
        ORIGINALS[index].replace(STATEMENT.get(), METHODS[index], hook);
    }
}

extern "C" fn enter<const METHOD: usize>(frame: &mut ExecuteData, result: &mut Zval) {
    let (this, me) = (owned(&frame.This), ptr::from_ref(frame).addr());
    let binder = stmt::binder(&this);
    if binder.is_some_and(|binder| binder.get().is_some()) {
        let _thrown = guarded(|| errors::failure(REFUSAL));
        return;
    }
    binder.inspect(|binder| binder.set(Some(me)));
    ORIGINALS[METHOD].call(frame, result);
    // `execute()` lets go before it waits, and another coroutine may hold it by now.
    binder.filter(|binder| binder.get() == Some(me)).inspect(|binder| binder.set(None));
}
