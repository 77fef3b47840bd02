//! The class `RustPool`.

use std::sync::Arc;

use ext_php_rs::args::Arg;
use ext_php_rs::builders::FunctionBuilder;
use ext_php_rs::flags::{DataType, MethodFlags};
use ext_php_rs::types::Zval;

use super::coroutine::{self, Caller, scheduler};
use super::lender::{Lender, while_lent};
use super::options::Options;
use super::pdo::{self, Pdo};
use super::zend::class::{self, Class};
use super::zend::{
    Arguments, Php, array, call, class_of, closure, handler, interrupt, owned, site, source, string, value,
};
use super::{errors, ini, parallel, password, transaction};
use crate::client::{self, Lease};
use crate::config::{Dialect, Spec};
use crate::sql::Pin;

const DEFAULT_MAX: i64 = 10;

static POOL: Class = Class::new();

pub fn register() {
    use DataType::{Array, Callable, Double, Iterable, Long, Mixed, String, Void};
    let method = FunctionBuilder::new;
    let returning = |method: FunctionBuilder<'static>, kind| method.returns(kind, false, false);
    let (connection, work) = (DataType::object(pdo::CONNECTION_NAME), || Arg::new("work", Callable));
    let constructor = FunctionBuilder::constructor(handler!(construct)).arg(Arg::new("dsn", String)).not_required();
    let attempts = Arg::new("attempts", Long).default("1");
    let methods = [
        constructor
            .arg(Arg::new("max", Long).default(DEFAULT_MAX.to_string()))
            .arg(Arg::new("options", Array).default("[]")),
        returning(
            method("get", handler!(get)).not_required().arg(Arg::new("timeout", Double).allow_null()),
            connection,
        ),
        returning(method("put", handler!(put)).arg(Arg::new("connection", DataType::object("PDO"))), Void),
        returning(method("with", handler!(with)).arg(work()), Mixed),
        returning(method("transaction", handler!(transaction)).arg(work()).not_required().arg(attempts), Mixed),
        returning(method("parallel", handler!(parallel)).arg(Arg::new("tasks", Iterable)), Array),
        returning(method("dedicated", handler!(dedicated)), connection),
        returning(method("warm", handler!(warm)).not_required().arg(Arg::new("count", Long).allow_null()), Void),
        returning(method("drain", handler!(drain)), Void),
        returning(method("stats", handler!(stats)), Array),
    ];
    let scheduler = Arg::new("scheduler", DataType::object(scheduler::INTERFACE_NAME)).allow_null();
    let run_tasks = method("runTasks", handler!(|arguments| parallel::work(arguments.int(0)?.unwrap_or_default())));
    let statics = [
        (returning(method("metrics", handler!(metrics)), String), MethodFlags::Public),
        (returning(method("connections", handler!(connections)), Array), MethodFlags::Public),
        (returning(method("report", handler!(report)), String), MethodFlags::Public),
        (returning(method("setScheduler", handler!(set_scheduler)).arg(scheduler), Void), MethodFlags::Public),
        (returning(run_tasks.arg(Arg::new("batch", Long)), Void), MethodFlags::Private),
        (returning(method(coroutine::HELPER_METHOD, handler!(|_| coroutine::help())), Void), MethodFlags::Private),
    ];
    let class = class::register("RustPool", |class| {
        let class = methods.into_iter().fold(class, |class, method| class.method(method, MethodFlags::Public));
        statics.into_iter().fold(class, |class, (method, flags)| class.method(method, flags | MethodFlags::Static))
    });
    class::give_state(class);
    class::mark_sensitive(class, "__construct", 0);
    class::mark_sensitive(class, "__construct", 2);
    POOL.set(Some(class));
}

fn lender<'a>(arguments: &Arguments<'a>) -> Php<&'a Lender> {
    class::state(arguments.this())
}

fn construct(arguments: &Arguments) -> Php<Zval> {
    class::construct(arguments.this(), || {
        let (dsn, max) = (arguments.bytes(0)?.unwrap_or_default().to_vec(), arguments.int(1)?.unwrap_or(DEFAULT_MAX));
        let spec = Spec { dsn, dialect: Dialect::Strict, max, options: Vec::new() };
        let mut options = Options::read(arguments.array(2)?, Dialect::Strict)?;
        let closure = options.password_closure.take();
        let mut lender = Lender::new(spec, options).map_err(errors::refusal)?;
        lender.check_attributes()?;
        lender.passwords = closure.map(|closure| password::source(class::hold(arguments.this(), closure)));
        Ok(lender)
    })
}

fn lend(lender: &Lender, seconds: Option<f64>) -> Php<Zval> {
    let pool = lender.pool()?;
    let timeout = seconds.map_or(Ok(pool.config().timeout), errors::timeout_argument)?;
    lender.connection(lender.borrow(&pool, timeout, site())?)
}

/// Runs the signal handlers that are due before a connection is returned to PHP. If one throws just after a call, the
/// engine forgets the call's result without freeing it, and the connection would stay taken until the request ends.
fn after_signals(connection: Zval) -> Php<Zval> {
    interrupt::serve().map(|()| connection)
}

fn get(arguments: &Arguments) -> Php<Zval> {
    after_signals(lend(lender(arguments)?, arguments.float_or_null(0)?)?)
}

fn put(arguments: &Arguments) -> Php<Zval> {
    let connection = arguments.checked(0, c"of type PDO", |given| Pdo::of(given).is_some())?;
    let pool = lender(arguments)?.pool()?;
    let (config, handle) = (pool.config(), Pdo::of(&connection).and_then(Pdo::handle));
    let Some(handle) = handle.filter(|handle| Arc::ptr_eq(&handle.origin, config) || handle.origin == *config) else {
        return Err(errors::invalid(&format!("{}: this PDO was not taken from this pool", config.name)));
    };
    if handle.lease.is_busy() && !handle.lease.is_returned() {
        return Err(errors::failure(&format!(
            "{}: this connection cannot be returned while a query runs on it",
            config.name
        )));
    }
    handle.put();
    Ok(Zval::new())
}

fn with(arguments: &Arguments) -> Php<Zval> {
    let work = arguments.callable(0)?;
    let connection = lend(lender(arguments)?, None)?;
    while_lent(&connection, |_, _| call(&work, &[owned(&connection)]))
}

fn transaction(arguments: &Arguments) -> Php<Zval> {
    let (work, attempts, lender) = (arguments.callable(0)?, arguments.int(1)?.unwrap_or(1), lender(arguments)?);
    if attempts < 1 {
        return Err(errors::invalid(&format!("$attempts must be 1 or more, not {attempts}")));
    }
    transaction::run(|| lend(lender, None), &work, attempts)
}

fn parallel(arguments: &Arguments) -> Php<Zval> {
    let tasks = arguments.checked(0, c"of type iterable", Zval::is_iterable)?;
    parallel::run(arguments.this(), &tasks, &closure(POOL.get(), "runtasks")?)
}

fn dedicated(arguments: &Arguments) -> Php<Zval> {
    let lender = lender(arguments)?;
    let pool = lender.dedicated_pool()?;
    after_signals(lender.connection(lender.borrow(&pool, pool.config().timeout, site())?)?)
}

fn warm(arguments: &Arguments) -> Php<Zval> {
    let lender = lender(arguments)?;
    let pool = lender.pool()?;
    let config = pool.config();
    let refuse = |count| errors::invalid(&format!("$count must be 0 or more, or null, not {count}"));
    let count = arguments
        .int_or_null(0)?
        .map_or(Ok(config.max.div_ceil(2)), |count| count.try_into().map_err(|_| refuse(count)))?;
    let warmed = Lease::warm(&pool, &Caller::current()?, lender.passwords.clone(), count, source(site()));
    warmed.map(|()| Zval::new()).map_err(|error| errors::borrow_failed(error, config, config.connect_timeout))
}

fn drain(arguments: &Arguments) -> Php<Zval> {
    lender(arguments)?.pool()?.drain();
    Ok(Zval::new())
}

fn stats(arguments: &Arguments) -> Php<Zval> {
    let (counts, wait_seconds) = lender(arguments)?.pool()?.stats();
    let counts = counts.into_iter().map(|(name, count)| (string(name), value(count as i64)));
    Ok(array(counts.chain([(string("wait_seconds"), value(wait_seconds))])))
}

fn metrics(_: &Arguments) -> Php<Zval> {
    client::metrics(&ini::shared_dir())
        .map(string)
        .map_err(|why| errors::failure(&format!("RustPool::metrics() {why}")))
}

fn report(_: &Arguments) -> Php<Zval> {
    client::report(&ini::shared_dir()).map(string).map_err(|why| errors::failure(&format!("RustPool::report() {why}")))
}

fn connections(_: &Arguments) -> Php<Zval> {
    let all = client::connections(&ini::shared_dir());
    let rows = all.map_err(|why| errors::failure(&format!("RustPool::connections() {why}")))?.into_iter();
    Ok(array(rows.map(|listed| {
        let cells = [
            ("pool", string(listed.pool)),
            ("pid", value(listed.pid)),
            ("state", string(listed.state.label())),
            ("connection_id", value(listed.id)),
            ("seconds", value(listed.age.as_secs_f64())),
            ("taken_at", listed.site.map(string).unwrap_or_default()),
            ("pinned_by", Pin::from_number(listed.pin).map(|pin| string(pin.label())).unwrap_or_default()),
            ("request", listed.request.map(string).unwrap_or_default()),
            ("pinned_at", listed.pin_site.map(string).unwrap_or_default()),
        ];
        (Zval::new(), array(cells.map(|(key, cell)| (string(key), cell))))
    })))
}

fn set_scheduler(arguments: &Arguments) -> Php<Zval> {
    let fits = |given: &Zval| {
        given.is_null() || class_of(given).is_some_and(|class| class.instance_of(scheduler::INTERFACE.get()))
    };
    let given = arguments.checked(0, c"of type ?RustPool\\Scheduler", fits)?;
    coroutine::set_scheduler(Some(given).filter(Zval::is_object)).map(|()| Zval::new())
}
