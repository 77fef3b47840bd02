//! Opens and closes connections: every host, every address, within one deadline.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::connection::{Activity, Connection};
use super::context::Context;
use super::kill::Trace;
use super::remembered::Remembered;
use super::session::Session;
use super::setup::{Facts, Outcome, Setup};
use super::statements::StatementCache;
use crate::config::{Charset, Config, Endpoint, Invalid, Secret};
use crate::conn::channel::{Channel, Fault};
use crate::conn::error::{Error, Result};
use crate::conn::login::log_in;
use crate::conn::peer;
use crate::conn::tls::TlsClient;
use crate::conn::transport::Address;
use crate::protocol::handshake::Greeting;
use crate::sql::{self, Effect, Pin};
use crate::sys::resolve;
use crate::sys::wait::{self, Scheduler, Wait};

/// How long a server that is slow to hang up is waited for.
const GOODBYE: Duration = Duration::from_secs(1);

/// Serves all pools that may share connections.
pub struct Connector {
    /// For logins that no caller has asked for: the last password that worked, until the server refuses it.
    trusted: Mutex<Option<Secret>>,
    tls: Option<TlsClient>,
    socket_folders: [PathBuf; 2],
    /// The host that last worked is tried first.
    preferred: AtomicUsize,
}

/// As whom to log in, and to which database.
#[derive(Clone, Copy)]
struct Account<'a> {
    config: &'a Arc<Config>,
    /// A caller's own.
    password: Option<&'a Secret>,
}

impl Connector {
    pub fn new(config: &Config, shared_dir: &Path) -> std::result::Result<Self, Invalid> {
        let no_cipher =
            |_| Invalid("attribute PDO::MYSQL_ATTR_SSL_CIPHER must name at least one of OpenSSL's ciphers".into());
        let tls = config.server.tls.clone().map(TlsClient::new).transpose().map_err(no_cipher)?;
        Ok(Self {
            trusted: (!config.has_password_closure).then(|| config.server.password.clone()).into(),
            tls,
            socket_folders: [shared_dir.into(), std::env::temp_dir()],
            preferred: AtomicUsize::new(0),
        })
    }

    /// Whether `open` can do without a password.
    pub fn has_password(&self) -> bool {
        self.trusted.lock().is_some()
    }

    pub fn open(
        &self,
        config: &Arc<Config>,
        password: Option<&Secret>,
        scheduler: &dyn Scheduler,
    ) -> Result<Connection> {
        let (account, endpoints) = (Account { config, password }, &config.server.endpoints);
        let wait = Wait::until(scheduler, wait::deadline(config.connect_timeout));
        let first = self.preferred.load(Ordering::Relaxed);
        let mut failures = Vec::new();
        for tried in 0..endpoints.len() {
            let index = (first + tried) % endpoints.len();
            match self.open_host(account, &endpoints[index], &share(&wait, endpoints.len() - tried)) {
                Ok(connection) => {
                    self.preferred.store(index, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(error) => failures.push((&endpoints[index], error)),
            }
        }
        // What a server said tells more than a host that was not reached.
        let (_, telling) =
            failures.iter().min_by_key(|(_, error)| error.code == Error::CANNOT_CONNECT).expect("one host at least");
        let mut error = telling.clone();
        if failures.len() > 1 {
            let each: Vec<_> =
                failures.iter().map(|(endpoint, error)| format!("{} ({endpoint})", error.text())).collect();
            error.message = each.join("; ").into();
        }
        Err(error)
    }

    /// Logs in to kill what a process that has died may have left running. Fails only if the login does.
    pub fn kill_orphan(
        &self,
        config: &Arc<Config>,
        password: Option<&Secret>,
        orphan: Trace,
        scheduler: &dyn Scheduler,
    ) -> Result<()> {
        let mut other = self.open(config, password, scheduler)?;
        let _best_effort =
            other.kill_orphan(&Wait::until(scheduler, wait::deadline(Some(other.own_timeout()))), orphan);
        quit(&mut other, scheduler);
        Ok(())
    }

    /// Closes the connection, and stops a statement that may still be running on it. False if that could not be tried.
    pub fn close(&self, mut connection: Connection, scheduler: &dyn Scheduler) -> bool {
        connection.vacate_for_good(&Wait::until(scheduler, wait::deadline(Some(connection.own_timeout()))));
        if connection.has_reply() {
            connection.abandon();
        }
        if !matches!(connection.fault(), Some(Fault::TimedOut | Fault::Abandoned)) {
            quit(&mut connection, scheduler);
            return true;
        }
        let (trace, Connection { channel, address, config, .. }) = (connection.trace(), connection);
        // First, so that no limit on connections is passed.
        drop(channel);
        let wait = Wait::until(scheduler, wait::deadline(config.connect_timeout));
        let Ok(mut other) = self.open_address(Account { config: &config, password: None }, &address, &wait) else {
            return false;
        };
        let _best_effort = other.kill(&wait, trace);
        quit(&mut other, scheduler);
        true
    }

    fn open_host(&self, account: Account, endpoint: &Endpoint, wait: &Wait) -> Result<Connection> {
        let addresses = match endpoint {
            Endpoint::Socket(path) => vec![Address::Unix(path.clone())],
            Endpoint::Tcp { host, port } => {
                let unknown = |why| {
                    Error::client(
                        Error::CANNOT_CONNECT,
                        format!("php_network_getaddresses: getaddrinfo for {host} failed: {why}"),
                    )
                };
                let ips = resolve::addresses(host, wait.scheduler, wait.deadline).map_err(unknown)?;
                ips.into_iter().map(|ip| Address::Tcp { host: host.clone(), ip, port: *port }).collect()
            }
        };
        let mut failure = Error::client(Error::CANNOT_CONNECT, "The host has no address");
        for (tried, address) in addresses.iter().enumerate() {
            let wait = share(wait, addresses.len() - tried);
            let error = match self.open_address(account, address, &wait) {
                Ok(mut connection) if account.config.writable && connection.facts.read_only => {
                    connection.channel.quit(&wait);
                    Error::client(Error::READ_ONLY, "The server is read-only, and the pool is set to writable")
                }
                Ok(connection) => return Ok(connection),
                Err(error) => error,
            };
            if failure.code == Error::CANNOT_CONNECT {
                failure = error;
            }
        }
        Err(failure)
    }

    fn open_address(&self, account: Account, address: &Address, wait: &Wait) -> Result<Connection> {
        let (mut channel, greeting) =
            self.log_in(account, address, wait).map_err(|error| Error { state: *b"HY000", ..error })?;
        let (opened, config) = (Instant::now(), account.config);
        let (facts, session) =
            set_up(&mut channel, config, address, &greeting, wait).inspect_err(|_| channel.quit(wait))?;
        Ok(Connection {
            channel,
            activity: Activity::None,
            remembered: Remembered::new(Context::base(config), session.escaping, opened),
            session,
            statements: StatementCache::default(),
            belongings: Default::default(),
            offer: None,
            skipped: Vec::new(),
            early_reply: None,
            refusal: None,
            has_served: false,
            prompt_reads: 0,
            resets: Default::default(),
            config: config.clone(),
            facts: facts.into(),
            address: address.clone(),
            id: greeting.connection_id,
            opened,
        })
    }

    fn log_in(&self, account: Account, address: &Address, wait: &Wait) -> Result<(Channel, Greeting)> {
        let no_password = || Error::client(Error::CANNOT_CONNECT, "Not tried, as the password has been refused");
        let password = account.password.cloned().or_else(|| self.trusted.lock().clone()).ok_or_else(no_password)?;
        let outcome = self.try_versions(account.config, &password, address, wait);
        let mut trusted = self.trusted.lock();
        match &outcome {
            Ok(_) if account.password.is_some() => *trusted = Some(password),
            Err(error) if Error::PASSWORD_REFUSALS.contains(&error.code) => _ = trusted.take_if(|it| *it == password),
            _ => {}
        }
        outcome
    }

    fn try_versions(
        &self,
        config: &Config,
        password: &Secret,
        address: &Address,
        wait: &Wait,
    ) -> Result<(Channel, Greeting)> {
        let attempt = |handshake| log_in(config, password, address, handshake, &self.socket_folders, wait);
        let Some(tls) = &self.tls else { return attempt(None) };
        let Address::Tcp { host, .. } = address else { return Err(Error::tls("TLS needs TCP")) };
        let (last, earlier) = tls.attempts().split_last().expect("one at least");
        for versions in earlier {
            match attempt(Some(tls.prepare(host, *versions)?)) {
                Err(error) if error.code == Error::TLS => {}
                outcome => return outcome,
            }
        }
        attempt(Some(tls.prepare(host, *last)?))
    }
}

fn set_up(
    channel: &mut Channel,
    config: &Config,
    address: &Address,
    greeting: &Greeting,
    wait: &Wait,
) -> Result<(Facts, Session)> {
    let peer = peer::identify(channel, address, greeting, wait)?;
    let mut setup = Setup::after_login(channel, config, peer, greeting)?;
    loop {
        let outcome = setup.advance(channel, &mut StatementCache::default());
        let is_forced = matches!(config.server.charset, Charset::Forced(_));
        if is_forced && outcome.as_ref().is_err_and(|error| error.code == Error::NO_SUCH_CHARSET) {
            return Err(Error::unknown_charset());
        }
        if let Some(Outcome { seen, .. }) = outcome? {
            let (facts, session) = seen.expect("its look cannot end without");
            let mut pins =
                config.session.init.iter().filter_map(|sql| sql::pin(sql, Effect::Unknown, session.escaping));
            let init_pin = pins.find(|pin| matches!(pin, Pin::TemporaryTable | Pin::Lock));
            let (transport, greets_as_mariadb) = (address.describe(), greeting.is_mariadb());
            return Ok((Facts { transport, peer, greets_as_mariadb, init_pin, ..*facts }, session));
        }
        channel.ready(wait).map_err(|_| channel.fail(Fault::Lost, Error::connect_timed_out()))?;
    }
}

fn quit(connection: &mut Connection, scheduler: &dyn Scheduler) {
    let timeout = connection.config.connect_timeout.map_or(GOODBYE, |timeout| timeout.min(GOODBYE));
    connection.channel.quit(&Wait::until(scheduler, wait::deadline(Some(timeout))));
}

/// An equal part of the time that is left, so that a silent host leaves time for the others.
fn share<'a>(wait: &Wait<'a>, candidates: usize) -> Wait<'a> {
    let now = Instant::now();
    let deadline = wait.deadline.map(|deadline| now + deadline.saturating_duration_since(now) / candidates as u32);
    Wait { deadline, ..*wait }
}
