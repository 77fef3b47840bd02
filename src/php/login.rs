//! The arguments of a `new PDO` that the takeover serves, and the connection that they lead to.

use std::rc::Rc;

use ext_php_rs::types::Zval;

use super::lender::Lender;
use super::options::Options;
use super::pdo::{Handle, Pdo, Shared};
use super::persistent::Key;
use super::server_settings::ServerSettings;
use super::zend::{Arguments, Php, class, directives, site};
use super::{errors, laravel};
use crate::client::registry::Refusal;
use crate::config::{self, Dialect, Invalid, Value};

const SSL_CA: &str = "PDO::MYSQL_ATTR_SSL_CA";

pub struct Login<'a> {
    dsn: Vec<u8>,
    user: Option<&'a [u8]>,
    password: Option<&'a [u8]>,
    options: Options,
    settings: ServerSettings,
    /// It is not to be pooled, but no other driver can open it.
    is_dedicated: bool,
}

impl<'a> Login<'a> {
    /// `None` for a call that is left to another driver.
    pub fn read(arguments: &Arguments<'a>) -> Php<Option<Self>> {
        let given = arguments.bytes(0)?.unwrap_or_default();
        let alias = (!given.contains(&b':')).then(|| directives::line(&[b"pdo.dsn.", given].concat())).flatten();
        let dsn = alias.unwrap_or_else(|| given.to_vec());
        let (user, password) = (arguments.bytes_or_null(1)?, arguments.bytes_or_null(2)?);
        // Our login takes UTF-8 only.
        let is_text = [Some(&dsn[..]), user, password].into_iter().flatten().all(|it| str::from_utf8(it).is_ok());
        let has_pdo_mysql = class::has_extension("pdo_mysql");
        let opts_out = config::opts_out(&dsn);
        if !dsn.starts_with(b"mysql:") || has_pdo_mysql && (opts_out || !is_text && !config::names_tls(&dsn)) {
            return Ok(None);
        }
        let refuse = |Invalid(why)| errors::failure(&why);
        let settings = ServerSettings::find(&dsn).map_err(refuse)?;
        let is_taken_over = settings.is_taken_over().map_err(refuse)?;
        if has_pdo_mysql && !is_taken_over {
            return Ok(None);
        }
        let options = Options::read(arguments.array_or_null(3)?, Dialect::PdoMysql)?;
        Ok(Some(Self { dsn, user, password, options, settings, is_dedicated: opts_out || !is_taken_over }))
    }

    /// Puts a connection behind a PDO object that no other driver has.
    pub fn open(self, object: &Zval) -> Php<()> {
        let parts = [&self.dsn[..], self.user.unwrap_or_default(), self.password.unwrap_or_default()];
        let key = self.options.get("PDO::ATTR_PERSISTENT").map_or(Ok(None), |given| Key::new(parts, given))?;
        let (handle, shared) = match (key.as_ref().map_or(Ok(None), Key::find)?, key) {
            (Some(shared), _) => {
                shared.handle.take_options(&self.options.for_pool);
                (shared.handle.clone(), Some(shared))
            }
            (None, Some(key)) => {
                let shared = Shared::new(self.borrow()?);
                key.keep(&shared);
                (shared.handle.clone(), Some(shared))
            }
            (None, None) => (Rc::new(self.borrow()?), None),
        };
        let is_alone = shared.is_none();
        let pdo = Pdo::of(object).filter(|pdo| !pdo.is_open() || pdo.handle().is_some());
        // Another coroutine may have had pdo_mysql construct the object during the wait.
        let attached = pdo.ok_or_else(|| errors::failure("This PDO was constructed twice at once")).and_then(|pdo| {
            pdo.attach(handle.clone(), shared);
            self.options.for_pdo.set_on(object).map(|()| pdo.begin_error_code(!self.options.for_pool.is_empty()))
        });
        if attached.is_err() && is_alone {
            handle.release();
        }
        attached
    }

    fn borrow(&self) -> Php<Handle> {
        let mut options = Vec::new();
        for (key, given) in [("user", self.user), ("password", self.password)] {
            options.extend(given.map(|given| (key.into(), Value::Text(given.into()))));
        }
        options.extend(self.dropped_ca()?.map(|path| (SSL_CA.into(), Value::Text(path))));
        options.extend(self.options.for_pool.iter().cloned());
        let spec = self.settings.spec(self.dsn.clone(), options, None);
        let lender = spec.map_err(Refusal::Invalid).and_then(|spec| Lender::new(spec, Options::default()));
        // Callers of `new PDO` catch PDOException, not ValueError.
        let lender = lender.map_err(|refusal| match refusal {
            Refusal::Invalid(why) => errors::failure(&format!("RustPool: {why}")),
            other => errors::refusal(other),
        })?;
        let pool = if self.is_dedicated { lender.dedicated_pool() } else { lender.pool() }?;
        lender.borrow(&pool, pool.config().timeout, site()).map(|lease| lender.handle(lease))
    }

    fn dropped_ca(&self) -> Php<Option<Vec<u8>>> {
        if class::has_extension("pdo_mysql") || self.options.get(SSL_CA).is_some() || config::names_tls(&self.dsn) {
            return Ok(None);
        }
        laravel::ssl_ca()
    }
}
