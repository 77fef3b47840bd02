//! `RustPool\Scheduler`, the one that is set, and `RustPool\RevoltScheduler`.

use ext_php_rs::args::Arg;
use ext_php_rs::builders::{ClassBuilder, FunctionBuilder};
use ext_php_rs::flags::{ClassFlags, DataType, MethodFlags};
use ext_php_rs::types::Zval;
use ext_php_rs::zend::{ClassEntry, ce};

use crate::php::zend::class::{self, Class};
use crate::php::zend::exception::{set_aside, throw};
use crate::php::zend::{Arguments, Handler, Kept, Php, array, call_method, call_static, handler, owned, string, value};
use crate::sys::scope::{PerRequest, Visit};

pub const INTERFACE_NAME: &str = "RustPool\\Scheduler";

pub static INTERFACE: Class = Class::new();

thread_local! {
    static SCHEDULER: PerRequest<Option<Kept>> = const { PerRequest::new() };
}

pub(super) fn set(scheduler: Option<Zval>) {
    SCHEDULER.visit(|set| std::mem::replace(set, scheduler.map(Kept::new)));
}

pub(super) fn current() -> Option<Kept> {
    SCHEDULER.visit(|set| set.clone())
}

pub(super) fn register() {
    INTERFACE.set(Some(class::register(INTERFACE_NAME, |class| methods(class.flags(ClassFlags::Interface), None))));
    class::register("RustPool\\RevoltScheduler", |class| {
        let handlers =
            [handler!(|_| suspension()) as Handler, handler!(|_| suspend()), handler!(resume), handler!(poll)];
        let constructor = FunctionBuilder::constructor(handler!(|_| event_loop().map(|_| Zval::new())));
        let class = class.flags(ClassFlags::Final).implements((|| INTERFACE.get(), INTERFACE_NAME));
        methods(class.method(constructor, MethodFlags::Public), Some(handlers))
    });
}

fn methods(class: ClassBuilder, handlers: Option<[Handler; 4]>) -> ClassBuilder {
    let method = |index: usize, name| match handlers {
        Some(handlers) => FunctionBuilder::new(name, handlers[index]),
        None => FunctionBuilder::new_abstract(name),
    };
    let void = |method: FunctionBuilder<'static>| method.returns(DataType::Void, false, false);
    let timeout = Arg::new("timeout", DataType::Double).allow_null();
    let methods = [
        method(0, "current").returns(DataType::ANY_OBJECT, false, true),
        void(method(1, "suspend")),
        void(method(2, "resume").arg(Arg::new("coroutine", DataType::ANY_OBJECT))),
        void(method(3, "poll").arg(Arg::new("stream", DataType::Mixed)).arg(timeout)),
    ];
    methods.into_iter().fold(class, |class, method| class.method(method, MethodFlags::Public))
}

fn event_loop() -> Php<&'static ClassEntry> {
    let found = class::find("revolt\\eventloop").or_else(|| ClassEntry::try_find("Revolt\\EventLoop"));
    found.ok_or_else(|| throw(ce::error(), "RustPool\\RevoltScheduler needs the Composer package revolt/event-loop"))
}

fn suspension() -> Php<Zval> {
    call_static(event_loop()?, "getsuspension", &[])
}

fn suspend() -> Php<Zval> {
    call_method(&suspension()?, "suspend", &[]).map(|_| Zval::new())
}

fn resume(arguments: &Arguments) -> Php<Zval> {
    call_method(&arguments.checked(0, c"an object", Zval::is_object)?, "resume", &[]).map(|_| Zval::new())
}

fn poll(arguments: &Arguments) -> Php<Zval> {
    let (stream, timeout) = (arguments.checked(0, c"a stream", Zval::is_resource)?, arguments.float_or_null(1)?);
    let (revolt, closure) = (event_loop()?, class::find("closure").expect("part of the engine"));
    let resume = array([suspension()?, string("resume")].map(|part| (Zval::new(), part)));
    let resume = call_static(closure, "fromcallable", &[resume])?;
    let mut watchers = vec![call_static(revolt, "onreadable", &[stream, owned(&resume)])?];
    let timer = timeout.map(|timeout| call_static(revolt, "delay", &[value(timeout), resume])).transpose();
    let outcome = timer.and_then(|timer| {
        watchers.extend(timer);
        suspend()
    });
    set_aside(|| watchers.into_iter().try_for_each(|watcher| call_static(revolt, "cancel", &[watcher]).map(drop)))?;
    outcome
}
