//! The class `RustPool\Semaphore`.

use std::time::Duration;

use ext_php_rs::args::Arg;
use ext_php_rs::builders::FunctionBuilder;
use ext_php_rs::flags::{DataType, MethodFlags};
use ext_php_rs::types::Zval;
use ext_php_rs::zend::ce;

use super::coroutine::Caller;
use super::errors;
use super::zend::exception::throw;
use super::zend::{Arguments, Php, call, class, handler};
use crate::pool::Semaphore;
use crate::sys::wait::Interrupted;

pub fn register() {
    let timeout = Arg::new("timeout", DataType::Double).allow_null();
    let methods = [
        FunctionBuilder::constructor(handler!(construct)).arg(Arg::new("permits", DataType::Long)),
        FunctionBuilder::new("acquire", handler!(acquire)).not_required().arg(timeout).returns(
            DataType::Void,
            false,
            false,
        ),
        FunctionBuilder::new("release", handler!(release)).returns(DataType::Void, false, false),
        FunctionBuilder::new("with", handler!(with)).arg(Arg::new("work", DataType::Callable)).returns(
            DataType::Mixed,
            false,
            false,
        ),
    ];
    class::give_state(class::register("RustPool\\Semaphore", |class| {
        methods.into_iter().fold(class, |class, method| class.method(method, MethodFlags::Public))
    }));
}

fn construct(arguments: &Arguments) -> Php<Zval> {
    class::construct(arguments.this(), || match arguments.int(0)?.unwrap_or_default() {
        permits @ 1.. => Ok(Semaphore::new(permits as usize)),
        permits => Err(errors::invalid(&format!("$permits must be 1 or more, not {permits}"))),
    })
}

fn take_permit(semaphore: &Semaphore, timeout: Option<Duration>) -> Php<()> {
    semaphore.acquire(&Caller::current()?, timeout).map_err(|why| match why {
        Interrupted::TimedOut if timeout.is_none() => errors::timeout(
            "RustPool\\Semaphore: no permit is free, and nothing could release one while this call blocks",
        ),
        Interrupted::TimedOut => errors::timeout(&format!(
            "RustPool\\Semaphore: no permit within {} s",
            timeout.unwrap_or_default().as_secs_f64()
        )),
        Interrupted::Cancelled => {
            errors::failure("RustPool\\Semaphore: the coroutine was cancelled while it waited for a permit")
        }
    })
}

fn acquire(arguments: &Arguments) -> Php<Zval> {
    let timeout = arguments.float_or_null(0)?.map_or(Ok(None), errors::timeout_argument)?;
    take_permit(class::state(arguments.this())?, timeout).map(|()| Zval::new())
}

fn release(arguments: &Arguments) -> Php<Zval> {
    let released = class::state::<Semaphore>(arguments.this())?.release();
    released
        .then(Zval::new)
        .ok_or_else(|| throw(ce::error(), "RustPool\\Semaphore::release() was called with no permit out"))
}

fn with(arguments: &Arguments) -> Php<Zval> {
    let (work, semaphore) = (arguments.callable(0)?, class::state(arguments.this())?);
    take_permit(semaphore, None)?;
    let outcome = call(&work, &[]);
    semaphore.release();
    outcome
}
