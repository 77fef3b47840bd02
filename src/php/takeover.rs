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
use super::zend::{Arguments, Php, guarded, handler, insert, instantiate, string, value};
use super::{errors, ini};

/// `Pdo\Mysql`, from PHP 8.4.
static MYSQL: Class = Class::new();
static CONSTRUCT: Original = Original::new();
static CONNECT: Original = Original::new();
static WARNING_COUNT: Original = Original::new();
static DRIVERS_METHOD: Original = Original::new();
static DRIVERS_FUNCTION: Original = Original::new();

pub fn register() {
    extern "C" fn on_construct(frame: &mut ExecuteData, result: &mut Zval) {
        CONSTRUCT.run(frame, result, construct);
    }
    extern "C" fn on_connect(frame: &mut ExecuteData, result: &mut Zval) {
        CONNECT.run(frame, result, connect);
    }
    extern "C" fn on_warning_count(frame: &mut ExecuteData, result: &mut Zval) {
        WARNING_COUNT.run(frame, result, |arguments| Ok(warning_count(arguments)));
    }
    extern "C" fn on_drivers_method(frame: &mut ExecuteData, result: &mut Zval) {
        list_drivers(&DRIVERS_METHOD, frame, result);
    }
    extern "C" fn on_drivers_function(frame: &mut ExecuteData, result: &mut Zval) {
        list_drivers(&DRIVERS_FUNCTION, frame, result);
    }
    MYSQL.set(class::find("pdo\\mysql"));
    match MYSQL.try_get() {
        Some(mysql) => WARNING_COUNT.replace(mysql, "getwarningcount", on_warning_count),
        None if cfg!(php84) => declare_mysql_class(),
        None => {}
    }
    CONSTRUCT.replace(PDO.get(), "__construct", on_construct);
    CONNECT.replace(PDO.get(), "connect", on_connect);
    DRIVERS_METHOD.replace(PDO.get(), "getavailabledrivers", on_drivers_method);
    DRIVERS_FUNCTION.replace_function("pdo_drivers", on_drivers_function);
}

/// PDO's own list is one for all threads, while the takeover is on or off for each request. So we are never in that.
fn list_drivers(original: &Original, frame: &mut ExecuteData, result: &mut Zval) {
    original.call(frame, result);
    let _thrown = guarded(|| {
        if !class::has_extension("pdo_mysql")
            && ini::takeover() == Ok(true)
            && let Some(drivers) = result.array_mut()
        {
            insert(drivers, &Zval::new(), string("mysql"));
        }
    });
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
