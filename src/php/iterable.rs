//! Reads an iterable whose keys are to be those of a result.

use ext_php_rs::types::Zval;
use ext_php_rs::zend::ce;

use super::errors;
use super::zend::exception::throw;
use super::zend::{Php, array, bytes, call_method, class_of, insert, owned};

/// All of it as an array. `whose` begins an error's message.
pub fn to_array(given: &Zval, whose: &str) -> Php<Zval> {
    if given.is_array() {
        return Ok(owned(given));
    }
    let (mut iterator, mut all) = (owned(given), array([]));
    while class_of(&iterator).is_some_and(|class| class.instance_of(ce::aggregate())) {
        let inner = call_method(&iterator, "getiterator", &[])?;
        if !inner.is_traversable() || inner.is_identical(&iterator) {
            return Err(throw(ce::type_error(), &format!("{whose} getIterator() must return another Traversable")));
        }
        iterator = inner;
    }
    call_method(&iterator, "rewind", &[])?;
    while call_method(&iterator, "valid", &[])?.coerce_to_bool() {
        let (item, key) = (call_method(&iterator, "current", &[])?, call_method(&iterator, "key", &[])?);
        let table = all.array_mut().expect("made above");
        let count = table.len();
        if key.is_long() || key.is_string() {
            insert(table, &key, item);
        }
        if table.len() == count {
            return Err(errors::invalid(&format!(
                "{whose} keys must be distinct integers or strings, to hold the results"
            )));
        }
        call_method(&iterator, "next", &[])?;
    }
    Ok(all)
}

/// For a message.
pub fn quote_key(key: &Zval) -> String {
    format!("{:?}", key.long().map_or_else(|| String::from_utf8_lossy(bytes(key)), |number| number.to_string().into()))
}
