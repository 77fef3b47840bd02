//! PDO's classes and ours, set at module start-up.

use crate::php::zend::class::Class;

pub static PDO: Class = Class::new();
pub static STATEMENT: Class = Class::new();
pub static CONNECTION: Class = Class::new();
