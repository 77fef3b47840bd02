//! PDO's attributes by name, as their numbers differ between versions and builds of PHP.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::classes::PDO;
use crate::php::zend::class;
use crate::sys::scope::PerStartup;

const EMULATE_PREPARES: i64 = 20;

/// pdo_mysql's own, numbered from 1000.
const MYSQL_ATTRIBUTES: [&str; 16] = [
    "USE_BUFFERED_QUERY",
    "LOCAL_INFILE",
    "INIT_COMMAND",
    "COMPRESS",
    "DIRECT_QUERY",
    "FOUND_ROWS",
    "IGNORE_SPACE",
    "SSL_KEY",
    "SSL_CERT",
    "SSL_CA",
    "SSL_CAPATH",
    "SSL_CIPHER",
    "SERVER_PUBLIC_KEY",
    "MULTI_STATEMENTS",
    "SSL_VERIFY_SERVER_CERT",
    "LOCAL_INFILE_DIRECTORY",
];

static NAMES: PerStartup<BTreeMap<i64, String>> = PerStartup::new();

/// They must be pdo_mysql's numbers, which a configuration may have cached.
pub fn mysql_constants() -> impl Iterator<Item = (&'static str, i64)> {
    // From PHP 8.5 it is another name of ATTR_EMULATE_PREPARES, and the later ones move down.
    let is_alias = |name: &&str| cfg!(php85) && *name == "DIRECT_QUERY";
    let numbered = MYSQL_ATTRIBUTES.into_iter().filter(move |name| !is_alias(name)).zip(1000..);
    numbered.chain(MYSQL_ATTRIBUTES.into_iter().filter(is_alias).map(|name| (name, EMULATE_PREPARES)))
}

pub(super) fn register() {
    // Without these, Laravel's stock configuration would silently drop its TLS option.
    if !class::has_extension("pdo_mysql") {
        mysql_constants()
            .for_each(|(name, number)| class::declare_constant(PDO.get(), &format!("MYSQL_ATTR_{name}"), number));
    }
    let mut names = BTreeMap::new();
    for (name, number) in class::constants(PDO.get()) {
        if name.starts_with("ATTR_") || name.starts_with("MYSQL_ATTR_") {
            names.entry(number).or_insert_with(|| format!("PDO::{name}"));
        }
    }
    NAMES.set(names);
}

/// Such as `PDO::ATTR_CASE`.
pub fn name(number: i64) -> Cow<'static, str> {
    NAMES.get().get(&number).map_or_else(|| format!("PDO::{number}").into(), Cow::from)
}

/// Whether PDO's core keeps this attribute, so that it has to be set on each new object.
pub fn is_kept_by_pdo(name: &str) -> bool {
    matches!(
        name.strip_prefix("PDO::ATTR_"),
        Some("ERRMODE" | "CASE" | "ORACLE_NULLS" | "STRINGIFY_FETCHES" | "DEFAULT_FETCH_MODE" | "STATEMENT_CLASS")
    )
}
