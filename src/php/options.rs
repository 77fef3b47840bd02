//! A constructor's `$options`, as the pool's and as PDO's own.

use std::borrow::Cow;

use ext_php_rs::types::{ZendHashTable, Zval};

use super::pdo::{self, attributes};
use super::zend::{Kept, Php, call_method_of, class_of, entries, owned, to_string, value};
use crate::config::{Dialect, Value};

#[derive(Default)]
pub struct Options {
    pub for_pool: Vec<(Cow<'static, str>, Value)>,
    pub for_pdo: PdoAttributes,
    pub password_closure: Option<Kept>,
}

/// The attributes that PDO's core keeps in each object.
#[derive(Default)]
pub struct PdoAttributes(Vec<(i64, Kept)>);

impl Options {
    /// `new PDO` ignores string keys, and takes an object for its text.
    pub fn read(options: Option<&ZendHashTable>, dialect: Dialect) -> Php<Self> {
        let mut read = Self::default();
        for (key, given) in options.into_iter().flat_map(entries) {
            let name = match (key.long(), key.zend_str()) {
                (Some(number), _) => attributes::name(number),
                // Escaped, so that no string key can pass for an attribute.
                (_, Some(name)) if dialect == Dialect::Strict => {
                    String::from_utf8_lossy(name.as_bytes()).replace("PDO::", "'PDO::").into()
                }
                _ => continue,
            };
            let given = owned(given);
            match key.long().filter(|_| attributes::is_kept_by_pdo(&name)) {
                Some(number) => read.for_pdo.0.push((number, Kept::new(given))),
                None if name == "password" && class_of(&given).is_some_and(|it| it.name() == Some("Closure")) => {
                    read.for_pool.push((name, Value::Closure));
                    read.password_closure = Some(Kept::new(given));
                }
                None if dialect == Dialect::Strict => read.for_pool.push((name, plain(&given, true))),
                None => read.for_pool.push((name, plain(&to_string(&given)?.unwrap_or(given), true))),
            }
        }
        Ok(read)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.for_pool.iter().find(|(key, _)| key == name).map(|(_, given)| given)
    }
}

impl PdoAttributes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set_on(&self, object: &Zval) -> Php<()> {
        // PDO's own method: a subclass's may not be ready for a call from its constructor.
        let set = |(number, given): &(i64, Kept)| {
            call_method_of(pdo::PDO.get(), object, "setattribute", &[value(*number), owned(given)])
        };
        self.0.iter().try_for_each(|attribute| set(attribute).map(drop))
    }
}

fn plain(given: &Zval, may_be_list: bool) -> Value {
    let list = || {
        given.array().filter(|_| may_be_list).map(|list| entries(list).map(|(_, item)| plain(item, false)).collect())
    };
    None.or_else(|| given.zend_str().map(|text| Value::Text(text.as_bytes().into())))
        .or_else(|| given.bool().map(Value::Bool))
        .or_else(|| given.long().map(Value::Int))
        .or_else(|| given.double().map(|number| Value::Float(number.to_bits())))
        .or_else(|| list().map(Value::List))
        .unwrap_or(if given.is_null() { Value::Null } else { Value::Other })
}
