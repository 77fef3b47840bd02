//! From mysqli's calls and objects to mysqlnd's connections.

use ext_php_rs::types::Zval;
use ext_php_rs::zend::ExecuteData;

use super::library::{self, Conn};
use crate::php::zend::bindings::{
    MY_MYSQL, MY_STMT, MYSQLI_RESOURCE, MYSQLND_RES, ZEND_INTERNAL_FUNCTION, mysqli_object,
};
use crate::php::zend::class::Class;
use crate::php::zend::engine;

pub static LINK: Class = Class::new();
pub static STATEMENT: Class = Class::new();
pub static RESULT: Class = Class::new();

/// The running frame, if that is of an internal function. It lasts until the present hook returns.
pub fn internal_call<'a>() -> Option<&'a ExecuteData> {
    // SAFETY: the running frame and its function are alive.
    unsafe {
        let frame = (*engine::globals()).current_execute_data.as_ref()?;
        (u32::from(frame.func.as_ref()?.type_) == ZEND_INTERNAL_FUNCTION).then_some(frame)
    }
}

/// The same, for one of mysqli's functions or methods.
pub fn mysqli_call<'a>() -> Option<&'a ExecuteData> {
    // SAFETY: the function is an internal one.
    internal_call().filter(|frame| unsafe { (*frame.func).internal_function.module } == library::get().mysqli)
}

/// The same, if it is a call on this connection or on one of its statements or results.
pub fn call_on<'a>(conn: Conn) -> Option<&'a ExecuteData> {
    mysqli_call().filter(|frame| subjects(frame).any(|object| conn_of(object) == Some(conn)))
}

/// A running call's `$this` and first argument, as far as those are objects.
pub fn subjects(frame: &ExecuteData) -> impl Iterator<Item = &Zval> {
    // SAFETY: the frame holds its arguments until it returns.
    let first = unsafe { if frame.This.u2.num_args > 0 { frame.zend_call_arg(0) } else { None } };
    [&frame.This].into_iter().chain(first.map(|first| &*first)).filter(|value| value.is_object())
}

/// What mysqli keeps for an object of this class, unless that is closed.
pub fn resource(value: &Zval, class: &Class) -> Option<*mut MYSQLI_RESOURCE> {
    let object = value.object().filter(|object| value.is_object() && object.instance_of(class.get()))?;
    // SAFETY: all objects of mysqli's classes and their children have this layout.
    unsafe {
        let start = value.value.obj.byte_sub((*object.handlers).offset as usize).cast::<mysqli_object>();
        let resource = (*start).ptr.cast::<MYSQLI_RESOURCE>();
        resource.as_ref().filter(|resource| !resource.ptr.is_null()).map(|_| resource)
    }
}

/// That of a link is alive. Any other is only for comparing.
pub fn conn_of(object: &Zval) -> Option<Conn> {
    // SAFETY: each pointer on the way is null or owned by the one before.
    unsafe {
        if let Some(link) = resource(object, &LINK) {
            return Some((*(*link).ptr.cast::<MY_MYSQL>()).mysql.as_ref()?.data);
        }
        if let Some(statement) = resource(object, &STATEMENT) {
            return Some((*(*statement).ptr.cast::<MY_STMT>()).stmt.as_ref()?.data.as_ref()?.conn);
        }
        resource(object, &RESULT).map(|result| (*(*result).ptr.cast::<MYSQLND_RES>()).conn)
    }
}
