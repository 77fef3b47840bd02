//! `rustpool.takeover`: `new PDO('mysql:…')` borrows from a pool. The hooks are there even when it
//! is off, to keep the code of PDO's other drivers away from our handles.

use ext_php_rs::builders::FunctionBuilder;
use ext_php_rs::flags::{DataType, MethodFlags};
use ext_php_rs::types::Zval;
use ext_php_rs::zend::{ClassEntry, ExecuteData};

use super::login::Login;
use super::pdo::hooks::Original;
use super::pdo::{self, CONNECTION, PDO, Pdo, attributes};
use super::zend::class::{self, Class};
use super::zend::{Arguments, Php, handler, instantiate, value};
use super::{errors, ini};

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
    if arguments.class().instance_of(CONNECTION.get()) {
        return Err(errors::failure(pdo::NO_CONSTRUCTOR));
    }
    // First, as converting an argument can run code that constructs this object.
    let login = taken(arguments)?;
    let Some(pdo) = Pdo::of(arguments.this()) else { return Ok(None) };
    match (login, pdo.handle()) {
        (Some(login), None) if !pdo.is_open() => login.open(arguments.this()),
        // Some applications reconnect by calling the constructor again.
        (Some(login), Some(earlier)) if !earlier.lease.is_busy() => {
            if !pdo.is_shared() {
                earlier.put();
            }
            login.open(arguments.this())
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
    let Some(login) = taken(arguments)?.filter(|_| class.instance_of(MYSQL.get())) else { return Ok(None) };
    let object = instantiate(class)?;
    login.open(&object).map(|()| Some(object))
}

/// The arguments, if this call is ours to serve.
fn taken<'a>(arguments: &Arguments<'a>) -> Php<Option<Login<'a>>> {
    // A bad setting is reported where it would be used.
    if ini::takeover() == Ok(false) || belongs_to_another_driver(arguments.class()) {
        return Ok(None);
    }
    Login::read(arguments)
}

/// As `Pdo\Sqlite` and its children do, whose methods would misread our handle.
fn belongs_to_another_driver(class: &'static ClassEntry) -> bool {
    let internal = std::iter::successors(Some(class), |class| class.parent()).find(|class| class::is_internal(class));
    internal.is_some_and(|internal| internal != PDO.get() && Some(internal) != MYSQL.try_get())
}
