//! `rustpool.takeover`: `new PDO('mysql:…')` borrows from a pool. The hooks are there even when it
//! is off, to keep the code of PDO's other drivers away from our handles.

use ext_php_rs::builders::FunctionBuilder;
use ext_php_rs::flags::{DataType, MethodFlags};
use ext_php_rs::types::Zval;
use ext_php_rs::zend::{ClassEntry, ExecuteData};

use super::lender::{Lender, Options};
use super::pdo::hooks::Original;
use super::pdo::{self, CONNECTION, PDO, Pdo, attributes};
use super::zend::class::{self, Class};
use super::zend::{Arguments, Php, engine, handler, instantiate, value};
use super::{errors, ini};
use crate::config::{self, Dialect, Spec, Value};
use crate::pool::registry::Refusal;

/// `Pdo\Mysql`, from PHP 8.4.
static MYSQL: Class = Class::new();

thread_local! {
    static CONSTRUCT: Original = const { Original::new() };
    static CONNECT: Original = const { Original::new() };
    static WARNING_COUNT: Original = const { Original::new() };
}

pub fn register() {
    extern "C" fn on_construct(frame: &mut ExecuteData, result: &mut Zval) {
        CONSTRUCT.with(|original| original.run(frame, result, construct));
    }
    extern "C" fn on_connect(frame: &mut ExecuteData, result: &mut Zval) {
        CONNECT.with(|original| original.run(frame, result, connect));
    }
    extern "C" fn on_warning_count(frame: &mut ExecuteData, result: &mut Zval) {
        WARNING_COUNT.with(|original| original.run(frame, result, |arguments| Ok(warning_count(arguments))));
    }
    MYSQL.set(class::find("pdo\\mysql"));
    match MYSQL.try_get() {
        Some(mysql) => WARNING_COUNT.with(|original| original.replace(mysql, "getwarningcount", on_warning_count)),
        None if cfg!(php84) => declare_mysql_class(),
        None => {}
    }
    CONSTRUCT.with(|original| original.replace(PDO.get(), "__construct", on_construct));
    CONNECT.with(|original| original.replace(PDO.get(), "connect", on_connect));
}

/// Not at module start-up, which comes before FPM applies a pool's settings.
pub fn start_request() {
    if !class::has_extension("pdo_mysql") && ini::takeover() == Ok(true) {
        pdo::register_driver();
    }
}

fn declare_mysql_class() {
    let count = handler!(
        |arguments| warning_count(arguments).ok_or_else(|| errors::failure("This Pdo\\Mysql is not connected"))
    );
    let method = FunctionBuilder::new("getWarningCount", count).returns(DataType::Long, false, false);
    let mysql =
        class::register("Pdo\\Mysql", |class| class.extends((|| PDO.get(), "PDO")).method(method, MethodFlags::Public));
    attributes::mysql_constants()
        .for_each(|(name, number)| class::declare_constant(mysql, &format!("ATTR_{name}"), number));
    MYSQL.set(Some(mysql));
}

fn warning_count(arguments: &Arguments) -> Option<Zval> {
    Some(value(Pdo::of(arguments.this())?.handle()?.warnings.get()))
}

fn construct(arguments: &Arguments) -> Php<Option<Zval>> {
    let Some(pdo) = Pdo::of(arguments.this()) else { return Ok(None) };
    let earlier = pdo.handle();
    if arguments.class().instance_of(CONNECTION.get()) {
        return Err(errors::failure(pdo::NO_CONSTRUCTOR));
    }
    match (taken_dsn(arguments)?, earlier) {
        (Some(dsn), None) if !pdo.is_open() => open(arguments.this(), dsn, arguments),
        // Some applications reconnect by calling the constructor again.
        (Some(dsn), Some(earlier)) if !earlier.lease.is_busy() => {
            earlier.put();
            open(arguments.this(), dsn, arguments)
        }
        (_, Some(_)) => {
            Err(errors::failure("This PDO is pooled, and cannot be constructed again while in use or unpooled"))
        }
        (_, None) => return Ok(None),
    }?;
    Ok(Some(Zval::new()))
}

fn connect(arguments: &Arguments) -> Php<Option<Zval>> {
    let called = arguments.class();
    if called.instance_of(CONNECTION.get()) {
        return Err(errors::failure(pdo::NO_CONSTRUCTOR));
    }
    let class = if called == PDO.get() { MYSQL.get() } else { called };
    let Some(dsn) = taken_dsn(arguments)?.filter(|_| class.instance_of(MYSQL.get())) else { return Ok(None) };
    let object = instantiate(class)?;
    open(&object, dsn, arguments).map(|()| Some(object))
}

/// The DSN, if this call is ours to serve.
fn taken_dsn(arguments: &Arguments) -> Php<Option<Vec<u8>>> {
    let is_on = ini::takeover();
    if is_on == Ok(false) || belongs_to_another_driver(arguments.class()) {
        return Ok(None);
    }
    let given = arguments.bytes(0)?.unwrap_or_default();
    let alias = (!given.contains(&b':')).then(|| engine::ini_line(&[b"pdo.dsn.", given].concat())).flatten();
    let dsn = alias.unwrap_or_else(|| given.to_vec());
    if !dsn.starts_with(b"mysql:") || config::opts_out(&dsn) && class::has_extension("pdo_mysql") {
        return Ok(None);
    }
    is_on.map(|_| Some(dsn)).map_err(|why| errors::failure(&why.0))
}

/// As `Pdo\Sqlite` and its children do, whose methods would misread our handle.
fn belongs_to_another_driver(class: &'static ClassEntry) -> bool {
    let internal = std::iter::successors(Some(class), |class| class.parent()).find(|class| class::is_internal(class));
    internal.is_some_and(|internal| internal != PDO.get() && Some(internal) != MYSQL.try_get())
}

fn open(object: &Zval, dsn: Vec<u8>, arguments: &Arguments) -> Php<()> {
    let mut options = ini::options();
    for (position, key) in [(1, "user"), (2, "password")] {
        options.extend(arguments.bytes_or_null(position)?.map(|given| (key.into(), Value::Text(given.into()))));
    }
    let attributes = Options::read(if arguments.is_null(3) { None } else { arguments.array(3)? }, false);
    let is_pooled = !config::opts_out(&dsn);
    let spec = ini::max().map(|max| Spec { dsn, dialect: Dialect::PdoMysql, max, options }).map_err(Refusal::Invalid);
    // Callers of `new PDO` catch PDOException, not ValueError.
    let lender = spec.and_then(|spec| Lender::new(spec, attributes)).map_err(|refusal| match refusal {
        Refusal::Invalid(why) => errors::failure(&format!("RustPool: {why}")),
        other => errors::refusal(other),
    })?;
    let pool = if is_pooled { lender.pool() } else { lender.dedicated_pool() }?;
    let lease = lender.borrow(&pool, pool.config().timeout, engine::site())?;
    // Another coroutine may have constructed the object during the wait.
    if Pdo::of(object).is_none_or(|pdo| pdo.is_open() && pdo.handle().is_none()) {
        lease.release();
        return Err(errors::failure("This PDO was constructed twice at once"));
    }
    lender.equip(object, lease)
}
