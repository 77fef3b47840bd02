//! Lends a pool's connections as PDO objects: what a `RustPool` object holds, and the takeover uses.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use ext_php_rs::types::Zval;

use super::coroutine::Caller;
use super::garbage::Collector;
use super::options::{Options, PdoAttributes};
use super::pdo::{self, Handle, Pdo};
use super::zend::{Php, instantiate, site, source};
use super::{errors, ini};
use crate::client::registry::{self, Refusal};
use crate::client::{self, BorrowError, Lease, Passwords, Pool, Site};
use crate::config::Spec;

pub struct Lender {
    pool: RefCell<Arc<Pool>>,
    attributes: PdoAttributes,
    pub passwords: Option<Rc<Passwords>>,
}

impl Lender {
    /// `options` are added to those in `spec`.
    pub fn new(mut spec: Spec, mut options: Options) -> Result<Self, Refusal> {
        spec.options.append(&mut options.for_pool);
        client::set_idle_pools(ini::idle_pools().map_err(Refusal::Invalid)?);
        let pool = registry::find_by_spec(spec, ini::default_socket, ini::environment)?.into();
        Ok(Self { pool, attributes: options.for_pdo, passwords: None })
    }

    /// Lets PDO refuse a bad value of its own attributes, without a connection.
    pub fn check_attributes(&self) -> Php<()> {
        if self.attributes.is_empty() {
            return Ok(());
        }
        // An autoloader can get hold of the object, which then behaves as one that has been returned.
        self.connection(Lease::returned(&self.pool()?, source(site()))).map(drop)
    }

    /// In a forked child, its own pool of the same settings.
    pub fn pool(&self) -> Php<Arc<Pool>> {
        let pool = self.pool.borrow().clone();
        if !pool.is_inherited() {
            return Ok(pool);
        }
        let own = registry::find(pool.config().clone(), &ini::environment()).map_err(errors::refusal)?;
        std::mem::forget(self.pool.replace(own.clone()));
        Ok(own)
    }

    pub fn dedicated_pool(&self) -> Php<Arc<Pool>> {
        registry::dedicated(self.pool()?.config(), &ini::shared_dir()).map_err(errors::refusal)
    }

    /// `pool` is `pool()` or `dedicated_pool()`.
    pub fn borrow(&self, pool: &Arc<Pool>, timeout: Option<Duration>, site: Site) -> Php<Rc<Lease>> {
        self.try_borrow(pool, timeout, site)?.map_err(|error| errors::borrow_failed(error, pool.config(), timeout))
    }

    pub fn try_borrow(
        &self,
        pool: &Arc<Pool>,
        timeout: Option<Duration>,
        site: Site,
    ) -> Php<Result<Rc<Lease>, BorrowError>> {
        let collector = Collector::new(Caller::current()?, pool, timeout)?;
        let outcome = Lease::borrow(pool, &collector, self.passwords.clone(), timeout, source(site));
        if outcome.is_ok() {
            client::inspect_if_due(pool);
        }
        Ok(outcome)
    }

    /// A new `RustPool\Connection` on the lease.
    pub fn connection(&self, lease: Rc<Lease>) -> Php<Zval> {
        let object = instantiate(pdo::CONNECTION.get()).inspect_err(|_| lease.release())?;
        Pdo::of(&object).expect("a PDO").attach(self.handle(lease.clone()).into(), None);
        self.attributes.set_on(&object).inspect_err(|_| lease.release()).map(|()| object)
    }

    pub fn handle(&self, lease: Rc<Lease>) -> Handle {
        Handle::new(lease, self.pool.borrow().config().clone())
    }
}

/// Runs `work` on a connection from `Lender::connection`, and returns it whatever happens.
pub fn while_lent<R>(connection: &Zval, work: impl FnOnce(Pdo, &Handle) -> Php<R>) -> Php<R> {
    let pdo = Pdo::of(connection).expect("a PDO");
    let handle = pdo.handle().expect("ours");
    let outcome = work(pdo, &handle);
    handle.put();
    outcome
}
